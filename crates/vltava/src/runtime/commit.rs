//! Sends a worker's results, and commits them.
//!
//! Exactly once, the outputs, the changelogs and the input offsets go in one transaction. At least once, they go in
//! that order, and each waits for the one before to be acknowledged. The changelogs then go from the last store to the
//! first: if a store's write landed and what follows from it did not, the replay could find its work already done, and
//! never repeat the result.
//!
//! Either way the stores commit in memory only once their changelogs are final, and only then may a checkpoint contain
//! their writes. After any failure, even one that leaves the outcome unknown, the thread ends: what its successor reads
//! from the cluster is the truth.

use std::collections::BTreeMap;
use std::ops::DerefMut;
use std::rc::Rc;
use std::time::Instant;

use vltava_client::{Delivered, Generation, GroupOffsets, Producer, TransactionOptions};
use vltava_state::{Position, Store};
use vltava_wire::TopicPartition;

use super::{Site, Tasks, outbox};
use crate::store::Logged;
use crate::task::{Input, Outbox, Task};
use crate::{Error, ErrorKind, Result};

/// Well within the usual `delete.retention.ms`, and long enough that idle stores seldom write to the disk.
const QUIET_MS: i64 = 600_000;

pub(super) struct Committer {
    site: Site,
    pub(super) outbox: Rc<Outbox>,
    producer: Producer,
    is_transactional: bool,
    /// The right to commit. There is none during a rebalance.
    pub(super) generation: Option<Generation>,
    /// When the outputs that are waiting for their batches to fill must go regardless.
    pub(super) linger_until: Option<Instant>,
}

impl Committer {
    pub(super) async fn new(site: &Site, transactions: Option<&TransactionOptions>) -> Result<Self> {
        let (client, options) = (&site.client, site.settings().producer.clone());
        Ok(Self {
            site: site.clone(),
            outbox: Rc::new(outbox::open(site).await?),
            producer: match transactions {
                Some(transactions) => Producer::transactional(client, options, transactions).await?,
                None => Producer::new(client, options),
            },
            is_transactional: transactions.is_some(),
            generation: None,
            linger_until: None,
        })
    }

    /// Sends the batches that are full, or all of them if they have lingered enough or take too much memory.
    pub(super) async fn send_outputs(&mut self, now: Instant) -> Result<()> {
        self.place_deferred().await?;
        let size = self.outbox.outputs.borrow().size();
        // A transaction that began during a rebalance might time out before it could be committed.
        if size == 0 || self.is_transactional && self.generation.is_none() {
            return Ok(());
        }
        if now >= *self.linger_until.get_or_insert(now + self.site.settings().linger) || self.is_crowded() {
            return self.send_all_outputs().await;
        }
        let full = self.outbox.outputs.borrow_mut().take_full();
        Ok(self.producer.send(full).await?)
    }

    /// Whether the writes that only a commit can release have outgrown their budget.
    pub(super) fn is_full(&self, tasks: &Tasks) -> bool {
        let in_stores: usize = tasks.values().flat_map(Task::stores).map(|store| store.bytes.uncommitted_bytes()).sum();
        in_stores + self.outbox.changelogs.borrow().size() > self.site.budget().uncommitted
    }

    /// Without the right to commit, a full budget can only stop the work.
    pub(super) fn is_stalled(&self, tasks: &Tasks) -> bool {
        self.generation.is_none() && (self.is_crowded() || self.is_full(tasks))
    }

    /// Commits, if the worker may.
    pub(super) async fn commit(&mut self, tasks: &mut Tasks) -> Result<()> {
        let Some(generation) = self.generation.clone() else { return Ok(()) };
        tasks.values_mut().try_for_each(Task::flush)?;
        self.send_all_outputs().await?;
        match self.is_transactional {
            true => self.commit_at_once(tasks, &generation).await?,
            false => self.commit_in_order(tasks, &generation).await?,
        }
        tasks.values_mut().try_for_each(Task::committed)
    }

    /// Saves every store. One whose changelog has long been quiet first notes that it is still up to date, or a crash just
    /// after its next write would find the checkpoint too old to go on from.
    pub(super) async fn checkpoint(&self, tasks: &Tasks) -> Result<()> {
        let now_ms = self.site.client.host().unix_millis();
        let is_quiet = |store: &Logged| {
            (store.definition.logged || store.definition.reuses_source)
                && store.bytes.position().is_some_and(|at| now_ms.saturating_sub(at.time_ms) > QUIET_MS)
        };
        let has_quiet = tasks.values().flat_map(Task::stores).any(|store| is_quiet(&store));
        if let Some(generation) = self.generation.as_ref().filter(|_| has_quiet) {
            self.site.group.confirm(generation).await?;
            tasks
                .values()
                .flat_map(Task::stores)
                .filter(|store| is_quiet(store))
                .for_each(|mut store| store.bytes.vouch(now_ms));
        }
        Ok(byte_stores(tasks).try_for_each(|mut store| store.checkpoint())?)
    }

