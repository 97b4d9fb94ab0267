//! One call, from its first try to its last.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use vltava_host::Backoff;

use super::exchange::Timer;
use crate::error::catching;
use crate::metrics::{Counter, catalog};
use crate::task::{Raw, Shared};
use crate::{Error, ErrorKind, OnError, Result};

/// Sends one record's result on.
pub(crate) type Finish = Box<dyn FnOnce(&Raw) -> Result<()>>;

/// Tries once to get the results of some records.
pub(crate) type Try = Rc<dyn Fn(Rc<[Raw]>) -> LocalBoxFuture<'static, Result<Vec<Finish>>>>;

/// See [`Calls`](crate::Calls).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) concurrency: usize,
    pub(crate) batch: usize,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) backoff: Backoff,
    pub(crate) on_error: Option<OnError>,
    pub(crate) keeps_order: bool,
}

/// Counts one step's tries by how they end.
pub(super) struct Outcomes {
    ok: Counter,
    retried: Counter,
    failed: Counter,
}

impl Outcomes {
    pub(super) fn new(shared: &Shared, step: &str) -> Self {
        let counter =
            |outcome| shared.findings.metrics.counter(catalog::CALLS, &[("operator", step), ("outcome", outcome)]);
        Self { ok: counter("ok"), retried: counter("retried"), failed: counter("failed") }
    }
}

/// One outcome for each record. A panic is not tried again.
pub(super) async fn call(
    once: Try,
    records: Rc<[Raw]>,
    mut terms: Terms,
    timer: Timer,
    outcomes: Rc<Outcomes>,
) -> Vec<Result<Finish>> {
    let mut tries = 0;
    let error = loop {
        let mut future = once(records.clone());
        let guarded = poll_fn(|context| {
            catching(|| Ok(future.as_mut().poll(context))).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
        });
        let outcome = timer.within(terms.timeout, guarded).await.unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Timeout, format!("a call gave no answer within {:?}", terms.timeout)))
        });
        drop(future);
        match outcome {
            Ok(results) if results.len() == records.len() => {
                outcomes.ok.add(1);
                return results.into_iter().map(Ok).collect();
            }
            Ok(results) => {
                break Error::custom(format!("a call for {} records gave {} results", records.len(), results.len()));
            }
            Err(error) if tries == terms.retries || error.kind() == ErrorKind::Panic => break error,
            Err(error) => tracing::debug!("a call will be tried again: {error}"),
        }
        outcomes.retried.add(1);
        tries += 1;
        timer.pause(terms.backoff.next(timer.host.random())).await;
    };
    outcomes.failed.add(1);
    let others = Vec::from_iter((1..records.len()).map(|_| error.repeated()));
    [error].into_iter().chain(others).map(Err).collect()
}
