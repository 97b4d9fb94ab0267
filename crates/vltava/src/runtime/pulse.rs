//! Tells a thread that is stuck in the user's code from one that is waiting for the cluster.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Site;
use super::report::Thread;
use crate::monitor::Board;

/// A count that is odd while its thread runs, and that rises whenever the thread gets anywhere.
#[derive(Clone, Default)]
pub(super) struct Pulse(Arc<AtomicU64>);

impl Pulse {
    pub(super) async fn over<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.0.fetch_add(1, Relaxed);
            let poll = work.as_mut().poll(context);
            self.0.fetch_add(1, Relaxed);
            poll
        })
        .await
    }

    pub(super) fn beat(&self) {
        self.0.fetch_add(2, Relaxed);
    }
}

/// Shows a thread's pulse to the probes, until it is dropped.
pub(super) struct Watched {
    pub(super) pulse: Pulse,
    thread: Thread,
    board: Arc<Board>,
}

impl Watched {
    pub(super) fn new(site: &Site, thread: Thread, pulse: Pulse) -> Self {
        site.bridge.ledger().pulses.insert(thread, Watch { pulse: pulse.clone(), last: None });
        Self { pulse, thread, board: site.bridge.board.clone() }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.board.ledger().pulses.remove(&self.thread);
    }
}

/// A pulse as a probe sees it, at whatever times that looks.
pub(crate) struct Watch {
    pulse: Pulse,
    /// The count at the last look, if its thread was running, and when it was first seen.
    last: Option<(u64, Instant)>,
}

impl Watch {
    pub(crate) fn still_for(&mut self, now: Instant) -> Duration {
        let count = self.pulse.0.load(Relaxed);
        self.last = self.last.filter(|&(last, _)| last == count).or((count % 2 == 1).then_some((count, now)));
        self.last.map_or(Duration::ZERO, |(_, since)| now - since)
    }
}

/// Counts looks and not time, so that a process that was frozen as a whole is not taken for stuck when it wakes.
#[derive(Default)]
pub(super) struct Sentry {
    pub(super) pulse: Pulse,
    last: u64,
    still_for: u32,
}

impl Sentry {
    /// How many looks are spread over the time that a thread is allowed.
    pub(super) const LOOKS: u32 = 8;

    pub(super) fn finds_it_stuck(&mut self) -> bool {
        let now = self.pulse.0.load(Relaxed);
        self.still_for = if now % 2 == 1 && now == self.last { self.still_for + 1 } else { 0 };
        self.last = now;
        self.still_for >= Self::LOOKS
    }
}
