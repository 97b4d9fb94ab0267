//! What is known of a segment without reading it. Its index file is this, saved.

use serde::{Deserialize, Serialize};
use vltava_wire::records::BatchHeader;

use super::LogConfig;
use crate::limits;

/// The bytes between marks: a search reads about this much, and each costs 24 bytes of memory.
const MARK_INTERVAL: u64 = 64 << 10;

/// A place at which reading can start.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) position: u64,
    /// Every record before the mark has a lower offset than this, and none after it has.
    pub(super) offset: i64,
    /// The highest timestamp before the mark.
    max_timestamp: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Segment {
    pub(super) base_offset: i64,
    pub(super) end_offset: i64,
    pub(super) size: u64,
    pub(super) max_timestamp: i64,
    /// The time of the first batch and of the latest: the records' own, or the broker's if they have none.
    pub(super) first_time: i64,
    pub(super) latest_time: i64,
    marks: Vec<Mark>,
    /// How many of its bytes are synced and described by the index file.
    #[serde(skip)]
    pub(super) indexed_size: u64,
}

impl Segment {
    pub(super) fn empty(base_offset: i64) -> Self {
        Self {
            base_offset,
            end_offset: base_offset,
            size: 0,
            max_timestamp: -1,
            first_time: -1,
            latest_time: -1,
            marks: Vec::new(),
            indexed_size: 0,
        }
    }

    /// Takes account of an entry at its end.
    pub(super) fn note(&mut self, header: &BatchHeader, entry_size: usize, now: i64) {
        if self.size == 0 {
            self.first_time = time_of(header, now);
        }
        if self.size - self.marks.last().map_or(0, |mark| mark.position) >= MARK_INTERVAL {
            self.marks.push(self.end_mark());
        }
        self.size += entry_size as u64;
        self.end_offset = header.next_offset();
        self.max_timestamp = self.max_timestamp.max(header.max_timestamp);
        self.latest_time = self.latest_time.max(time_of(header, now));
    }

    /// Whether an entry belongs in a new segment. As in Kafka, age is measured between records' timestamps.
    pub(super) fn is_full(&self, header: &BatchHeader, entry_size: usize, config: &LogConfig, now: i64) -> bool {
        self.size + entry_size as u64 > config.segment_bytes.min(limits::SEGMENT_BYTES)
            || time_of(header, now).saturating_sub(self.first_time) > config.segment_ms
    }

    pub(super) fn end_mark(&self) -> Mark {
        Mark { position: self.size, offset: self.end_offset, max_timestamp: self.max_timestamp }
    }

    /// The last mark before which no record has `offset` or more.
    pub(super) fn mark_for_offset(&self, offset: i64) -> Mark {
        self.last_mark(|mark| mark.offset <= offset)
    }

    /// The last mark before which no record has both `offset` or more and `timestamp` or more.
    pub(super) fn mark_for_time(&self, offset: i64, timestamp: i64) -> Mark {
        self.last_mark(|mark| mark.offset <= offset || mark.max_timestamp < timestamp)
    }

    fn last_mark(&self, is_early: impl Fn(&Mark) -> bool) -> Mark {
        let (early, _) = self.marks.split_at(self.marks.partition_point(is_early));
        early.last().copied().unwrap_or(Mark { position: 0, offset: self.base_offset, max_timestamp: -1 })
    }
}

fn time_of(header: &BatchHeader, now: i64) -> i64 {
    if header.max_timestamp < 0 { now } else { header.max_timestamp }
}
