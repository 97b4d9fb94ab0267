//! Removing whole segments from the front of a log: those that are too old, too much, or deleted by a client.

use std::sync::Mutex;

use super::checkpoint::{History, checkpoint};
use super::{Log, LogConfig};
use crate::error::Result;
use crate::lock;

/// Moves the log's start, and then removes the files below it. A crash in between leaves them to the next cleanup.
pub(crate) fn apply_retention(log: &Mutex<Log>, config: &LogConfig, now: i64) -> Result<()> {
    let (start_offset, checkpoint_offset) = {
        let mut log = lock(log);
        let History { producers, transactions, .. } = &mut log.history;
        producers.expire(now, |id| transactions.is_open(id));
        let Some(start_offset) = log.end_of_expired(config, now) else { return Ok(()) };
        if start_offset == log.end_offset() {
            log.roll()?;
        }
        log.advance_start(start_offset)?;
        (start_offset, log.checkpoint_offset)
    };
    // Producers outlast their batches, so those need a checkpoint. On a full disk, removing the others makes room.
    remove_below(log, start_offset.min(checkpoint_offset))?;
    if checkpoint_offset < start_offset {
        checkpoint(log)?;
        remove_below(log, start_offset)?;
    }
    Ok(())
}

fn remove_below(log: &Mutex<Log>, offset: i64) -> Result<()> {
    let location = lock(log).location.clone();
    location.sync()?;
    let expired: Vec<_> = {
        let mut log = lock(log);
        log.history.transactions.forget_below(offset);
        log.closed.extract_if(.., |segment| segment.end_offset <= offset).collect()
    };
    expired.iter().try_for_each(|segment| location.remove_segment(segment.base_offset))
}

impl Log {
    /// Where the run of segments that may go ends, if there are any.
    fn end_of_expired(&self, config: &LogConfig, now: i64) -> Option<i64> {
        let mut remaining: u64 = self.segments().map(|segment| segment.size).sum();
        let expired = self.segments().take_while(|segment| {
            remaining -= segment.size;
            let is_old = config.retention_ms.is_some_and(|limit| now.saturating_sub(segment.latest_time) > limit);
            let is_surplus = config.retention_bytes.is_some_and(|limit| remaining >= limit);
            let may_go = segment.end_offset <= self.start_offset || config.delete && (is_old || is_surplus);
            may_go && segment.base_offset < self.end_offset()
        });
        expired.last().map(|segment| segment.end_offset)
    }
}
