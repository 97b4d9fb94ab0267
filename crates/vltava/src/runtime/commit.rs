//! Sends a worker's results, and commits them at least once.
//!
//! A commit has an order, and each step waits for the one before to be acknowledged:
//!
//! 1. Caches are flushed, and all outputs are sent.
//! 2. Changelogs are sent, from the last store to the first. If a store's write landed and what follows from it did
//!    not, the replay could find its work already done, and never repeat the result.
//! 3. The stores commit in memory. Only now may a checkpoint contain these writes.
//! 4. The input offsets are committed.

use std::collections::BTreeMap;
use std::ops::DerefMut;
use std::rc::Rc;
use std::time::Instant;

use vltava_client::{Delivered, Generation, Producer};
use vltava_state::{Position, Store};

use super::{Site, Tasks};
use crate::store::Logged;
use crate::task::{Outbox, Task};
use crate::{Error, ErrorKind, Result};

pub(super) struct Committer {
    site: Site,
    pub(super) outbox: Rc<Outbox>,
    producer: Producer,
    /// The right to commit. There is none during a rebalance.
    pub(super) generation: Option<Generation>,
    /// When the outputs that are waiting for their batches to fill must go regardless.
    pub(super) linger_until: Option<Instant>,
}

impl Committer {
    pub(super) fn new(site: &Site) -> Self {
        let settings = &site.blueprint.settings;
        Self {
            site: site.clone(),
            outbox: Rc::new(Outbox::new(settings.batch, site.client.buffers())),
            producer: Producer::new(&site.client, settings.producer.clone()),
            generation: None,
            linger_until: None,
        }
    }

    /// Sends the batches that are full, or all of them if they have lingered enough or take too much memory.
    pub(super) async fn send_outputs(&mut self, now: Instant) -> Result<()> {
        self.place_deferred().await?;
        let settings = &self.site.blueprint.settings;
        let size = self.outbox.outputs.borrow().size();
        if size == 0 {
            return Ok(());
        }
        if now >= *self.linger_until.get_or_insert(now + settings.linger) || size > settings.budget.unsent / 2 {
            return self.send_all_outputs().await;
        }
        let full = self.outbox.outputs.borrow_mut().take_full();
        Ok(self.producer.send(full).await?)
    }

    /// Whether the writes that only a commit can release have outgrown their budget.
    pub(super) fn is_full(&self, tasks: &Tasks) -> bool {
        let in_stores: usize = tasks.values().flat_map(Task::stores).map(|store| store.bytes.uncommitted_bytes()).sum();
        in_stores + self.outbox.changelogs.borrow().size() > self.site.blueprint.settings.budget.uncommitted
    }

    /// Commits, if the worker may. If the group refuses, the right is lost, and the supervisor will hear why.
    pub(super) async fn commit(&mut self, tasks: &mut Tasks) -> Result<()> {
        let Some(generation) = self.generation.clone() else { return Ok(()) };
        tasks.values_mut().try_for_each(Task::flush)?;
        self.send_all_outputs().await?;
        self.producer.flush().await?;

        let has_changes = self.outbox.changelogs.borrow().size() > 0;
        if has_changes || tasks.values().any(Task::has_moved) {
            // Writes and commits go by name, so a broker would take them for a topic that was deleted and made again.
            self.site.client.confirm_topics(&self.site.logs).await?;
        }
        if has_changes {
            // An instance that was frozen and replaced must not write its old state over its successor's.
            let confirmed = self.site.group.confirm(&generation).await;
            if !self.accepted(confirmed)? {
                return Ok(());
            }
            self.send_changelogs(tasks).await?;
        }
        self.commit_stores(tasks)?;

        let offsets: BTreeMap<_, _> = tasks.values().flat_map(Task::to_commit).collect();
        let committed =
            if offsets.is_empty() { Ok(()) } else { self.site.group.commit(Some(&generation), &offsets).await };
        if self.accepted(committed)? {
            tasks.values_mut().try_for_each(Task::committed)?;
        }
        checkpoint_largest(byte_stores(tasks).collect(), self.site.blueprint.settings.budget.uncheckpointed)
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

    fn commit_stores(&mut self, tasks: &Tasks) -> Result<()> {
        let now_ms = self.site.client.host().unix_millis();
        for mut store in tasks.values().flat_map(Task::stores) {
            let before = store.bytes.position().ok_or_else(|| Error::internal("a running store has no position"))?;
            let delivered = self.producer.take_delivered(&store.changelog);
            let position = delivered.map_or(Ok(before), |delivered| advance(&store, before, delivered, now_ms))?;
            store.bytes.commit(position);
        }
        Ok(())
    }

    /// Writes the records whose sinks chose topics that this thread has not written to before.
    async fn place_deferred(&self) -> Result<()> {
        while let Some(topic) = self.outbox.unknown_topic() {
            let found = self.site.client.topic(&topic).await.map_err(|error| match error {
                vltava_client::Error::UnknownTopic { .. } => Error::new(
                    ErrorKind::MissingTopic,
                    format!("{error}, but a sink chose it for a record; create it, and start the application again"),
                ),
                error => error.into(),
            })?;
            self.outbox.learn_topic(topic, found.partitions)?;
        }
        Ok(())
    }

    fn accepted(&mut self, answer: vltava_client::Result<()>) -> Result<bool> {
        match answer {
            Err(error) if error.is_fenced() => {
                tracing::warn!("cannot commit: {error}");
                self.generation = None;
                Ok(false)
            }
            answer => Ok(answer.map(|()| true)?),
        }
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

/// If the stores hold more than `budget` that is not on disk, checkpoints the largest until half of it is free.
pub(super) fn checkpoint_largest(mut stores: Vec<impl DerefMut<Target = Store>>, budget: usize) -> Result<()> {
    let mut total: usize = stores.iter().map(|store| store.uncheckpointed_bytes()).sum();
    if total > budget {
        stores.sort_by_key(|store| store.uncheckpointed_bytes());
        while let Some(mut largest) = stores.pop().filter(|_| total > budget / 2) {
            total -= largest.uncheckpointed_bytes();
            largest.checkpoint()?;
        }
    }
    Ok(())
}
