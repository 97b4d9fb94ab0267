//! One partition's records on disk.
//!
//! A log is a directory of *segments*: files of batches, each of which starts at the offset where the one before it
//! ends. Only the last, the *active* one, is written to. No file stays open between calls.
//!
//! | File | Holds |
//! |---|---|
//! | `BASE.log` | A segment's batches ([`entry`]) |
//! | `BASE.index` | A summary of the segment's first bytes, so that a start need not read them ([`segment`]) |
//! | `checkpoint` | Producers, transactions, epochs and compaction's progress, as of some offset ([`checkpoint`]) |
//! | `OFFSET.start` | Nothing: its name is the log's first offset, so moving that needs no room on the disk |

mod checkpoint;
mod compaction;
mod config;
mod entry;
mod epochs;
mod location;
mod marker;
mod producers;
mod read;
mod recovery;
mod retention;
mod segment;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod transaction_tests;
mod transactions;

use vltava_wire::ErrorCode;
use vltava_wire::records::BatchHeader;

pub(crate) use checkpoint::checkpoint_if_due;
pub(crate) use compaction::Compactor;
pub(crate) use config::LogConfig;
pub(crate) use location::Location;
pub(crate) use marker::Marker;
pub(crate) use producers::Appended;
pub(crate) use read::{Found, Isolation};
pub(crate) use retention::apply_retention;

use crate::error::{At, Result};
use crate::refusal::Refusal;
use checkpoint::History;
use segment::Segment;

pub(crate) struct Log {
    location: Location,
    start_offset: i64,
    closed: Vec<Segment>,
    /// It has no file until it has a batch.
    active: Segment,
    history: History,
    /// The offset below which the checkpoint on disk knows the history.
    checkpoint_offset: i64,
    /// Whether a failed write may have left bytes after the active segment's end.
    is_ragged: bool,
}

impl Log {
    pub(crate) fn empty(location: Location) -> Self {
        let (closed, active, history) = (Vec::new(), Segment::empty(0), History::default());
        Self { location, start_offset: 0, closed, active, history, checkpoint_offset: 0, is_ragged: false }
    }

    /// The first offset that can be read.
    pub(crate) fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// The offset that the next record will get.
    pub(crate) fn end_offset(&self) -> i64 {
        self.active.end_offset
    }

    /// The offset below which every transaction has ended.
    pub(crate) fn stable_offset(&self) -> i64 {
        self.history.transactions.first_open_offset().map_or(self.end_offset(), |open| open.max(self.start_offset))
    }

    pub(crate) fn transactions(&self) -> &transactions::Transactions {
        &self.history.transactions
    }

    pub(crate) fn producers(&self) -> &producers::Producers {
        &self.history.producers
    }

    pub(crate) fn epochs(&self) -> &epochs::Epochs {
        &self.history.epochs
    }

    /// `None` if the batch is to be appended, and where it went the first time if it is a repeat.
    pub(crate) fn check(&self, header: &BatchHeader, counts_from_zero: bool) -> Result<Option<Appended>, Refusal> {
        if header.is(BatchHeader::CONTROL) {
            return Ok(None);
        }
        let (id, earlier) = (header.producer.id, self.producers().check(header, counts_from_zero)?);
        if earlier.is_none() && !header.is(BatchHeader::TRANSACTIONAL) && self.transactions().is_open(id) {
            let problem = format!("producer {id} has an open transaction, and sent a batch that is not part of it");
            return Err(Refusal::new(ErrorCode::INVALID_TXN_STATE, problem));
        }
        Ok(earlier)
    }

    /// Gives a batch the next offsets and writes it. After a failure the log is as it was.
    pub(crate) fn append(&mut self, header: BatchHeader, body: &[u8], config: &LogConfig) -> Result<Appended> {
        let now = self.location.files.host.unix_millis();
        let header = BatchHeader { base_offset: self.end_offset(), ..header };
        let entry = entry::encode(&header, body);
        self.trim()?;
        if self.active.is_full(&header, entry.len(), config, now) {
            self.roll()?;
        }
        self.write(&entry)?;
        self.active.note(&header, entry.len(), now);
        self.history.note(&header, body, now);
        Ok(Appended::of(&header))
    }

    /// Makes the records below `offset`, which must not be past the end, unreadable. Retention removes their files.
    pub(crate) fn advance_start(&mut self, offset: i64) -> Result<()> {
        if offset > self.start_offset {
            let (files, marker) = (&self.location.files, self.location.start_marker(offset));
            match self.start_offset {
                0 => drop(files.create(&marker)?),
                old => files.rename(&self.location.start_marker(old), &marker)?,
            }
            self.start_offset = offset;
            self.history.epochs.forget_below(offset);
        }
        if self.location.files.sync && offset > 0 { self.location.sync() } else { Ok(()) }
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.closed.iter().chain([&self.active])
    }

    /// Closes the active segment, unless it is empty.
    fn roll(&mut self) -> Result<()> {
        self.trim()?;
        if self.active.size > 0 {
            let next = Segment::empty(self.end_offset());
            self.closed.push(std::mem::replace(&mut self.active, next));
        }
        Ok(())
    }

    fn write(&mut self, entry: &[u8]) -> Result<()> {
        let (files, path) = (&self.location.files, self.location.segment(self.active.base_offset));
        let mut file = match self.active.size {
            0 => self.location.create_segment(&path)?,
            _ => files.open(&path)?,
        };
        let written =
            file.write_at(self.active.size, entry).and_then(|()| if files.sync { file.sync() } else { Ok(()) });
        self.is_ragged = written.is_err() && file.truncate(self.active.size).is_err();
        written.at(&path)
    }

    fn trim(&mut self) -> Result<()> {
        if self.is_ragged {
            let path = self.location.segment(self.active.base_offset);
            self.location.files.open(&path)?.truncate(self.active.size).at(&path)?;
            self.is_ragged = false;
        }
        Ok(())
    }
}
