//! The thread that drives the server and the requests to peers. It is not the Kafka client's, so no load on it can delay
//! a heartbeat.

use std::pin::Pin;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use vltava::Result;

use crate::settings::problem;

type Work = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Dropping it asks the server to stop, and waits until it has.
pub(crate) struct Reactor {
    handle: Handle,
    work: Option<oneshot::Sender<Work>>,
    keep_serving: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Reactor {
    pub(crate) fn start() -> Result<Self> {
        let failed = |cause| problem(format_args!("cannot start the thread for HTTP: {cause}"));
        let ((work, given), (report, started)) = (oneshot::channel::<Work>(), std::sync::mpsc::channel());
        // The runtime lives and dies on this thread: the caller's may belong to another, where it could not be dropped.
        let body = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = report.send(Ok(runtime.handle().clone()));
                runtime.block_on(async {
                    if let Ok(work) = given.await {
                        work.await;
                    }
                });
                runtime.shutdown_background();
            }
            Err(cause) => drop(report.send(Err(cause))),
        };
        let thread = thread::Builder::new().name("vltava-http".into()).spawn(body).map_err(failed)?;
        let handle = started.recv().map_err(std::io::Error::other).flatten().map_err(failed)?;
        Ok(Self { handle, work: Some(work), keep_serving: None, thread: Some(thread) })
    }

    pub(crate) fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs a server, which is to end soon after its receiver has.
    pub(crate) fn serve<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        server: impl FnOnce(oneshot::Receiver<()>) -> F,
    ) {
        let (keep_serving, stop) = oneshot::channel();
        self.keep_serving = Some(keep_serving);
        self.work.take().map(|work| work.send(Box::pin(server(stop))));
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        (self.work, self.keep_serving) = (None, None);
        self.thread.take().map(JoinHandle::join);
    }
}
