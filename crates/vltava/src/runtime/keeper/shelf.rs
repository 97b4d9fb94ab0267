//! State on disk that no task here is using. It waits for `state.cleanup.delay.ms`, in case its task comes back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use vltava_state::StateDir;

use super::follower::Follower;
use crate::Result;
use crate::runtime::Site;
use crate::runtime::assignor::Holding;
use crate::store::Backing;
use crate::task::{Stores, TaskId};

pub(super) struct Shelf {
    site: Site,
    state_dir: Arc<StateDir>,
    clear_at: BTreeMap<TaskId, Instant>,
}

impl Shelf {
    pub(super) fn new(site: &Site, state_dir: Arc<StateDir>) -> Self {
        Self { site: site.clone(), state_dir, clear_at: BTreeMap::new() }
    }

    /// The tasks that an earlier run has left files for.
    pub(super) fn found(&self) -> Vec<TaskId> {
        let blueprint = &self.site.blueprint;
        let has_files = |&task: &TaskId| {
            blueprint.stores(task).any(|(_, store)| self.state_dir.has_store(&store.name, task.partition))
        };
        blueprint.tasks().filter(has_files).collect()
    }

    /// All of a task's stores, of which some may be open already.
    pub(super) fn take(&mut self, task: TaskId, mut open: Stores) -> Result<Vec<Follower>> {
        self.clear_at.remove(&task);
        let stores = self.site.blueprint.stores(task).map(|(changelog, definition)| {
            let store = open.remove(&definition.name);
            let store = store.map_or_else(|| definition.open(Some(&self.state_dir), task.partition), Ok)?;
            Follower::new(&self.site, changelog, definition.clone(), store)
        });
        stores.collect()
    }

    /// Saves and closes a task's stores.
    pub(super) fn put(&mut self, task: TaskId, mut stores: Vec<Follower>) -> Result<()> {
        stores.iter_mut().try_for_each(Follower::checkpoint)?;
        let lasting = stores.iter().filter(|store| !matches!(store.definition.backing, Backing::Memory));
        let offsets = lasting.map(Follower::offset).fold(0, i64::saturating_add);
        self.site.bridge.ledger().holdings.insert(task, Holding { offsets, is_warm: false });
        self.clear_at.insert(task, self.site.client.host().now() + self.site.settings().cleanup_delay);
        Ok(())
    }

    pub(super) fn clears_at(&self) -> Option<Instant> {
        self.clear_at.values().min().copied()
    }

    pub(super) fn clear_due(&mut self) -> Result<()> {
        let now = self.site.client.host().now();
        for (task, _) in self.clear_at.extract_if(.., |_, at| *at <= now) {
            self.site.bridge.ledger().holdings.remove(&task);
            for (_, store) in self.site.blueprint.stores(task) {
                tracing::info!("removing partition {} of store `{}`, which has moved away", task.partition, store.name);
                store.open(Some(&self.state_dir), task.partition)?.clear()?;
            }
        }
        Ok(())
    }
}
