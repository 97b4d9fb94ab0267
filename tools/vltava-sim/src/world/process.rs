//! One run of a program, and the [`Machine`] that it sees.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use vltava_host::{BoxFuture, Disk, Host, Listener, Machine, Socket, ThreadBody};

use super::executor::Newborn;
use super::{Link, MemoryDisk, Time, World, lock, network};

/// The wall clock's reading when a simulation begins.
pub(crate) const FIRST_UNIX_MILLIS: i64 = 1_800_000_000_000;

/// How far a machine's wall clock may be off.
const SKEW_MILLIS: i64 = 2000;

/// What a process's peers learn of its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Death {
    /// Its connections are closed, as after `kill -9`.
    Noticed,
    /// Its connections fall silent, as after a loss of the machine.
    Silent,
}

pub(crate) struct Process {
    pub(crate) name: String,
    pub(super) number: u64,
    pub(super) world: Arc<World>,
    pub(super) link: Arc<Link>,
    pub(super) disk: MemoryDisk,
    skew_millis: i64,
    paused_until: Mutex<Time>,
    death: OnceLock<Death>,
}

impl Process {
    /// A process on the machine that has this link and this disk. Both may outlast it.
    pub(crate) fn start(world: &Arc<World>, name: String, link: &Arc<Link>, disk: MemoryDisk) -> Arc<Self> {
        let mut rng = world.rng();
        Arc::new(Self {
            name,
            number: rng.u64(..),
            world: world.clone(),
            link: link.clone(),
            disk,
            skew_millis: rng.i64(-SKEW_MILLIS..=SKEW_MILLIS),
            paused_until: Mutex::default(),
            death: OnceLock::new(),
        })
    }

    pub(crate) fn host(self: &Arc<Self>) -> Host {
        Host::new(View(self.clone()))
    }

    pub(crate) fn disk(&self) -> &MemoryDisk {
        &self.disk
    }

    /// Stops all of its threads until a time.
    pub(crate) fn pause(&self, until: Time) {
        let mut paused_until = lock(&self.paused_until);
        *paused_until = until.max(*paused_until);
    }

    pub(super) fn paused_until(&self) -> Time {
        *lock(&self.paused_until)
    }

    /// A process whose disk has stopped died in the middle of that step, so the rest of the step must have no effect.
    pub(super) fn is_alive(&self) -> bool {
        self.death.get().is_none() && !self.disk.has_stopped()
    }

    pub(super) fn death(&self) -> Option<Death> {
        self.death.get().copied()
    }

    pub(super) fn die(&self, death: Death) {
        let _ = self.death.set(death);
    }
}

struct View(Arc<Process>);

impl View {
    fn adopt(&self, thread: Option<String>, body: ThreadBody) {
        if self.0.is_alive() {
            lock(&self.0.world.newborn).push(Newborn { process: self.0.clone(), thread, body });
        }
    }
}

impl Machine for View {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Socket>> {
        Box::pin(network::connect(&self.0, address))
    }

    fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        network::listen(&self.0, address)
    }

    fn disk(&self) -> &dyn Disk {
        &self.0.disk
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.adopt(None, Box::new(|| future));
    }

    fn spawn_thread(&self, name: &str, body: ThreadBody) -> io::Result<()> {
        self.adopt(Some(name.into()), body);
        Ok(())
    }

    fn now(&self) -> Instant {
        origin() + self.0.world.clock.read()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'_, ()> {
        Box::pin(self.0.world.clock.alarm(deadline.saturating_duration_since(origin())))
    }

    fn unix_millis(&self) -> i64 {
        FIRST_UNIX_MILLIS + self.0.skew_millis + self.0.world.clock.read().as_millis() as i64
    }

    fn random(&self) -> u64 {
        self.0.world.rng().u64(..)
    }
}

/// An `Instant` can only be made from another. Which one makes no difference, since they can only be subtracted.
fn origin() -> Instant {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    *ORIGIN.get_or_init(Instant::now)
}
