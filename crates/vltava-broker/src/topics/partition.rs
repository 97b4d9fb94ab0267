//! A log, and the fetches that wait for it to grow.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;
use vltava_wire::ErrorCode;
use vltava_wire::records::SealedBatch;

use crate::lock;
use crate::log::{Appended, Isolation, Log, LogConfig};
use crate::refusal::Refusal;

pub(crate) struct Partition {
    pub(crate) log: Mutex<Log>,
    waiters: Mutex<Vec<Weak<Waiter>>>,
    is_closed: AtomicBool,
}

impl Partition {
    pub(super) fn new(log: Log) -> Arc<Self> {
        Arc::new(Self { log: Mutex::new(log), waiters: Mutex::default(), is_closed: AtomicBool::new(false) })
    }

    /// Appends a batch, unless its producer has sent it before. With `counts_from_zero`, a producer that the log does
    /// not know has to start at sequence 0.
    pub(crate) fn append(
        &self,
        batch: &SealedBatch,
        config: &LogConfig,
        counts_from_zero: bool,
    ) -> Result<Appended, Refusal> {
        let mut log = lock(&self.log);
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.into());
        }
        if let Some(earlier) = log.check(&batch.header, counts_from_zero)? {
            return Ok(earlier);
        }
        let stable_before = log.stable_offset();
        let appended = log.append(batch.header, &batch.body, config)?;
        let stable_bytes = match stable_before {
            offset if offset == log.stable_offset() => 0,
            offset if offset == appended.base_offset => batch.size(),
            // A marker has released records whose size is not known here.
            _ => usize::MAX,
        };
        self.tell_waiters(batch.size(), stable_bytes);
        Ok(appended)
    }

    /// Credits `waiter` with all that is appended, until it is dropped.
    pub(crate) fn watch(&self, waiter: &Arc<Waiter>) {
        let (mut waiters, waiter) = (lock(&self.waiters), Arc::downgrade(waiter));
        waiters.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&waiter));
        waiters.push(waiter);
    }

    /// Ends all writing and waiting, because the topic is deleted.
    pub(super) fn close(&self) {
        let _no_append_under_way = lock(&self.log);
        self.is_closed.store(true, Ordering::Relaxed);
        self.tell_waiters(usize::MAX, usize::MAX);
    }

    fn tell_waiters(&self, bytes: usize, stable_bytes: usize) {
        let credit = |waiter: &Arc<Waiter>| match waiter.isolation {
            Isolation::Uncommitted => waiter.credit(bytes),
            Isolation::Committed => waiter.credit(stable_bytes),
        };
        lock(&self.waiters).retain(|waiter| waiter.upgrade().inspect(credit).is_some());
    }
}

/// A wait for some number of bytes, from any of several partitions.
pub(crate) struct Waiter {
    pub(crate) isolation: Isolation,
    missing: AtomicUsize,
    satisfied: Notify,
}

impl Waiter {
    pub(crate) fn new(bytes: usize, isolation: Isolation) -> Arc<Self> {
        Arc::new(Self { isolation, missing: AtomicUsize::new(bytes), satisfied: Notify::new() })
    }

    pub(crate) fn credit(&self, bytes: usize) {
        let subtract = |missing: usize| Some(missing.saturating_sub(bytes));
        let (Ok(missed) | Err(missed)) = self.missing.fetch_update(Ordering::Relaxed, Ordering::Relaxed, subtract);
        if missed <= bytes {
            self.satisfied.notify_one();
        }
    }

    pub(crate) async fn satisfied(&self) {
        self.satisfied.notified().await;
    }
}
