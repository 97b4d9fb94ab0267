//! The one seam between Vltava and the machine it runs on.
//!
//! This crate is internal to Vltava. Only what `vltava` re-exports of it is kept stable.
//!
//! Sockets, files, threads, the clock and randomness all come from a [`Host`], so that a test or a simulator can
//! replace them by implementing [`Machine`]. Futures made here carry what they need, and can be awaited on any
//! executor or through [`block_on`].

mod backoff;
mod disk;
mod net;
mod system;
mod task;

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

pub use backoff::Backoff;
pub use disk::{Disk, File};
pub use net::{Listener, Socket, SocketReader, SocketWriter};
pub use system::System;
pub use task::{Task, block_on};

/// A future that may move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Makes the future that a thread of its own will run. The future never leaves that thread.
pub type ThreadBody = Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()>>> + Send>;

/// What a machine provides. [`System`] is the real one.
pub trait Machine: Send + Sync + 'static {
    /// Opens a connection to `host:port`.
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Socket>>;

    /// Listens at `host:port`. Port 0 picks a free one.
    fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>>;

    /// The files.
    fn disk(&self) -> &dyn Disk;

    /// Runs a future that never blocks, beside others of its kind.
    fn spawn(&self, future: BoxFuture<'static, ()>);

    /// Runs a future that may block, on a thread of its own.
    fn spawn_thread(&self, name: &str, body: ThreadBody) -> io::Result<()>;

    /// The monotonic clock.
    fn now(&self) -> Instant;

    /// Completes once the monotonic clock reaches `deadline`.
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<'_, ()>;

    /// The wall clock, in milliseconds since the Unix epoch.
    fn unix_millis(&self) -> i64;

    /// Random bits, fit for jitter and identifiers but not for secrets.
    fn random(&self) -> u64;
}

/// A shared handle to a [`Machine`].
#[derive(Clone)]
pub struct Host(Arc<dyn Machine>);

impl Host {
    /// Wraps a machine.
    pub fn new(machine: impl Machine) -> Self {
        Self(Arc::new(machine))
    }

    /// The real machine, with an I/O thread that lives as long as any clone of this handle.
    pub fn system() -> io::Result<Self> {
        System::start().map(Self::new)
    }

    /// Runs `future` in the background until it ends or the returned task is dropped. It must not block.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (task, run) = Task::wrap(future);
        self.0.spawn(Box::pin(run));
        task
    }

    /// Runs the future that `body` makes on a new thread, where it may block. Dropping the returned task ends the
    /// future at its next wait.
    pub fn spawn_thread<T, F>(&self, name: &str, body: impl FnOnce() -> F + Send + 'static) -> io::Result<Task<T>>
    where
        T: Send + 'static,
        F: Future<Output = T> + 'static,
    {
        let (task, runner) = Task::channel();
        self.0.spawn_thread(name, Box::new(move || Box::pin(runner.run(body()))))?;
        Ok(task)
    }

    /// Completes after `duration`.
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }

    /// Completes at `deadline`, or never if there is none.
    pub async fn sleep_until_some(&self, deadline: Option<Instant>) {
        match deadline {
            Some(deadline) => self.sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }

    /// The future's output, or `None` if `deadline` passes first.
    pub async fn before<T>(&self, deadline: Instant, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = async { self.sleep_until(deadline).await } => None,
        }
    }

    /// The future's output, or `None` if it takes longer than `limit`.
    pub async fn within<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        self.before(self.now() + limit, future).await
    }
}

impl std::ops::Deref for Host {
    type Target = dyn Machine;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}
