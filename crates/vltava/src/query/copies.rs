//! The partitions of queried stores that this instance has, whichever thread is writing them.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use vltava_state::{Store, View};
use vltava_wire::TopicPartition;

use crate::Result;
use crate::store::StoreDef;

#[derive(Default)]
pub(crate) struct Copies(RwLock<BTreeMap<Arc<str>, Wanted>>);

struct Wanted {
    store: Arc<StoreDef>,
    partitions: BTreeMap<i32, Copy>,
}

#[derive(Clone)]
pub(super) struct Copy {
    pub(super) view: View,
    pub(super) standing: Standing,
    /// What is older than this has expired.
    pub(super) horizon: i64,
}

#[derive(Clone)]
pub(super) enum Standing {
    /// Its task runs here, and has committed its inputs up to these offsets.
    Active(Arc<[(TopicPartition, i64)]>),
    /// It is so many offsets behind its changelog, as far as is known.
    Behind(u64),
    Unknown,
}

impl Copies {
    /// Stands for the partition of a global store.
    pub(crate) const GLOBAL: i32 = -1;

    pub(super) fn want(&self, store: &Arc<StoreDef>) {
        self.write()
            .entry(store.name.clone())
            .or_insert_with(|| Wanted { store: store.clone(), partitions: BTreeMap::new() });
    }

    pub(super) fn wanted(&self, name: &str) -> Option<Arc<StoreDef>> {
        Some(self.0.read().unwrap_or_else(PoisonError::into_inner).get(name)?.store.clone())
    }

    pub(super) fn get(&self, name: &str, partition: i32) -> Option<Copy> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(name)?.partitions.get(&partition).cloned()
    }

    /// Makes a store the one that counts, until the claim is dropped. There is none for a store that nobody queries.
    pub(crate) fn claim(
        self: &Arc<Self>,
        store: &Arc<StoreDef>,
        partition: i32,
        bytes: &mut Store,
    ) -> Result<Option<Claim>> {
        let is_wanted = self.insert(store, partition, bytes, Standing::Active(Arc::new([])))?;
        Ok(is_wanted.then(|| Claim { copies: self.clone(), store: store.clone(), partition }))
    }

    /// Says how far behind a store is that follows its changelog, and with `bytes`, that it may be read.
    pub(crate) fn offer(&self, store: &StoreDef, partition: i32, bytes: Option<&mut Store>, lag: u64) -> Result<()> {
        self.change(store, partition, |copy| copy.standing = Standing::Behind(lag));
        bytes.map_or(Ok(()), |bytes| self.insert(store, partition, bytes, Standing::Behind(lag)).map(drop))
    }

    /// Notes that a store has stopped following its changelog.
    pub(crate) fn lose_track(&self, store: &StoreDef, partition: i32) {
        self.change(store, partition, |copy| copy.standing = Standing::Unknown);
    }

    pub(crate) fn expire(&self, store: &StoreDef, partition: i32, horizon: i64) {
        self.change(store, partition, |copy| copy.horizon = horizon);
    }

    /// Notes that others may have been running this instance's tasks, for who knows how long.
    pub(crate) fn disown(&self) {
        for wanted in self.write().values_mut() {
            wanted.partitions.range_mut(0..).for_each(|(_, copy)| copy.standing = Standing::Unknown);
        }
    }

    fn insert(&self, store: &StoreDef, partition: i32, bytes: &mut Store, standing: Standing) -> Result<bool> {
        let Some(view) = self.wanted(&store.name).map(|_| bytes.view()).transpose()? else { return Ok(false) };
        let horizon = self.get(&store.name, partition).map_or(i64::MIN, |before| before.horizon);
        self.write()
            .get_mut(&store.name)
            .map(|wanted| wanted.partitions.insert(partition, Copy { view, standing, horizon }));
        Ok(true)
    }

    fn change(&self, store: &StoreDef, partition: i32, change: impl FnOnce(&mut Copy)) {
        if let Some(copy) = self.write().get_mut(&store.name).and_then(|wanted| wanted.partitions.get_mut(&partition)) {
            change(copy);
        }
    }

    fn write(&self) -> RwLockWriteGuard<'_, BTreeMap<Arc<str>, Wanted>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running task's hold on one of its stores' copies.
pub(crate) struct Claim {
    copies: Arc<Copies>,
    store: Arc<StoreDef>,
    partition: i32,
}

impl Claim {
    /// Notes a commit, once the store has made it.
    pub(crate) fn renew(&self, inputs: Arc<[(TopicPartition, i64)]>, horizon: i64) {
        self.copies.change(&self.store, self.partition, |copy| {
            copy.horizon = horizon;
            if let Standing::Active(committed) = &mut copy.standing {
                *committed = inputs;
            }
        });
    }
}

/// Until the next owner has written to the changelog, the copy is as good as a standby that has caught up.
impl Drop for Claim {
    fn drop(&mut self) {
        let has_log = self.store.logged || self.store.reuses_source;
        self.copies.change(&self.store, self.partition, |copy| {
            let is_current = has_log && matches!(copy.standing, Standing::Active(_));
            copy.standing = if is_current { Standing::Behind(0) } else { Standing::Unknown };
        });
    }
}
