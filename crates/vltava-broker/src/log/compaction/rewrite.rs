//! Rewriting a run of segments as one, without the records that may go.
//!
//! The new file is synced, and then takes the name of the run's first segment in one step. It always keeps the run's
//! last batch, empty if need be, so it ends where the run did. That is how a start recognises the other segments as
//! left over, and how a consumer gets past the end of the run.

use std::collections::BTreeSet;
use std::path::Path;

use vltava_wire::records::{Batch, BatchBuilder, BatchHeader, Compression, RawRecord};

use super::Compactor;
use super::keys::LatestOffsets;
use crate::error::{At, Result};
use crate::files::DRAFT;
use crate::lock;
use crate::log::Location;
use crate::log::entry::{self, Scanner};
use crate::log::read::{each_record, unusable};
use crate::log::segment::Segment;
use crate::log::transactions::Transactions;

const WRITE_BYTES: usize = 256 << 10;
const COMPRESSION_BITS: i16 = 7;

pub(super) struct Rewriter<'a> {
    pub(super) compactor: &'a Compactor<'a>,
    pub(super) location: &'a Location,
    pub(super) latest: &'a LatestOffsets,
    pub(super) transactions: &'a Transactions,
    /// The producers of which records have been kept since their last marker.
    pub(super) unmarked: BTreeSet<i64>,
    /// Tombstones and markers below this offset have been kept for long enough.
    pub(super) expired_below: i64,
}

impl Rewriter<'_> {
    /// Replaces `run`, and says so, unless the broker is stopping.
    pub(super) fn merge(&mut self, run: &[Segment]) -> Result<bool> {
        let Some((first, others)) = run.split_first() else { return Ok(true) };
        let (files, path) = (&self.location.files, self.location.segment(first.base_offset));
        let draft = path.with_added_extension(DRAFT);
        let merged = match self.write(run, Segment::empty(first.base_offset), &draft) {
            Ok(Some(merged)) => merged,
            unfinished => return files.remove(&draft).and(unfinished).map(|_| false),
        };
        files.remove(&self.location.index(first.base_offset))?;
        self.location.sync()?;
        // The old file is freed when this handle closes, which is slow, and so must not happen under the lock.
        let replaced = cfg!(unix).then(|| files.open(&path));
        {
            let closed = &mut lock(self.compactor.log).closed;
            files.rename(&draft, &path)?;
            let at = closed.partition_point(|segment| segment.base_offset < first.base_offset);
            closed.splice(at..at + run.len(), [merged]);
        }
        drop(replaced);
        self.location.sync()?;
        others.iter().try_for_each(|segment| self.location.remove_segment(segment.base_offset))?;
        Ok(true)
    }

    fn write(&mut self, run: &[Segment], mut merged: Segment, draft: &Path) -> Result<Option<Segment>> {
        let end_offset = run.last().map(|last| last.end_offset);
        let (mut file, mut pending) = (self.location.files.create(draft)?, Vec::new());
        for segment in run {
            let mut scanner = Scanner::new(self.location, segment, segment.mark_for_offset(0))?;
            while let Some(batch) = scanner.next()? {
                if (self.compactor.stopping)() {
                    return Ok(None);
                }
                let is_last = Some(batch.header().next_offset()) == end_offset;
                if let Some((header, entry)) = self.filter(&batch, is_last)? {
                    merged.note(&header, entry.len(), segment.latest_time);
                    pending.extend(entry);
                }
                if is_last || pending.len() >= WRITE_BYTES {
                    file.write_at(merged.size - pending.len() as u64, &pending).at(draft)?;
                    pending.clear();
                }
            }
        }
        file.sync().at(draft)?;
        Ok(Some(merged))
    }

    /// What remains of a batch, as an entry. It keeps its offsets, its producer and its compression.
    fn filter(&mut self, batch: &Batch, keep_empty: bool) -> Result<Option<(BatchHeader, Vec<u8>)>> {
        let (old, pool) = (*batch.header(), self.compactor.pool);
        if old.is(BatchHeader::CONTROL) {
            let is_needed = self.unmarked.remove(&old.producer.id) || old.base_offset >= self.expired_below;
            return Ok((is_needed || keep_empty).then(|| (old, entry::encode(&old, &batch.body()))));
        }
        let mut kept = BatchBuilder::default();
        if !self.transactions.is_aborted(&old) {
            each_record(self.location, batch, pool, |offset, record| {
                if self.keeps(offset, record) {
                    kept.push_at((offset - old.base_offset) as i32, record);
                }
            })?;
        }
        if kept.count() > 0 && old.is(BatchHeader::TRANSACTIONAL) {
            self.unmarked.insert(old.producer.id);
        }
        let (header, body) = match kept.count() {
            0 if !keep_empty => return Ok(None),
            0 => {
                let attributes = old.attributes & !COMPRESSION_BITS | Compression::None as i16;
                (BatchHeader { attributes, count: 0, ..old }, bytes::Bytes::new())
            }
            count if count == old.count => (old, batch.body()),
            count => {
                let sealed = old.compression().and_then(|compression| kept.seal(compression, pool));
                let sealed = sealed.map_err(|cause| unusable(self.location, batch, &cause))?;
                let BatchHeader { base_timestamp, max_timestamp, .. } = sealed.header;
                (BatchHeader { base_timestamp, max_timestamp, count, ..old }, sealed.body)
            }
        };
        Ok(Some((header, entry::encode(&header, &body))))
    }

    /// A record without a key, from before the topic was compacted, goes as it does in Kafka.
    fn keeps(&self, offset: i64, record: &RawRecord<'_>) -> bool {
        let is_expired = record.value.is_none() && offset < self.expired_below;
        record.key.is_some_and(|key| !is_expired && !self.latest.supersedes(key, offset))
    }
}