    async fn commit_at_once(&mut self, tasks: &Tasks, generation: &Generation) -> Result<()> {
        let changelogs = self.outbox.changelogs.borrow_mut().take_all()?;
        self.producer.send(changelogs).await?;
        // It is the offsets that the group checks, so a task that may have written commits one even if it has not moved.
        let has_written = self.producer.in_transaction();
        let is_due = |task: &Task| task.has_moved() || has_written && task.has_worked();
        let takes_all = has_written && !tasks.values().any(is_due);
        let offsets: BTreeMap<_, _> =
            tasks.values().filter(|task| takes_all || is_due(task)).flat_map(Task::offsets).collect();
        if offsets.is_empty() {
            return self.commit_stores(tasks, |_| -1);
        }
        let offsets = GroupOffsets { group: &self.site.group, generation: Some(generation), offsets: &offsets };
        self.producer.send_offsets(offsets).await?;
        self.producer.flush().await?;
        let epochs = self.confirm_topics().await?;
        self.producer.commit().await?;
        self.commit_stores(tasks, epochs)
    }

    async fn commit_in_order(&mut self, tasks: &Tasks, generation: &Generation) -> Result<()> {
        self.producer.flush().await?;
        let has_changes = self.outbox.changelogs.borrow().size() > 0;
        let offsets: BTreeMap<_, _> = tasks.values().filter(|task| task.has_moved()).flat_map(Task::offsets).collect();
        if !has_changes && offsets.is_empty() {
            return self.commit_stores(tasks, |_| -1);
        }
        let epochs = self.confirm_topics().await?;
        if has_changes {
            // An instance that was frozen and replaced must not write its old state over its successor's.
            self.site.group.confirm(generation).await?;
            self.send_changelogs(tasks).await?;
        }
        self.commit_stores(tasks, epochs)?;
        if !offsets.is_empty() {
            self.site.group.commit(Some(generation), &offsets).await?;
        }
        Ok(())
    }

    /// Writes and commits go by name, so a broker would take them for a topic that was deleted and made again.
    async fn confirm_topics(&self) -> Result<impl Fn(&TopicPartition) -> i32 + use<>> {
        Ok(self.site.client.confirm_topics(&self.site.logs).await?)
    }

    fn is_crowded(&self) -> bool {
        self.outbox.outputs.borrow().size() > self.site.budget().unsent / 2
    }

    async fn send_all_outputs(&mut self) -> Result<()> {
        self.linger_until = None;
        self.place_deferred().await?;
        let batches = self.outbox.outputs.borrow_mut().take_all()?;
        Ok(self.producer.send(batches).await?)
    }

    async fn send_changelogs(&mut self, tasks: &Tasks) -> Result<()> {
        let stores = tasks.values().flat_map(|task| task.stores().enumerate());
        let wave_of: BTreeMap<_, _> = stores.map(|(wave, store)| (store.changelog.clone(), wave)).collect();
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        for (changelog, batch) in self.outbox.changelogs.borrow_mut().take_all()? {
            waves.entry(wave_of.get(&changelog)).or_default().push((changelog, batch));
        }
        for wave in waves.into_values() {
            self.producer.send(wave).await?;
            self.producer.flush().await?;
        }
        Ok(())
    }

    /// A leader's epoch can rise without the producer's hearing of it, and a store that named the old one would later be
    /// taken for truncated. So `epochs` are the latest known.
    fn commit_stores(&mut self, tasks: &Tasks, epochs: impl Fn(&TopicPartition) -> i32) -> Result<()> {
        let now_ms = self.site.client.host().unix_millis();
        for (task, mut store) in tasks.values().flat_map(|task| task.stores().map(move |store| (task, store))) {
            let before = store.bytes.position().ok_or_else(|| Error::internal("a running store has no position"))?;
            if let Some(log) = self.site.blueprint.topology.source_log(&store.definition) {
                let input = task.inputs.iter().find(|input| input.queue.partition().topic == log.topic);
                let moved = input.map(Input::position).filter(|&offset| offset != before.offset);
                store.bytes.commit(moved.map_or(before, |offset| Position {
                    offset,
                    epoch: -1,
                    time_ms: now_ms,
                    ..before
                }));
                continue;
            }
            let mut delivered = self.producer.take_delivered(&store.changelog);
            delivered.iter_mut().for_each(|it| it.leader_epoch = it.leader_epoch.max(epochs(&store.changelog)));
            let position = delivered.map_or(Ok(before), |delivered| advance(&store, before, delivered, now_ms))?;
            store.bytes.commit(position);
        }
        Ok(())
    }

    /// Writes the records whose sinks chose topics that this thread has not written to before.
    async fn place_deferred(&self) -> Result<()> {
        while let Some(topic) = self.outbox.unknown_topic() {
            outbox::learn(&self.site, &self.outbox, topic, "a sink chose it for a record").await?;
        }
        Ok(())
    }
}

/// A store's position once its changelog has taken a delivery, unless that is no longer the log it was restored from.
fn advance(store: &Logged, before: Position, delivered: Delivered, time_ms: i64) -> Result<Position> {
    if store.definition.log_id(delivered.topic_id.0) != before.log_id
        || delivered.next_offset.is_some_and(|offset| offset <= before.offset)
    {
        let problem = format!("the changelog in {} was truncated or replaced while it was in use", store.changelog);
        return Err(Error::new(ErrorKind::DataLoss, problem));
    }
    // Without an offset the old one is safe: a restore would only repeat writes that the store already has.
    Ok(delivered.next_offset.map_or(before, |offset| Position {
        offset,
        epoch: delivered.leader_epoch,
        time_ms,
        ..before
    }))
}

pub(super) fn byte_stores(tasks: &Tasks) -> impl Iterator<Item = impl DerefMut<Target = Store>> {
    tasks.values().flat_map(Task::stores).map(|store| std::cell::RefMut::map(store, |store| &mut store.bytes))
}
