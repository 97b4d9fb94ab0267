//! Compaction: keeping only the latest record of each key.
//!
//! A round reads the *dirty* records, which no round has seen, into a table of each key's latest offset. It then
//! rewrites the closed segments up to there without the records that the table supersedes. If the table fills up, the
//! round stops short and the next one goes on. The log is locked only to plan, and to swap a finished file in.
//!
//! A round stays below the first open transaction. An aborted one's records supersede nothing, and go at once. The log
//! then forgets the abort, and only in a later round does its marker go: a reader that is told of an abort skips its
//! producer's records until it meets a marker.

mod keys;
mod progress;
mod rewrite;

use std::sync::Mutex;

use vltava_wire::BufferPool;
use vltava_wire::records::BatchHeader;

use super::checkpoint::checkpoint;
use super::entry::Scanner;
use super::read::each_record;
use super::segment::Segment;
use super::transactions::Transactions;
use super::{Location, Log, LogConfig};
use crate::error::Result;
use crate::{limits, lock};
use keys::LatestOffsets;
pub(super) use progress::Progress;
use rewrite::Rewriter;

/// One round of compaction on one log.
pub(crate) struct Compactor<'a> {
    pub(crate) log: &'a Mutex<Log>,
    pub(crate) config: &'a LogConfig,
    pub(crate) now: i64,
    pub(crate) pool: &'a BufferPool,
    /// Asked between batches. A round that is given up leaves a correct log.
    pub(crate) stopping: &'a dyn Fn() -> bool,
    pub(crate) key_limit: usize,
}

/// What a round works on.
struct Plan {
    location: Location,
    segments: Vec<Segment>,
    progress: Progress,
    transactions: Transactions,
}

/// What the dirty records turned out to hold.
struct Survey {
    latest: LatestOffsets,
    end_offset: i64,
    /// Markers count, since they are kept for as long.
    has_tombstones: bool,
}

impl Compactor<'_> {
    /// Does nothing unless the log is to be compacted and it is worth it.
    pub(crate) fn run(&self) -> Result<()> {
        let Some(plan) = self.plan()? else { return Ok(()) };
        // A record may go only when the one that supersedes it is safe, and its producer is remembered.
        checkpoint(self.log)?;
        let Some(survey) = self.survey(&plan)? else { return Ok(()) };
        let mut rewriter = Rewriter {
            compactor: self,
            location: &plan.location,
            latest: &survey.latest,
            transactions: &plan.transactions,
            unmarked: Default::default(),
            expired_below: plan.progress.expired_below(self.now),
        };
        let mut rest = plan.segments.as_slice();
        while let Some(run) = self.next_run(&mut rest, survey.end_offset) {
            if !rewriter.merge(run)? {
                return Ok(());
            }
        }
        let keep_tombstones_ms = survey.has_tombstones.then_some(self.config.delete_retention_ms);
        {
            let history = &mut lock(self.log).history;
            history.compaction.advance(survey.end_offset, keep_tombstones_ms, self.now);
            history.transactions.forget_below(survey.end_offset);
        }
        checkpoint(self.log)
    }

    fn plan(&self) -> Result<Option<Plan>> {
        if !self.config.compact {
            return Ok(None);
        }
        let is_overdue = |segment: &Segment| {
            segment.size > 0 && self.now.saturating_sub(segment.first_time) > self.config.max_compaction_lag_ms
        };
        let is_ripe = |segment: &Segment| match self.config.min_compaction_lag_ms {
            0 => true,
            lag => self.now.saturating_sub(segment.latest_time) >= lag,
        };
        let mut log = lock(self.log);
        if is_overdue(&log.active) {
            log.roll()?;
        }
        let progress = &log.history.compaction;
        let is_dirty = |segment: &Segment| segment.end_offset > progress.clean_offset;
        let stable_offset = log.stable_offset();
        let is_ready =
            |segment: &&Segment| segment.end_offset <= stable_offset && (!is_dirty(segment) || is_ripe(segment));
        let segments = || log.closed.iter().take_while(is_ready);
        let dirty = || segments().filter(|segment| is_dirty(segment));
        let dirty_bytes: u64 = dirty().map(|segment| segment.size).sum();
        let all_bytes: u64 = segments().map(|segment| segment.size).sum();
        let is_worthwhile = dirty_bytes as f64 > self.config.min_cleanable_dirty_ratio * all_bytes as f64
            || dirty().any(is_overdue)
            || progress.expired_below(self.now) > 0;
        let plan = || Plan {
            location: log.location.clone(),
            segments: segments().cloned().collect(),
            progress: progress.clone(),
            transactions: log.transactions().clone(),
        };
        Ok(is_worthwhile.then(plan))
    }

    /// `None` if the broker is stopping.
    fn survey(&self, Plan { location, segments, progress, transactions }: &Plan) -> Result<Option<Survey>> {
        let latest = LatestOffsets::new(&location.files.host);
        let mut survey = Survey { latest, end_offset: progress.clean_offset, has_tombstones: false };
        for segment in segments.iter().filter(|segment| segment.end_offset > progress.clean_offset) {
            let mut scanner = Scanner::new(location, segment, segment.mark_for_offset(progress.clean_offset))?;
            while let Some(batch) = scanner.next()? {
                if (self.stopping)() {
                    return Ok(None);
                }
                let is_marker = batch.header().is(BatchHeader::CONTROL);
                survey.has_tombstones |= is_marker && batch.header().base_offset >= progress.clean_offset;
                if is_marker || transactions.is_aborted(batch.header()) {
                    continue;
                }
                each_record(location, &batch, self.pool, |offset, record| {
                    if offset >= progress.clean_offset && survey.latest.len() < self.key_limit {
                        record.key.inspect(|key| survey.latest.insert(key, offset));
                        survey.has_tombstones |= record.value.is_none();
                        survey.end_offset = offset + 1;
                    }
                })?;
                if survey.latest.len() >= self.key_limit {
                    return Ok(Some(survey));
                }
            }
            survey.end_offset = segment.end_offset;
        }
        Ok(Some(survey))
    }

    /// Takes as many segments as are sure to fit in one, of those that start below `end_offset`.
    fn next_run<'s>(&self, rest: &mut &'s [Segment], end_offset: i64) -> Option<&'s [Segment]> {
        let (limit, mut size) = (self.config.segment_bytes.min(limits::SEGMENT_BYTES), 0);
        let run = rest.iter().take_while(|segment| {
            let is_first = size == 0;
            size += segment.size;
            segment.base_offset < end_offset && (is_first || size <= limit)
        });
        let length = run.count();
        rest.split_off(..length).filter(|run| !run.is_empty())
    }
}
