//! How much work goes into one transaction.
//!
//! Usually the commit interval decides. But on a slow cluster, commits at that interval would leave little time for the
//! work; and a backlog that cannot be sent within `transaction.timeout.ms` would be aborted and repeated for ever.

use std::time::{Duration, Instant};

use crate::config::Settings;

/// How many records each task may put in the first transaction after one was lost. It doubles while they are quick.
const CAUTIOUS_ALLOWANCE: usize = 16;

/// The most time that a transaction is given because the last one was slow to commit.
const LONGEST_STRETCH: Duration = Duration::from_secs(2);

pub(super) struct Pace {
    usual_interval: Duration,
    timeout: Option<Duration>,
    pub(super) interval: Duration,
    allowance: usize,
    /// How many records the busiest task has taken since the last commit, and when it began.
    taken: Option<(usize, Instant)>,
}

impl Pace {
    pub(super) fn new(settings: &Settings, is_cautious: bool) -> Self {
        let (interval, timeout) = (settings.commit_interval, settings.transaction_timeout);
        let allowance = if is_cautious && timeout.is_some() { CAUTIOUS_ALLOWANCE } else { usize::MAX };
        Self { usual_interval: interval, timeout, interval, allowance, taken: None }
    }

    /// How many more records each task may take before a commit.
    pub(super) fn room(&self) -> usize {
        self.allowance.saturating_sub(self.taken.map_or(0, |(taken, _)| taken))
    }

    pub(super) fn note_work(&mut self, records: usize, began: Instant) {
        if records > 0 {
            self.taken.get_or_insert((0, began)).0 += records;
        }
    }

    pub(super) fn note_commit(&mut self, began: Instant, now: Instant) {
        let (Some((taken, since)), Some(timeout)) = (self.taken.take(), self.timeout) else { return };
        self.interval = self.usual_interval.max((now - began).min(timeout / 4).min(LONGEST_STRETCH));
        if now - since < timeout / 4 {
            self.allowance = self.allowance.max(taken.saturating_mul(2));
        }
    }
}
