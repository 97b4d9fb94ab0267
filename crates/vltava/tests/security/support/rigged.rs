//! The real machine, with names and a clock that a test controls.

use std::collections::BTreeMap;
use std::io;

use vltava_host::{BoxFuture, Disk, Listener, Machine, Socket, System, ThreadBody};

use super::*;

pub(crate) struct Rigged {
    pub(crate) system: System,
    /// What each `host:port` resolves to, if not to itself.
    pub(crate) names: Arc<Mutex<BTreeMap<&'static str, Arc<str>>>>,
    /// How far the monotonic clock is ahead.
    pub(crate) skew: Arc<Mutex<Duration>>,
}

impl Rigged {
    pub(crate) fn new() -> Self {
        Self { system: System::start().unwrap(), names: Arc::default(), skew: Arc::default() }
    }
}

impl Machine for Rigged {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Socket>> {
        let resolved = self.names.lock().unwrap().get(address).cloned().unwrap_or(address.into());
        Box::pin(async move { self.system.connect(&resolved).await })
    }

    fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        self.system.listen(address)
    }

    fn disk(&self) -> &dyn Disk {
        self.system.disk()
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.system.spawn(future);
    }

    fn spawn_thread(&self, name: &str, body: ThreadBody) -> io::Result<()> {
        self.system.spawn_thread(name, body)
    }

    fn now(&self) -> Instant {
        self.system.now() + *self.skew.lock().unwrap()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'_, ()> {
        self.system.sleep_until(deadline - *self.skew.lock().unwrap())
    }

    fn unix_millis(&self) -> i64 {
        self.system.unix_millis()
    }

    fn random(&self) -> u64 {
        self.system.random()
    }
}
