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

use super::Site;
use super::worker::Tasks;
use crate::store::Logged;
use crate::task::{Input, Outbox, Task};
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

    /// The memory that results take in batches and caches.
    pub(super) fn held_bytes(&self) -> usize {
        self.outbox.outputs.borrow().size() + self.outbox.changelogs.borrow().size() + self.outbox.cached_bytes.get()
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
        if has_changes || tasks.values().flat_map(|task| &task.inputs).any(has_moved) {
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

        let inputs = tasks.values_mut().flat_map(|task| &mut task.inputs);
        let moved: Vec<_> = inputs.filter(|input| has_moved(input)).collect();
        let offsets: BTreeMap<_, _> =
            moved.iter().map(|input| (input.queue.partition().clone(), input.to_commit())).collect();
        if !offsets.is_empty() {
            let committed = self.site.group.commit(Some(&generation), &offsets).await;
            if self.accepted(committed)? {
                moved.into_iter().for_each(|input| input.committed = Some(input.position()));
            }
        }
        checkpoint_largest(byte_stores(tasks).collect(), self.site.blueprint.settings.budget.uncheckpointed)
    }

    async fn send_all_outputs(&mut self) -> Result<()> {
        self.linger_until = None;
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
        let now_ms = self.site.client.host().unix_millis();
        for mut store in tasks.values().flat_map(Task::stores) {
            if let Some(delivered) = self.producer.take_delivered(&store.changelog) {
                let position = advance(&store, delivered, now_ms)?;
                store.bytes.commit(position);
            }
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

/// Whether there is an offset to commit.
pub(super) fn has_moved(input: &Input) -> bool {
    input.committed != Some(input.position())
}

/// A store's position once its changelog has taken a delivery, unless that is no longer the log it was restored from.
fn advance(store: &Logged, delivered: Delivered, time_ms: i64) -> Result<Position> {
    let before = store.bytes.position().ok_or_else(|| Error::internal("a running store has no position"))?;
    if delivered.topic_id.0 != before.log_id || delivered.next_offset.is_some_and(|offset| offset <= before.offset) {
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
