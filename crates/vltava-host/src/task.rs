//! Background work that its owner can await or cancel, and waiting for it outside async code.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

/// Work in the background. Dropping it cancels the work; awaiting it gives the output, or `None` after a panic.
#[derive(Debug)]
#[must_use = "dropping a task cancels it"]
pub struct Task<T>(oneshot::Receiver<T>);

pub(crate) struct Runner<T>(oneshot::Sender<T>);

impl<T> Task<T> {
    /// Whether its output is waiting to be taken.
    pub fn is_finished(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn channel() -> (Self, Runner<T>) {
        let (sender, receiver) = oneshot::channel();
        (Self(receiver), Runner(sender))
    }

    pub(crate) fn wrap(future: impl Future<Output = T>) -> (Self, impl Future<Output = ()>) {
        let (task, runner) = Self::channel();
        (task, runner.run(future))
    }
}

impl<T> Runner<T> {
    pub(crate) async fn run(mut self, future: impl Future<Output = T>) {
        let output = tokio::select! {
            biased;
            () = self.0.closed() => return,
            output = future => output,
        };
        // The future is gone by now, so whoever awaits the task finds its resources released.
        let _ = self.0.send(output);
    }
}

impl<T> Future for Task<T> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        Pin::new(&mut self.0).poll(context).map(Result::ok)
    }
}

/// Blocks the thread until `future` completes. The thread may be one of a Tokio runtime's.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    // Inside a task, Tokio's channels soon insist that it yield to its scheduler, which is the very thread that waits.
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use crate::{Host, block_on};

    #[test]
    fn dropping_a_task_cancels_its_work() {
        let host = Host::system().unwrap();
        let (held, released) = oneshot::channel::<()>();
        drop(host.spawn(async move {
            let _held = held;
            std::future::pending::<()>().await;
        }));
        assert!(block_on(released).is_err());
    }

    #[test]
    fn a_thread_gives_its_output_or_none_after_a_panic() {
        let host = Host::system().unwrap();
        assert_eq!(block_on(host.spawn_thread("fine", || async { 7 }).unwrap()), Some(7));
        assert_eq!(block_on(host.spawn_thread("broken", || async { panic!("on purpose") }).unwrap()), None::<()>);
    }
}
