//! Records that are dropped on purpose, counted by reason.

use std::sync::atomic::{AtomicU64, Ordering};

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

#[derive(Debug, Default)]
pub(crate) struct Drops([AtomicU64; 9]);

impl Drops {
    #[cold]
    pub(crate) fn add(&self, reason: DropReason) {
        if self.0[reason as usize].fetch_add(1, Ordering::Relaxed) == 0 {
            tracing::warn!("dropping a record for the first time for this reason: {reason:?}");
        }
    }

    pub(crate) fn count(&self, reason: DropReason) -> u64 {
        self.0[reason as usize].load(Ordering::Relaxed)
    }
}
