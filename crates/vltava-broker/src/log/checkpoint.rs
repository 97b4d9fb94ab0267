//! Saving what a start would otherwise have to read the whole log for.
//!
//! Segments are synced, then the history is saved, then their indexes. So neither file ever describes bytes that a
//! loss of power can take back.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use vltava_wire::records::BatchHeader;

use super::Log;
use super::compaction::Progress;
use super::epochs::Epochs;
use super::producers::Producers;
use super::transactions::Transactions;
use crate::error::Result;
use crate::lock;

/// An active segment may grow by this much before it is worth a checkpoint.
const UNINDEXED_BYTES: u64 = 1 << 20;

/// What has to be remembered of a log's batches even when they are gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The offsets of the last batch that was noted.
    pub(super) last_batch: std::ops::Range<i64>,
    pub(super) producers: Producers,
    pub(super) transactions: Transactions,
    pub(super) epochs: Epochs,
    pub(super) compaction: Progress,
}

impl History {
    pub(super) fn note(&mut self, header: &BatchHeader, body: &[u8], now: i64) {
        self.last_batch = header.base_offset..header.next_offset();
        self.producers.note(header, now);
        self.transactions.note(header, body);
        self.epochs.note(header.leader_epoch, header.base_offset);
    }

    /// Takes back what was noted of batches that are no longer in the log's tail.
    pub(super) fn forget_from(&mut self, offset: i64) {
        self.last_batch = offset..offset;
        self.producers.forget_from(offset);
        self.transactions.forget_from(offset);
        self.epochs.forget_from(offset);
    }
}

/// Takes a checkpoint if a segment has been closed, or much has been written, since the last.
pub(crate) fn checkpoint_if_due(log: &Mutex<Log>) -> Result<()> {
    let is_due = {
        let log = lock(log);
        log.active.size - log.active.indexed_size >= UNINDEXED_BYTES
            || log.closed.iter().any(|segment| segment.indexed_size < segment.size)
    };
    if is_due { checkpoint(log) } else { Ok(()) }
}

/// Holds the lock only to copy what it will save.
pub(super) fn checkpoint(log: &Mutex<Log>) -> Result<()> {
    let (location, history, grown) = {
        let log = lock(log);
        let grown: Vec<_> = log.segments().filter(|segment| segment.indexed_size < segment.size).cloned().collect();
        (log.location.clone(), log.history.clone(), grown)
    };
    grown.iter().try_for_each(|segment| location.sync_segment(segment.base_offset))?;
    location.sync()?;
    location.files.save(&location.checkpoint(), &history)?;
    lock(log).checkpoint_offset = history.last_batch.end;
    for saved in &grown {
        location.files.save(&location.index(saved.base_offset), saved)?;
        let Log { closed, active, .. } = &mut *lock(log);
        let mut segments = closed.iter_mut().chain([active]);
        if let Some(segment) = segments.rfind(|segment| segment.base_offset == saved.base_offset) {
            segment.indexed_size = saved.size;
        }
    }
    Ok(())
}
