//! One store, and its reading of its changelog.
//!
//! A store's checkpoint says which log it was taken from, and how far into it. If that still holds, only the tail is
//! read. If it does not, the store is wiped and the whole log is read.
//!
//! A table's own topic, where that stands in for a changelog, ends at the offset that the group has committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use vltava_client::Chunk;
use vltava_state::{Position, Store};
use vltava_wire::TopicPartition;

use crate::metrics::{Counter, catalog};
use crate::runtime::Site;
use crate::runtime::changelogs::{Log, reachable, staleness};
use crate::store::{Layout, SourceLog, StoreDef};
use crate::task::{Marks, Queue, StoreMeter};
use crate::{ErrorKind, RestoreProgress, Result};

/// A busy changelog grows in bursts, so a store that was near its end this recently is taken to keep up with it.
const STAYS_WARM_FOR: Duration = Duration::from_secs(30);

pub(super) struct Follower {
    pub(super) changelog: TopicPartition,
    pub(super) definition: Arc<StoreDef>,
    pub(super) store: Store,
    source: Option<SourceLog>,
    reading: Option<Reading>,
    meter: StoreMeter,
    restored: Counter,
}

struct Reading {
    /// How far it has got. The time is when it was last up to date, or when it was wiped.
    position: Position,
    from: i64,
    began: Instant,
    target: i64,
    /// The target when it began.
    first_target: i64,
    near_end_at: Option<Instant>,
    /// What the task's last known commit had let expire.
    horizon: i64,
}

impl Follower {
    pub(super) fn new(
        site: &Site,
        changelog: TopicPartition,
        definition: Arc<StoreDef>,
        mut store: Store,
    ) -> Result<Self> {
        let source = site.blueprint.source_log(&definition, changelog.partition).cloned();
        if !definition.logged && source.is_none() {
            // With no log to check it against, what is there is taken, unless it is laid out otherwise.
            let position = Position { log_id: definition.log_id(0), offset: 0, epoch: -1, time_ms: 0 };
            if store.position().is_some_and(|found| found != position) {
                store.clear()?;
            }
            store.commit(position);
        }
        let shared = &site.blueprint.shared;
        let restored = shared.findings.metrics.counter(catalog::RESTORED, &[("store", definition.title())]);
        let meter = StoreMeter::new(shared, &definition);
        Ok(Self { changelog, definition, store, source, reading: None, meter, restored })
    }

    pub(super) fn reuses_source(&self) -> bool {
        self.source.is_some()
    }

    fn has_log(&self) -> bool {
        self.definition.logged || self.reuses_source()
    }

    pub(super) fn to_survey(&self) -> Option<(TopicPartition, Option<Position>)> {
        self.has_log().then(|| (self.changelog.clone(), self.store.position()))
    }

    /// Cuts a table's own topic off at the committed offset.
    ///
    /// A task must start from exactly there. A standby may be ahead of the last commit that it has heard of.
    pub(super) fn limit(&mut self, log: Log, committed: i64, is_standby: bool) -> Result<Log> {
        if self.offset() > committed && !is_standby {
            self.wipe("the checkpoint is ahead of the committed offset")?;
        }
        Ok(log.up_to(committed.max(self.offset())))
    }

    /// Moves a standby's limit on. If it was waiting at the old one, gives the offset to read from.
    pub(super) fn raise_limit(&mut self, committed: i64, now: Instant) -> Option<i64> {
        let reading =
            self.reading.as_mut().filter(|reading| committed > reading.target.max(reading.position.offset))?;
        let was_waiting = reading.position.offset >= std::mem::replace(&mut reading.target, committed);
        reading.near_end_at = was_waiting.then_some(now).or(reading.near_end_at);
        was_waiting.then_some(reading.position.offset)
    }

    /// Gives the offset to read from.
    pub(super) fn begin(&mut self, mut log: Log, marks: &Marks, began: Instant, now_ms: i64) -> Result<i64> {
        log.id = self.definition.log_id(log.id);
        if let Some(reason) = self.store.position().and_then(|checkpoint| staleness(checkpoint, &log, now_ms)) {
            self.wipe(reason)?;
        }
        let fresh = Position { log_id: log.id, offset: log.start, epoch: -1, time_ms: now_ms };
        let mut position = self.store.position().unwrap_or(fresh);
        if position.offset < log.end {
            tracing::info!("restoring {} from offset {} to {}", self.changelog, position.offset, log.end);
        } else {
            position.time_ms = now_ms;
        }
        self.reading = Some(Reading {
            position,
            from: position.offset,
            began,
            target: log.end,
            first_target: log.end,
            near_end_at: None,
            horizon: self.definition.horizon_of_copy(marks),
        });
        Ok(position.offset)
    }

