//! What async calls need from outside a task: timers, a way to wake its thread, and a Tokio runtime.
//!
//! Calls are polled on their stream thread, between slices of records. So they need not be `Send`, and no heartbeat
//! waits for one.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, oneshot};
use vltava_host::Host;

use crate::link::system_host;
use crate::{Error, ErrorKind, Result};

/// One thread's.
#[derive(Default)]
pub(crate) struct Exchange {
    bell: Arc<Bell>,
    timer: OnceCell<Timer>,
}

#[derive(Default)]
struct Bell(Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

#[derive(Clone)]
pub(super) struct Timer {
    pub(super) host: Host,
    /// A test does not wait between a call's tries.
    pauses: bool,
}

impl Timer {
    /// The future's output, unless it takes too long. The limit passes in pieces, so that a thread that is kept away from
    /// its calls, as by a slow commit, costs them one piece at most.
    pub(super) async fn within<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        let mut future = std::pin::pin!(future);
        for _ in 0..8 {
            if let Some(output) = self.host.within(limit / 8, &mut future).await {
                return Some(output);
            }
        }
        None
    }

    pub(super) async fn pause(&self, pause: Duration) {
        if self.pauses {
            self.host.sleep(pause).await;
        }
    }
}

impl Exchange {
    /// For a stream thread. Without this, it is a test's.
    pub(crate) fn run_on(&self, host: &Host) {
        let _ = self.timer.set(Timer { host: host.clone(), pauses: true });
    }

    /// Completes once some call may be able to go on. Cancelling loses nothing.
    pub(crate) async fn rung(&self) {
        self.bell.0.notified().await;
    }

    /// Rings once `event` has come, if that is kept until then.
    pub(crate) fn ring_after(&self, event: &mut LocalBoxFuture<'_, ()>) {
        if event.as_mut().poll(&mut Context::from_waker(&self.waker())).is_ready() {
            self.bell.0.notify_one();
        }
    }

    pub(crate) fn waker(&self) -> Waker {
        self.bell.clone().into()
    }

    pub(super) fn timer(&self) -> Result<Timer> {
        let made =
            self.timer.get().cloned().map_or_else(|| system_host().map(|host| Timer { host, pauses: false }), Ok)?;
        Ok(self.timer.get_or_init(|| made).clone())
    }
}

/// The runtime that calls see as the current one, for their sockets, timers and spawned tasks. An application that has
/// no async step and no connector never starts it.
#[derive(Default)]
pub(crate) struct Reactor(OnceLock<(Handle, oneshot::Sender<()>)>);

impl Reactor {
    pub(crate) fn handle(&self) -> Result<Handle> {
        let start = || {
            let (runtime, (keep_running, dropped)) =
                (Builder::new_current_thread().enable_all().build()?, oneshot::channel());
            let handle = runtime.handle().clone();
            let run = move || {
                let _ = runtime.block_on(dropped);
                runtime.shutdown_background();
            };
            std::thread::Builder::new().name("vltava-calls".into()).spawn(run).map(|_| (handle, keep_running))
        };
        if let Some((handle, _)) = self.0.get() {
            return Ok(handle.clone());
        }
        let started =
            start().map_err(|cause| Error::new(ErrorKind::Runtime, format!("cannot start a runtime: {cause}")))?;
        Ok(self.0.get_or_init(|| started).0.clone())
    }
}
