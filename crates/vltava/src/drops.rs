//! Records that are dropped on purpose, counted by reason.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::Origin;

/// For each reason, how many of the latest are kept.
const SAMPLES: usize = 8;

/// In a flood, the time between two of those.
const SAMPLE_INTERVAL_MS: u64 = 100;

/// Why a record was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropReason {
    /// Its key, or the key to be looked up for it, is `None`.
    NullKey,
    /// Its value is `None`, where that means nothing.
    NullValue,
    /// Its window has closed or expired, or it is older than a versioned store's history. Each window counts.
    Late,
    /// Its timestamp is negative, and the source's policy is to skip.
    InvalidTimestamp,
    /// It updates a versioned table's past, which joins and regrouping do not follow.
    OutOfOrder,
    /// It failed, and the policy was [`OnError::Skip`](crate::OnError::Skip).
    Skipped,
    /// It failed, and the policy was [`OnError::DeadLetter`](crate::OnError::DeadLetter).
    DeadLettered,
    /// It repeats one that [`deduplicate`](crate::Stream::deduplicate) has passed on.
    Duplicate,
    /// Its timestamp is further ahead than its [source allows](crate::Source::drop_future).
    FutureTimestamp,
}

impl DropReason {
    pub(crate) const ALL: [Self; 9] = [
        Self::NullKey,
        Self::NullValue,
        Self::Late,
        Self::InvalidTimestamp,
        Self::OutOfOrder,
        Self::Skipped,
        Self::DeadLettered,
        Self::Duplicate,
        Self::FutureTimestamp,
    ];

    /// As the metrics have it.
    pub fn label(self) -> &'static str {
        match self {
            Self::NullKey => "null_key",
            Self::NullValue => "null_value",
            Self::Late => "late",
            Self::InvalidTimestamp => "invalid_timestamp",
            Self::OutOfOrder => "out_of_order",
            Self::Skipped => "skipped",
            Self::DeadLettered => "dead_lettered",
            Self::Duplicate => "duplicate",
            Self::FutureTimestamp => "future_timestamp",
        }
    }
}

/// One record that was dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DroppedRecord {
    /// Why.
    pub reason: DropReason,
    /// When, by the wall clock.
    pub wall_time: i64,
    /// The input record that it came from, if any.
    pub origin: Option<Origin>,
    /// That record's timestamp.
    pub timestamp: i64,
    /// The highest timestamp that its task had seen.
    pub stream_time: i64,
    /// The bytes of its key, if it failed and had one.
    pub key: Option<Bytes>,
    /// Its error, if it failed.
    pub error: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Drops([Tally; DropReason::ALL.len()]);

#[derive(Debug, Default)]
struct Tally {
    count: AtomicU64,
    sampled_at: AtomicI64,
    recent: Mutex<VecDeque<DroppedRecord>>,
}

impl Drops {
    /// `describe` is called only for a sample.
    #[cold]
    pub(crate) fn add(&self, reason: DropReason, wall_time: i64, describe: impl FnOnce() -> DroppedRecord) {
        let tally = &self.0[reason as usize];
        let before = tally.count.fetch_add(1, Relaxed);
        if before == 0 {
            tracing::warn!("dropping a record for the first time for this reason: {reason:?}");
        }
        if before < SAMPLES as u64 || wall_time.abs_diff(tally.sampled_at.load(Relaxed)) >= SAMPLE_INTERVAL_MS {
            tally.sampled_at.store(wall_time, Relaxed);
            let mut recent = tally.recent();
            recent.push_back(describe());
            if recent.len() > SAMPLES {
                recent.pop_front();
            }
        }
    }

    pub(crate) fn count(&self, reason: DropReason) -> u64 {
        self.0[reason as usize].count.load(Relaxed)
    }

    pub(crate) fn recent(&self) -> Vec<DroppedRecord> {
        self.0.iter().flat_map(|tally| tally.recent().clone()).collect()
    }
}

impl Tally {
    fn recent(&self) -> MutexGuard<'_, VecDeque<DroppedRecord>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
