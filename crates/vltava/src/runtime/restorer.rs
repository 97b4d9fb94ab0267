//! Readies tasks: finds where their inputs resume, and brings their stores up to date with the changelogs.
//!
//! A store's checkpoint says which log it was taken from, and how far into it. If that still holds, only the tail is
//! read. If it does not, the store is wiped and the whole log is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use vltava_client::{Chunk, Committed, Consumer, Isolation, OffsetQuery};
use vltava_state::{Position, StateDir, Store};
use vltava_wire::TopicPartition;

use super::supervisor::{Report, Reporter};
use super::{Site, commit, intake};
use crate::store::restore_record;
use crate::task::{Queue, Start, TaskId};
use crate::{Error, Result};

pub(super) enum Order {
    /// Each task is answered by one report: that it is restored, or that it was cancelled first.
    Restore(Vec<TaskId>),
    Cancel(TaskId),
}

/// A store that is behind its changelog.
struct Behind {
    task: TaskId,
    name: Arc<str>,
    store: Store,
    /// How far it has got. The time is when it was last up to date, or when it was wiped.
    position: Position,
    target: i64,
}

/// What is known about a changelog's partition now.
struct Log {
    id: u128,
    start: i64,
    end: i64,
    /// Where the leader epoch of the store's checkpoint ends.
    epoch_end: Option<i64>,
    tombstones_kept_ms: i64,
}

pub(super) struct Restorer {
    site: Site,
    state_dir: StateDir,
    reporter: Reporter,
    consumer: Consumer,
    tasks: BTreeMap<TaskId, Start>,
    behind: BTreeMap<TopicPartition, Behind>,
}

impl Restorer {
    pub(super) fn new(site: Site, state_dir: StateDir, reporter: Reporter) -> Self {
        let mut options = site.blueprint.settings.consumer.clone();
        options.isolation = Isolation::ReadCommitted;
        let consumer = Consumer::new(&site.client, options);
        Self { site, state_dir, reporter, consumer, tasks: BTreeMap::new(), behind: BTreeMap::new() }
    }

