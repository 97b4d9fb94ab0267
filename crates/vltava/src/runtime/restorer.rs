//! Readies tasks: finds where their inputs resume, and brings their stores up to date with the changelogs.
//!
//! A store's checkpoint says which log it was taken from, and how far into it. If that still holds, only the tail is
//! read. If it does not, the store is wiped and the whole log is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use vltava_client::{Chunk, Committed, Consumer, Isolation};
use vltava_state::{Position, StateDir, Store};
use vltava_wire::TopicPartition;

use super::changelogs::{describe, reachable, staleness};
use super::report::{Report, Reporter};
use super::{Site, commit, intake};
use crate::Result;
use crate::store::{Scratch, StoreDef};
use crate::task::{Queue, Start, TaskId};

pub(super) enum Order {
    /// Each task is answered by one report: that it is restored, or that it was cancelled first.
    Restore(Vec<TaskId>),
    Cancel(TaskId),
}

/// A store that is behind its changelog.
struct Behind {
    task: TaskId,
    definition: Arc<StoreDef>,
    store: Store,
    /// How far it has got. The time is when it was last up to date, or when it was wiped.
    position: Position,
    target: i64,
}

pub(super) struct Restorer {
    site: Site,
    state_dir: Arc<StateDir>,
    reporter: Reporter,
    consumer: Consumer,
    tasks: BTreeMap<TaskId, Start>,
    behind: BTreeMap<TopicPartition, Behind>,
}

impl Restorer {
    pub(super) fn new(site: Site, state_dir: Arc<StateDir>, reporter: Reporter) -> Self {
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
                    fetched => self.apply(fetched?).await?,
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
            let start = self.tasks.entry(id).insert_entry(Start { id, inputs, stores: BTreeMap::new() }).into_mut();
            for (changelog, definition) in blueprint.stores(id) {
                let mut store = definition.open(Some(&self.state_dir), id.partition)?;
                if definition.logged {
                    opened.insert(changelog, (id, definition.clone(), store));
                    continue;
                }
                // With no log to check it against, what is there is taken, unless it is laid out otherwise.
                let position = Position { log_id: definition.log_id(0), offset: 0, epoch: -1, time_ms: 0 };
                if store.position().is_some_and(|found| found != position) {
                    store.clear()?;
                }
                store.commit(position);
                start.stores.insert(definition.name.clone(), store);
            }
        }

        let checkpoints = opened.iter().map(|(changelog, (.., store))| (changelog.clone(), store.position())).collect();
        let (logs, now) = (describe(&self.site.client, &checkpoints).await?, self.site.client.host().unix_millis());
        for ((changelog, (task, definition, mut store)), mut log) in opened.into_iter().zip(logs) {
            log.id = definition.log_id(log.id);
            let position = match store.position().map(|checkpoint| (checkpoint, staleness(checkpoint, &log, now))) {
                Some((checkpoint, None)) => checkpoint,
                unusable => {
                    if let Some((_, Some(reason))) = unusable {
                        tracing::warn!("rebuilding store `{}` from {changelog}: {reason}", definition.name);
                    }
                    store.clear()?;
                    Position { log_id: log.id, offset: log.start, epoch: -1, time_ms: now }
                }
            };
            self.follow(changelog, Behind { task, definition, store, position, target: log.end });
        }
        Ok(())
    }

    /// Reads the changelog from the store's position, unless there is nothing to read.
    fn follow(&mut self, changelog: TopicPartition, behind: Behind) {
        if behind.position.offset < behind.target {
            tracing::info!("restoring {changelog} from offset {} to {}", behind.position.offset, behind.target);
            self.consumer.assign(changelog.clone(), behind.position.offset);
        }
        self.behind.insert(changelog, behind);
    }

    async fn apply(&mut self, chunk: Chunk) -> Result<()> {
        let Some(Behind { store, position, definition, target, .. }) = self.behind.get_mut(chunk.partition()) else {
            return Ok(());
        };
        *target = reachable(&self.site.client, &chunk, *target).await?;
        let mut queue = Queue::new(chunk.partition().clone(), position.offset, self.site.client.buffers().clone());
        if chunk.size() > 0 {
            position.epoch = chunk.leader_epoch();
        }
        queue.push(chunk);
        let mut scratch = Scratch::default();
        while queue.take(|_, record, _| definition.layout.apply(store, record, &mut scratch))?.is_some() {}
        position.offset = queue.position();
        store.commit(*position);

        let finished = self.tasks.values_mut().flat_map(|start| start.stores.values_mut());
        let stores = self.behind.values_mut().map(|behind| &mut behind.store).chain(finished);
        commit::checkpoint_largest(stores.collect(), self.site.blueprint.settings.budget.uncheckpointed)
    }

    /// The log was trimmed past the store's position, so the store has missed something. No reset policy applies.
    async fn start_over(&mut self, changelog: TopicPartition) -> Result<()> {
        let Some(mut behind) = self.behind.remove(&changelog) else { return Ok(()) };
        tracing::warn!(
            "rebuilding store `{}`: {changelog} has no offset {}",
            behind.definition.name,
            behind.position.offset
        );
        behind.store.clear()?;
        for log in describe(&self.site.client, &[(changelog.clone(), None)].into()).await? {
            let time_ms = self.site.client.host().unix_millis();
            (behind.position, behind.target) =
                (Position { log_id: behind.definition.log_id(log.id), offset: log.start, epoch: -1, time_ms }, log.end);
        }
        self.follow(changelog, behind);
        Ok(())
    }

    /// Passes on each task whose stores have all caught up.
    fn hand_over(&mut self) {
        for (changelog, mut done) in self.behind.extract_if(.., |_, behind| behind.position.offset >= behind.target) {
            self.consumer.unassign(&changelog);
            done.store.commit(Position { time_ms: self.site.client.host().unix_millis(), ..done.position });
            self.tasks
                .entry(done.task)
                .and_modify(|start| drop(start.stores.insert(done.definition.name.clone(), done.store)));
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
