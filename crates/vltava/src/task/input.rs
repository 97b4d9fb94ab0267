//! One of a task's input partitions.
//!
//! The next record is decoded ahead, as the *head*, so that the task can compare its inputs' timestamps.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use vltava_state::AHEAD;
use vltava_wire::records::RawRecord;

use super::meters::InputMeter;
use super::{Queue, Scope, Trigger};
use crate::store::AnyStore;
use crate::{Error, OffsetReset, Result};

/// The typed end of an input.
pub(crate) trait Feed {
    /// Decodes a record that lies in `buffer`, holds it, and gives its timestamp; or `None` if it is to be skipped.
    fn hold(&mut self, record: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>>;

    /// Sends the held record through the topology.
    fn release(&mut self) -> Result<()>;

    /// Processes the head, and the records after it for as long as `turn` lasts. Returns how many.
    ///
    /// It is here so that each type of record gets a loop of its own, with the two steps above inside it.
    fn run(&mut self, queue: &mut Queue, front: &mut Front, scope: &Scope, turn: Turn) -> Result<usize> {
        let (mut next, mut done) = (front.head.take(), 0);
        while let Some(head) = next {
            if done > 0 && head.timestamp >= turn.until {
                front.head = Some(head);
                break;
            }
            front.time = front.time.max(head.timestamp);
            scope.stream_time.set(scope.stream_time.get().max(head.timestamp));
            scope.trigger.set(head);
            self.release().inspect_err(|_| front.has_failed = true)?;
            done += 1;
            if done == turn.records || scope.needs_a_pause() {
                break;
            }
            next = front.read(queue, self, scope)?;
        }
        Ok(done)
    }
}

/// How long an input may go on before the task looks at it again.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(super) records: usize,
    /// The timestamp of the oldest record that another input has.
    pub(super) until: i64,
}

/// How far an input has got.
pub(crate) struct Front {
    index: usize,
    head: Option<Trigger>,
    /// The highest timestamp processed.
    time: i64,
    /// Whether operators have been left in the middle of one of its records.
    has_failed: bool,
    /// Wakes the thread when the next record's schema has come.
    alarm: Option<LocalBoxFuture<'static, ()>>,
}

impl Front {
    /// Has `feed` hold the next record, if one has been fetched.
    #[inline(always)]
    fn read(&mut self, queue: &mut Queue, feed: &mut (impl Feed + ?Sized), scope: &Scope) -> Result<Option<Trigger>> {
        loop {
            let taken = queue.take(|offset, record, buffer| {
                scope.trigger.set(Trigger { input: self.index, offset, timestamp: record.timestamp });
                Ok(feed.hold(record, buffer, self.time)?.map(|timestamp| (offset, timestamp)))
            });
            match taken {
                Ok(Some(Some((offset, timestamp)))) => {
                    return Ok(Some(Trigger { input: self.index, offset, timestamp }));
                }
                Ok(Some(None)) => {}
                Ok(None) => return Ok(None),
                Err(error) => return self.pause(error, scope).map(|()| None),
            }
        }
    }

    /// A record that waits for the schema registry is like one that has yet to be fetched.
    #[cold]
    fn pause(&mut self, error: Error, scope: &Scope) -> Result<()> {
        let pending = error.pending().ok_or(error)?;
        scope.outbox.exchange.ring_after(self.alarm.insert(Box::pin(pending.wait())));
        Ok(())
    }
}

pub(crate) struct Input {
    pub(crate) queue: Queue,
    /// What to do if the partition no longer has the next offset.
    pub(crate) reset: Option<OffsetReset>,
    /// The offset that the group has for it.
    pub(crate) committed: Option<i64>,
    /// Whether it is a connector's, and so is not fetched.
    pub(crate) is_connectors: bool,
    pub(super) meter: InputMeter,
    feed: Box<dyn Feed>,
    front: Front,
    /// How many more records the stores have been told of.
    foreseen: usize,
    dry_since: Option<i64>,
}

impl Input {
    pub(super) fn new(index: usize, queue: Queue, feed: Box<dyn Feed>, time: i64, meter: InputMeter) -> Self {
        let front = Front { index, head: None, time, has_failed: false, alarm: None };
        Self {
            queue,
            reset: None,
            committed: None,
            is_connectors: false,
            meter,
            feed,
            front,
            foreseen: 0,
            dry_since: None,
        }
    }

    /// The offset of the first record that has not been processed.
    pub(crate) fn position(&self) -> i64 {
        self.front.head.map_or(self.queue.position(), |head| head.offset)
    }

    /// Whether it has processed all that the partition is known to hold.
    pub(crate) fn is_drained(&self) -> bool {
        self.front.head.is_none() && self.queue.is_at_end()
    }

    pub(super) fn time(&self) -> i64 {
        self.front.time
    }

    pub(super) fn has_head(&self) -> bool {
        self.front.head.is_some()
    }

    pub(super) fn dry_since(&self) -> Option<i64> {
        self.dry_since
    }

    pub(super) fn has_failed(&self) -> bool {
        self.front.has_failed
    }

    /// The next record's timestamp, if one has been fetched.
    #[inline]
    pub(super) fn head(&mut self, scope: &Scope) -> Result<Option<i64>> {
        if self.front.head.is_none() {
            self.front.head = self.front.read(&mut self.queue, &mut *self.feed, scope)?;
        }
        Ok(self.front.head.map(|head| head.timestamp))
    }

    /// Processes the head and perhaps more, and returns how many.
    #[inline]
    pub(super) fn run(&mut self, scope: &Scope, stores: &[Rc<RefCell<dyn AnyStore>>], turn: Turn) -> Result<usize> {
        if self.foreseen == 0 {
            self.foreseen = self.foresee(stores);
        }
        let turn = Turn { records: turn.records.min(self.foreseen), ..turn };
        self.dry_since = None;
        self.meter.timestamp = self.front.head.map_or(self.meter.timestamp, |head| head.timestamp);
        let done = self.feed.run(&mut self.queue, &mut self.front, scope, turn)?;
        self.foreseen -= done;
        self.meter.records += done as u64;
        Ok(done)
    }

    /// Tells the large stores which keys come next, since a task's stores nearly always have the keys of its input.
    /// Gives the number of records until the next time.
    fn foresee(&self, stores: &[Rc<RefCell<dyn AnyStore>>]) -> usize {
        let mut large = stores.iter().map(|store| store.borrow()).filter(|store| store.is_large()).peekable();
        let Some(coming) = large.peek().and(self.queue.coming_keys()) else { return AHEAD };
        let (mut keys, mut count) = ([&[][..]; AHEAD], 0);
        coming.take(AHEAD).for_each(|key| (keys[count], count) = (key, count + 1));
        large.filter(|_| count > 1).for_each(|store| store.foresee(&keys[..count]));
        count.max(1)
    }

    /// For an input with no head: whether records are on their way, or it has been dry for less than `limit_ms`.
    pub(super) fn is_worth_waiting_for(&mut self, wall_time: i64, limit_ms: i64) -> bool {
        if self.is_connectors {
            return false;
        } else if !self.queue.is_at_end() {
            self.dry_since = None;
            return true;
        }
        limit_ms > 0 && wall_time < self.dry_since.get_or_insert(wall_time).saturating_add(limit_ms)
    }
}