    /// A standby's target moves on with the log.
    /// After an error that means [waiting](crate::Error::pending), it can be halted and begun again.
    pub(super) async fn apply(&mut self, site: &Site, chunk: Chunk, is_standby: bool) -> Result<()> {
        let (host, Some(reading)) = (site.client.host(), &mut self.reading) else { return Ok(()) };
        let acceptable_lag = site.settings().placement.acceptable_lag;
        let was_near = reading.target - reading.position.offset <= acceptable_lag;
        reading.target = match is_standby {
            true if self.source.is_some() => reading.target,
            true => chunk.end_offset(),
            false => reachable(&site.client, &chunk, reading.target).await?,
        };
        let mut queue = Queue::new(self.changelog.clone(), reading.position.offset, site.client.buffers().clone());
        let (epoch, shared) = ((chunk.size() > 0).then(|| chunk.leader_epoch()), &site.blueprint.shared);
        queue.push(chunk);
        let (limit, restored) = match &self.source {
            Some(source) => (reading.target, source.restore(&mut queue, reading.target, &mut self.store, shared)),
            None => (i64::MAX, self.definition.restore(&mut queue, &mut self.store, shared)),
        };
        let reached = queue.position().min(limit.max(reading.position.offset));
        self.restored.add(reached.abs_diff(std::mem::replace(&mut reading.position.offset, reached)));
        if restored.is_err() {
            shared.findings.copies.lose_track(&self.definition, self.changelog.partition);
        }
        match restored {
            // A later version runs the task, so this instance is about to lose the standby.
            Err(error) if is_standby && error.kind() == ErrorKind::Incompatible => {
                self.halt();
                return Ok(());
            }
            restored => restored?,
        }
        reading.position.epoch = epoch.unwrap_or(reading.position.epoch);
        if reading.position.offset >= reading.target {
            reading.position.time_ms = host.unix_millis();
        }
        reading.near_end_at = was_near.then(|| host.now()).or(reading.near_end_at);
        self.store.commit(reading.position);
        // A changelog keeps windows for a day after they have expired, and those must not fill the disk.
        if let layout @ Layout::Segmented(_) = self.definition.layout {
            layout.expire(&mut self.store, reading.horizon)?;
        }
        Ok(())
    }

    pub(super) fn halt(&mut self) {
        if let Some(reading) = self.reading.take() {
            self.store.commit(reading.position);
        }
    }

    pub(super) fn wipe(&mut self, reason: &str) -> Result<()> {
        tracing::warn!("rebuilding store `{}` from {}: {reason}", self.definition.name, self.changelog);
        Ok(self.store.clear()?)
    }

    pub(super) fn checkpoint(&mut self) -> Result<()> {
        Ok(self.store.checkpoint()?)
    }

    /// Called at each checkpoint interval, with the marks of the task's owner if they are known.
    pub(super) fn tend(&mut self, site: &Site, marks: Option<&Marks>) -> Result<()> {
        if let Some(Reading { position, target, horizon, .. }) = &mut self.reading {
            // A quiet log brings no news, but a store that has waited at its end without a break is up to date.
            let (now_ms, interval) = (site.client.host().unix_millis(), site.settings().checkpoint_interval);
            if position.offset >= *target && now_ms.saturating_sub(position.time_ms) < 3 * interval.as_millis() as i64 {
                position.time_ms = now_ms;
            }
            *horizon = marks.map_or(*horizon, |marks| self.definition.horizon_of_copy(marks));
            // One that is behind has yet to read records that the expiry would have come after.
            if marks.is_some() && position.offset >= *target {
                site.blueprint.shared.findings.copies.expire(&self.definition, self.changelog.partition, *horizon);
                self.definition.layout.expire(&mut self.store, *horizon)?;
                self.store.commit(*position);
            }
        }
        self.checkpoint().map(|()| self.meter.measure(&self.store))
    }

    /// Tells the metrics and the queries how it stands. Until it has once caught up, a store would deny rows that
    /// are old, and copying its writes for queries would slow the restore.
    pub(super) fn disclose(&mut self, site: &Site) -> Result<()> {
        self.meter.measure(&self.store);
        let Some(Reading { position, target, .. }) = self.reading else { return Ok(()) };
        let (copies, lag) = (&site.blueprint.shared.findings.copies, target.saturating_sub(position.offset).max(0));
        let bytes = self.has_once_caught_up().then_some(&mut self.store);
        copies.offer(&self.definition, self.changelog.partition, bytes, lag as u64)
    }

    pub(super) fn expires(&self) -> bool {
        self.definition.layout.expires()
    }

    pub(super) fn offset(&self) -> i64 {
        self.store.position().map_or(0, |position| position.offset)
    }

    pub(super) fn is_caught_up(&self) -> bool {
        !self.has_log() || self.reading.as_ref().is_some_and(|reading| reading.position.offset >= reading.target)
    }

    pub(super) fn has_once_caught_up(&self) -> bool {
        let has_passed = |reading: &Reading| reading.position.offset >= reading.first_target.min(reading.target);
        !self.has_log() || self.reading.as_ref().is_some_and(has_passed)
    }

    pub(super) fn is_warm(&self, now: Instant, acceptable_lag: i64) -> bool {
        let keeps_up = |reading: &Reading| {
            reading.target - reading.position.offset <= acceptable_lag
                || reading.near_end_at.is_some_and(|at| now - at < STAYS_WARM_FOR)
        };
        !self.has_log() || self.reading.as_ref().is_some_and(keeps_up)
    }

    pub(super) fn progress(&self, is_standby: bool, now: Instant) -> Option<RestoreProgress> {
        let Reading { position, from, began, target, .. } = self.reading.as_ref()?;
        let (done, left) = (position.offset.saturating_sub(*from), target.saturating_sub(position.offset).max(0));
        let seconds_left = if left == 0 { 0.0 } else { (now - *began).as_secs_f64() * left as f64 / done as f64 };
        Some(RestoreProgress {
            store: self.definition.title().to_string(),
            partition: self.changelog.partition,
            is_standby,
            start_offset: *from,
            offset: position.offset,
            end_offset: position.offset.max(*target),
            time_left: Duration::try_from_secs_f64(seconds_left).ok(),
        })
    }

    pub(super) fn into_store(self) -> (Arc<str>, Store) {
        (self.definition.name.clone(), self.store)
    }
}
