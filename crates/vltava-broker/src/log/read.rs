//! Reading from a log, by offset and by time. Nothing is handed out before its checksums have been checked.

use bytes::Bytes;
use vltava_wire::BufferPool;
use vltava_wire::messages::AbortedTransaction;
use vltava_wire::records::{Batch, RawRecord};

use super::entry::Scanner;
use super::{Location, Log};
use crate::error::{Error, Result};

/// How far a reader may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isolation {
    /// To the log's end.
    Uncommitted,
    /// To the first transaction that is open.
    Committed,
}

impl Isolation {
    pub(crate) fn of(level: i8) -> Self {
        if level == 0 { Self::Uncommitted } else { Self::Committed }
    }
}

/// Whole batches from one segment.
#[derive(Debug, Default)]
pub(crate) struct Stretch {
    pub(crate) batches: Bytes,
    /// For a reader of committed records, the transactions among them that it has to skip.
    pub(crate) aborted: Vec<AbortedTransaction>,
    /// Whether the reader could go on after them.
    pub(crate) has_more: bool,
}

/// A record that a search has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) leader_epoch: i32,
}

impl Log {
    /// The offset at which a reader has to wait.
    pub(crate) fn readable_end(&self, isolation: Isolation) -> i64 {
        match isolation {
            Isolation::Uncommitted => self.end_offset(),
            Isolation::Committed => self.stable_offset(),
        }
    }

    /// The batches from the one that covers or follows `offset`, up to `limit` bytes. With `at_least_one`, the first
    /// is exempt from the limit. Damage ends the stretch, and is an error once the reader has come to it.
    pub(crate) fn read(&self, offset: i64, limit: usize, at_least_one: bool, isolation: Isolation) -> Result<Stretch> {
        let end = self.readable_end(isolation);
        if offset >= end {
            return Ok(Stretch::default());
        }
        let closed = self.closed.get(self.closed.partition_point(|segment| segment.end_offset <= offset));
        let segment = closed.unwrap_or(&self.active);
        let mut scanner = Scanner::new(&self.location, segment, segment.mark_for_offset(offset))?;
        let (mut batches, mut reached) = (Vec::new(), offset);
        let mut read = || {
            while let Some(front) = scanner.peek()?.filter(|front| front.header.base_offset < end) {
                if front.header.next_offset() <= offset {
                    scanner.skip(front);
                } else if batches.len() + front.batch_size <= limit || (at_least_one && batches.is_empty()) {
                    batches.extend_from_slice(scanner.take(front)?.bytes());
                    reached = front.header.next_offset();
                } else {
                    break;
                }
            }
            Ok(())
        };
        read().or_else(|error| if batches.is_empty() { Err(error) } else { Ok(()) })?;
        let aborted = match isolation {
            Isolation::Committed if reached > offset => self.transactions().aborted_within(offset..reached).collect(),
            _ => Vec::new(),
        };
        Ok(Stretch { batches: batches.into(), aborted, has_more: reached < end })
    }

    /// Shows every record to `visit`, which may object to it.
    pub(crate) fn replay(
        &self,
        pool: &BufferPool,
        mut visit: impl FnMut(&RawRecord<'_>) -> Result<(), String>,
    ) -> Result<()> {
        for segment in self.segments().filter(|segment| segment.size > 0) {
            let mut scanner = Scanner::new(&self.location, segment, segment.mark_for_offset(0))?;
            while let Some(batch) = scanner.next()? {
                let mut outcome = Ok(());
                each_record(&self.location, &batch, pool, |_, record| outcome = outcome.clone().and(visit(record)))?;
                outcome.map_err(|objection| scanner.damage(objection))?;
            }
        }
        Ok(())
    }

    /// The first record whose timestamp is `timestamp` or later.
    pub(crate) fn find_time(&self, timestamp: i64, pool: &BufferPool) -> Result<Option<Found>> {
        self.search(self.start_offset, timestamp, pool)
    }

    /// The first record with the highest timestamp. As in Kafka, it may be a deleted one in a segment that remains.
    pub(crate) fn find_latest_time(&self, pool: &BufferPool) -> Result<Option<Found>> {
        let readable = || self.segments().filter(|segment| segment.end_offset > self.start_offset);
        match (readable().next(), readable().map(|segment| segment.max_timestamp).max()) {
            (Some(first), Some(highest @ 0..)) => self.search(first.base_offset, highest, pool),
            _ => Ok(None),
        }
    }

    fn search(&self, from: i64, timestamp: i64, pool: &BufferPool) -> Result<Option<Found>> {
        for segment in self.segments().filter(|segment| segment.end_offset > from && segment.max_timestamp >= timestamp)
        {
            let mut scanner = Scanner::new(&self.location, segment, segment.mark_for_time(from, timestamp))?;
            while let Some(front) = scanner.peek()? {
                if front.header.next_offset() <= from || front.header.max_timestamp < timestamp {
                    scanner.skip(front);
                    continue;
                }
                let (mut found, leader_epoch) = (None, front.header.leader_epoch);
                each_record(&self.location, &scanner.take(front)?, pool, |offset, record| {
                    if offset >= from && record.timestamp >= timestamp {
                        found.get_or_insert(Found { offset, timestamp: record.timestamp, leader_epoch });
                    }
                })?;
                if found.is_some() {
                    return Ok(found);
                }
            }
        }
        Ok(None)
    }
}

/// Shows each of a stored batch's records to `visit`, with its offset.
pub(super) fn each_record(
    location: &Location,
    batch: &Batch,
    pool: &BufferPool,
    mut visit: impl FnMut(i64, &RawRecord<'_>),
) -> Result<()> {
    let mut walk = || {
        let mut records = batch.records(pool)?;
        let mut reader = records.reader();
        while let Some((offset, record)) = reader.read()? {
            visit(offset, &record);
        }
        Ok(())
    };
    walk().map_err(|cause| unusable(location, batch, &cause))
}

/// The error for a batch that passed its checksums, and whose records still cannot be unpacked or packed.
pub(super) fn unusable(location: &Location, batch: &Batch, cause: &vltava_wire::Error) -> Error {
    Error::damaged_file(&location.dir, format!("{} offset {}: {cause}", location.partition, batch.header().base_offset))
}