    pub(super) async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<()> {
        loop {
            tokio::select! {
                biased;
                order = orders.recv() => match order {
                    Some(Order::Restore(tasks)) => self.begin(&tasks).await?,
                    Some(Order::Cancel(task)) => self.cancel(task)?,
                    None => break,
                },
                fetched = self.consumer.poll() => match fetched {
                    Err(vltava_client::Error::OffsetOutOfRange { partition, .. }) => self.start_over(partition).await?,
                    fetched => self.apply(fetched?)?,
                },
            }
            self.hand_over();
        }
        // What has been restored so far is kept for the next start.
        self.tasks.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|task| self.cancel(task))
    }

    async fn begin(&mut self, tasks: &[TaskId]) -> Result<()> {
        let blueprint = self.site.blueprint.clone();
        let inputs = tasks
            .iter()
            .flat_map(|&task| blueprint.inputs(task).map(|(at, source)| (at, blueprint.reset_policy(source))));
        let mut offsets: BTreeMap<_, (i64, Option<Committed>)> =
            intake::starting_offsets(&self.site, inputs.collect()).await?;

        let mut opened = BTreeMap::new();
        for &id in tasks {
            let inputs = blueprint.inputs(id).filter_map(|(partition, _)| offsets.remove_entry(&partition)).collect();
            self.tasks.insert(id, Start { id, inputs, stores: BTreeMap::new() });
            for (changelog, definition) in blueprint.stores(id) {
                let store = match definition.persistent {
                    true => self.state_dir.store(&definition.name, id.partition)?,
                    false => Store::in_memory(),
                };
                opened.insert(changelog, (id, definition.name.clone(), store));
            }
        }

        let checkpoints = opened.iter().map(|(changelog, (.., store))| (changelog.clone(), store.position())).collect();
        let (logs, now) = (self.describe(&checkpoints).await?, self.site.client.host().unix_millis());
        for ((changelog, (task, name, mut store)), log) in opened.into_iter().zip(logs) {
            let position = match store.position().map(|checkpoint| (checkpoint, staleness(checkpoint, &log, now))) {
                Some((checkpoint, None)) => checkpoint,
                unusable => {
                    if let Some((_, Some(reason))) = unusable {
                        tracing::warn!("rebuilding store `{name}` from {changelog}: {reason}");
                    }
                    store.clear()?;
                    Position { log_id: log.id, offset: log.start, epoch: -1, time_ms: now }
                }
            };
            self.follow(changelog, Behind { task, name, store, position, target: log.end });
        }
        Ok(())
    }

    /// Each changelog, in the order given.
    async fn describe(&self, checkpoints: &BTreeMap<TopicPartition, Option<Position>>) -> Result<Vec<Log>> {
        let (client, partitions) = (&self.site.client, checkpoints.keys().cloned().collect::<Vec<_>>());
        let mut topics = BTreeMap::new();
        for topic in partitions.iter().map(|partition| &partition.topic) {
            if !topics.contains_key(topic) {
                let settings = client.topic_settings(topic).await?;
                let kept = settings.get("delete.retention.ms").and_then(|ms| ms.parse().ok()).unwrap_or(0);
                topics.insert(topic, (client.topic(topic).await?.id.0, kept));
            }
        }
        let starts = client.offsets(&partitions, OffsetQuery::Start).await?;
        // The very end, so that committed records behind an open transaction are waited for and not missed.
        let ends = client.offsets(&partitions, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
        let epochs = checkpoints.iter().filter_map(|(at, checkpoint)| Some((at.clone(), checkpoint.as_ref()?.epoch)));
        let epoch_ends = client.epoch_ends(&epochs.filter(|&(_, epoch)| epoch >= 0).collect()).await?;
        let log = |at: &TopicPartition| {
            let (&(id, tombstones_kept_ms), epoch_end) = (topics.get(&at.topic)?, epoch_ends.get(at).copied());
            Some(Log { id, start: starts.get(at)?.offset, end: ends.get(at)?.offset, epoch_end, tombstones_kept_ms })
        };
        partitions
            .iter()
            .map(log)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::internal("a changelog was not described"))
    }

    /// Reads the changelog from the store's position, unless there is nothing to read.
    fn follow(&mut self, changelog: TopicPartition, behind: Behind) {
        if behind.position.offset < behind.target {
            tracing::info!("restoring {changelog} from offset {} to {}", behind.position.offset, behind.target);
            self.consumer.assign(changelog.clone(), behind.position.offset);
        }
        self.behind.insert(changelog, behind);
    }

    fn apply(&mut self, chunk: Chunk) -> Result<()> {
        let Some(Behind { store, position, .. }) = self.behind.get_mut(chunk.partition()) else { return Ok(()) };
        let mut queue = Queue::new(chunk.partition().clone(), position.offset, self.site.client.buffers().clone());
        if chunk.size() > 0 {
            position.epoch = chunk.leader_epoch();
        }
        queue.push(chunk);
        let mut scratch = Vec::new();
        while queue.take(|_, record, _| restore_record(store, record, &mut scratch))?.is_some() {}
        position.offset = queue.position();
        store.commit(*position);

        let finished = self.tasks.values_mut().flat_map(|start| start.stores.values_mut());
        let stores = self.behind.values_mut().map(|behind| &mut behind.store).chain(finished);
        commit::checkpoint_largest(stores.collect(), self.site.blueprint.settings.budget.uncheckpointed)
    }

    /// The log was trimmed past the store's position, so the store has missed something. No reset policy applies.
    async fn start_over(&mut self, changelog: TopicPartition) -> Result<()> {
        let Some(mut behind) = self.behind.remove(&changelog) else { return Ok(()) };
        tracing::warn!("rebuilding store `{}`: {changelog} has no offset {}", behind.name, behind.position.offset);
        behind.store.clear()?;
        for log in self.describe(&[(changelog.clone(), None)].into()).await? {
            let time_ms = self.site.client.host().unix_millis();
            (behind.position, behind.target) =
                (Position { log_id: log.id, offset: log.start, epoch: -1, time_ms }, log.end);
        }
        self.follow(changelog, behind);
        Ok(())
    }

    /// Passes on each task whose stores have all caught up.
    fn hand_over(&mut self) {
        for (changelog, mut done) in self.behind.extract_if(.., |_, behind| behind.position.offset >= behind.target) {
            self.consumer.unassign(&changelog);
            done.store.commit(Position { time_ms: self.site.client.host().unix_millis(), ..done.position });
            self.tasks.entry(done.task).and_modify(|start| drop(start.stores.insert(done.name, done.store)));
        }
        let blueprint = &self.site.blueprint;
        let is_whole = |id: &TaskId, start: &mut Start| {
            start.stores.len() == blueprint.topology.subtopologies[id.subtopology].stores.len()
        };
        self.tasks.extract_if(.., is_whole).for_each(|(_, start)| self.reporter.send(Report::Restored(start)));
    }

    fn cancel(&mut self, task: TaskId) -> Result<()> {
        let Some(start) = self.tasks.remove(&task) else { return Ok(()) };
        for (changelog, mut behind) in self.behind.extract_if(.., |_, behind| behind.task == task) {
            self.consumer.unassign(&changelog);
            behind.store.checkpoint()?;
        }
        start.stores.into_values().try_for_each(|mut store| store.checkpoint())?;
        self.reporter.send(Report::Cancelled(task));
        Ok(())
    }
}

/// Why a checkpoint cannot be continued from, if it cannot.
fn staleness(checkpoint: Position, log: &Log, now_ms: i64) -> Option<&'static str> {
    if checkpoint.log_id != log.id {
        Some("the topic was deleted and created again since the checkpoint")
    } else if checkpoint.offset > log.end.min(log.epoch_end.unwrap_or(i64::MAX)) {
        Some("the log was truncated below the checkpoint")
    } else if checkpoint.offset < log.start {
        Some("the log was trimmed past the checkpoint")
    } else if checkpoint.offset < log.end && now_ms.saturating_sub(checkpoint.time_ms) >= log.tombstones_kept_ms {
        Some("the checkpoint is older than `delete.retention.ms`, so deletions since then may have been compacted away")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_continued_only_while_the_log_still_agrees_with_it() {
        let log = || Log { id: 1, start: 10, end: 50, epoch_end: Some(50), tombstones_kept_ms: 1000 };
        let at = |offset| Position { log_id: 1, offset, epoch: 0, time_ms: 0 };
        let reason = |checkpoint, log, now_ms| staleness(checkpoint, &log, now_ms).unwrap_or("fresh");
        assert_eq!([reason(at(10), log(), 999), reason(at(50), log(), 5000)], ["fresh", "fresh"]);
        assert!(reason(at(20), Log { id: 2, ..log() }, 0).contains("created again"));
        assert!(reason(at(51), log(), 0).contains("truncated"));
        assert!(reason(at(40), Log { epoch_end: Some(30), ..log() }, 0).contains("truncated"));
        assert!(reason(at(9), log(), 0).contains("trimmed"));
        assert!(reason(at(49), log(), 1000).contains("delete.retention.ms"));
    }
}
