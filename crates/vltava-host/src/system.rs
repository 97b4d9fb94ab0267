//! The real machine.

use std::io;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::disk::SystemDisk;
use crate::{BoxFuture, Disk, Listener, Machine, Socket, ThreadBody, block_on};

/// The operating system's sockets, files, threads and clocks.
///
/// One thread drives every socket, timer and spawned future. It is private, so it makes no difference whether the
/// program has a Tokio runtime of its own, and nothing that the program does there can delay a heartbeat.
#[derive(Debug)]
pub struct System {
    runtime: Handle,
    _keep_running: oneshot::Sender<()>,
}

impl System {
    /// Starts the I/O thread, which ends when this value is dropped.
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
        let (keep_running, dropped) = oneshot::channel();
        let system = Self { runtime: runtime.handle().clone(), _keep_running: keep_running };
        std::thread::Builder::new().name("vltava-io".into()).spawn(move || runtime.block_on(dropped))?;
        Ok(system)
    }
}

impl Machine for System {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Socket>> {
        let address = address.to_owned();
        let (task, run) = crate::Task::wrap(async move { socket(TcpStream::connect(address).await?) });
        self.runtime.spawn(run);
        Box::pin(async { task.await.unwrap_or_else(|| Err(io::ErrorKind::Interrupted.into())) })
    }

    fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?.to_string();
        let _inside = self.runtime.enter();
        Ok(Box::new(SystemListener {
            listener: TcpListener::from_std(listener)?,
            address,
            runtime: self.runtime.clone(),
        }))
    }

    fn disk(&self) -> &dyn Disk {
        &SystemDisk
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.runtime.spawn(future);
    }

    fn spawn_thread(&self, name: &str, body: ThreadBody) -> io::Result<()> {
        std::thread::Builder::new().name(name.into()).spawn(move || block_on(body())).map(drop)
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'_, ()> {
        let _inside = self.runtime.enter();
        Box::pin(tokio::time::sleep_until(deadline.into()))
    }

    fn unix_millis(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }

    fn random(&self) -> u64 {
        use std::hash::{BuildHasher, RandomState};
        RandomState::new().hash_one(())
    }
}

struct SystemListener {
    listener: TcpListener,
    address: String,
    runtime: Handle,
}

impl Listener for SystemListener {
    fn address(&self) -> &str {
        &self.address
    }

    fn accept(&self) -> BoxFuture<'_, io::Result<Socket>> {
        Box::pin(std::future::poll_fn(|context| {
            let _inside = self.runtime.enter();
            self.listener.poll_accept(context).map(|accepted| socket(accepted?.0))
        }))
    }
}

fn socket(stream: TcpStream) -> io::Result<Socket> {
    stream.set_nodelay(true)?;
    let peer = stream.peer_addr()?.to_string();
    let (reader, writer) = stream.into_split();
    Ok(Socket::new(reader, writer, peer))
}
