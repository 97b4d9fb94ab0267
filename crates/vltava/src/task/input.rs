//! One of a task's input partitions.
//!
//! The next record is decoded ahead, as the *head*, so that the task can compare its inputs' timestamps.

use bytes::Bytes;
use vltava_wire::records::RawRecord;

use super::{Queue, Scope, Trigger};
use crate::{OffsetReset, Result};

/// The typed end of an input.
pub(crate) trait Feed {
    /// Decodes a record that lies in `buffer`, holds it, and gives its timestamp; or `None` if it is to be skipped.
    fn hold(&mut self, record: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>>;

    /// Sends the held record through the topology.
    fn release(&mut self) -> Result<()>;
}

pub(crate) struct Input {
    pub(crate) queue: Queue,
    /// What to do if the partition no longer has the next offset.
    pub(crate) reset: Option<OffsetReset>,
    /// The offset that the group has for it.
    pub(crate) committed: Option<i64>,
    index: usize,
    feed: Box<dyn Feed>,
    head: Option<Trigger>,
    /// The highest timestamp processed.
    time: i64,
    dry_since: Option<i64>,
}

impl Input {
    pub(super) fn new(index: usize, queue: Queue, feed: Box<dyn Feed>, time: i64) -> Self {
        Self { queue, reset: None, committed: None, index, feed, head: None, time, dry_since: None }
    }

    /// The offset of the first record that has not been processed.
    pub(crate) fn position(&self) -> i64 {
        self.head.map_or(self.queue.position(), |head| head.offset)
    }

    /// Whether it has processed all that the partition is known to hold.
    pub(crate) fn is_drained(&self) -> bool {
        self.head.is_none() && self.queue.is_at_end()
    }

    pub(super) fn time(&self) -> i64 {
        self.time
    }

    pub(super) fn has_head(&self) -> bool {
        self.head.is_some()
    }

    pub(super) fn dry_since(&self) -> Option<i64> {
        self.dry_since
    }

    /// The next record's timestamp, if one has been fetched.
    #[inline]
    pub(super) fn head(&mut self, scope: &Scope) -> Result<Option<i64>> {
        while self.head.is_none() {
            let taken = self.queue.take(|offset, record, buffer| {
                scope.trigger.set(Trigger { input: self.index, offset, timestamp: record.timestamp });
                let timestamp = self.feed.hold(record, buffer, self.time)?;
                Ok(timestamp.map(|timestamp| Trigger { input: self.index, offset, timestamp }))
            })?;
            let Some(head) = taken else { break };
            self.head = head;
        }
        Ok(self.head.map(|head| head.timestamp))
    }

    /// Processes the head.
    #[inline]
    pub(super) fn release(&mut self, scope: &Scope) -> Result<()> {
        let Some(head) = self.head.take() else { return Ok(()) };
        self.dry_since = None;
        self.time = self.time.max(head.timestamp);
        scope.stream_time.set(scope.stream_time.get().max(head.timestamp));
        scope.trigger.set(head);
        self.feed.release()
    }

    /// For an input with no head: whether records are on their way, or it has been dry for less than `limit_ms`.
    pub(super) fn is_worth_waiting_for(&mut self, wall_time: i64, limit_ms: i64) -> bool {
        if !self.queue.is_at_end() {
            self.dry_since = None;
            return true;
        }
        limit_ms > 0 && wall_time < self.dry_since.get_or_insert(wall_time).saturating_add(limit_ms)
    }
}
