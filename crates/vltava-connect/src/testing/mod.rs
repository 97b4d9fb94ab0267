//! Crashes a connector at every step, and holds what comes of it to the connector's [`Guarantee`]. It needs no Kafka.
//!
//! A step is each place at which the connector waits, for its task or for anything else. A crash drops its future there,
//! so destructors run, which they would not after `kill -9`; and work that blocks is never interrupted.

mod sink;
mod source;

use std::fmt::Debug;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

pub use sink::{check_sink, write_all};
pub use source::{Reading, check_source, read_all};

use crate::{Failure, Guarantee, Part, Result};

/// How long one run may take.
const PATIENCE: Duration = Duration::from_secs(60);

/// How often one run may fail in a way that may pass.
const MOST_RETRIES: usize = 100;

fn block_on<T>(check: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(check)
}

fn part(number: u32, count: u32) -> Part {
    Part { number, count, is_draining: true }
}

/// Makes a step of a call that would otherwise end at once.
async fn step() {
    let mut has_waited = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Calls `attempt` until it ends otherwise than with a failure that may pass.
async fn persist(mut attempt: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    for _ in 0..MOST_RETRIES {
        match attempt().await {
            Err(failure) if failure.is_retriable() => step().await,
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Polls `run` until it ends, `is_over`, or it is about to wait for the time after so many `steps`. Says whether it was
/// the last of those that stopped it.
async fn run_for(
    steps: usize,
    mut run: Pin<&mut impl Future<Output = Result<()>>>,
    is_over: impl Fn() -> bool,
) -> Result<bool> {
    let mut taken = 0;
    let run = poll_fn(|context| match run.as_mut().poll(context) {
        Poll::Ready(outcome) => Poll::Ready(outcome.map(|()| false)),
        Poll::Pending if is_over() => Poll::Ready(Ok(false)),
        Poll::Pending if taken == steps => Poll::Ready(Ok(true)),
        Poll::Pending => {
            taken += 1;
            Poll::Pending
        }
    });
    let stuck = |_| Failure::fatal(format!("it did not come to the end within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, run).await.map_err(stuck)?
}

/// Exactly once is `expected` itself. At least once is that with some repeated, and each first seen in its order.
fn judge<T: PartialEq + Debug>(guarantee: Guarantee, expected: &[T], found: &[T]) -> Result<()> {
    let mut rest = found.iter();
    let holds = match guarantee {
        Guarantee::ExactlyOnce => found == expected,
        Guarantee::AtLeastOnce => {
            expected.iter().all(|item| rest.any(|other| other == item))
                && found.iter().all(|item| expected.contains(item))
        }
    };
    holds.then_some(()).ok_or_else(|| Failure::fatal(format!("{guarantee:?} should give {expected:?}, not {found:?}")))
}

fn after(what: String) -> impl FnOnce(Failure) -> Failure {
    move |failure| Failure::fatal(format!("{what}: {failure}"))
}
