//! An open `lsm-tree`, set up and driven as a store needs, with its errors sorted into damage and I/O.
//!
//! Reads never overlap an ingestion and always want the latest data, so no snapshot is kept: every read is at the highest
//! sequence number, and compaction may drop whatever has been overwritten.

use std::io::ErrorKind;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use lsm_tree::compaction::Leveled;
use lsm_tree::config::{PartitioningPolicy, PinningPolicy};
use lsm_tree::{AbstractTree, AnyTree, Cache, Config, DescriptorTable, Guard, SeqNo, SequenceNumberCounter, Slice};

use super::files;
use super::floor::Floor;
use crate::{Error, Result};

/// How many checkpoints' tables gather before they are merged.
const LEVEL_0_TABLES: u8 = 8;
/// With this many, a checkpoint waits for the merging to catch up.
const MOST_LEVEL_0_TABLES: usize = 3 * LEVEL_0_TABLES as usize;
/// A smaller tree is compacted in less time than a commit takes, and so on the caller's thread.
const LARGE_TREE_BYTES: u64 = 8 << 20;
/// Leaves most of the usual limit of 1,024 descriptors to sockets.
const OPEN_TABLES: usize = 256;

/// What the trees of one state directory share, so that their memory and open files do not grow with their number.
#[derive(Clone)]
pub(crate) struct Caches {
    blocks: Arc<Cache>,
    descriptors: Arc<DescriptorTable>,
}

impl Caches {
    pub(crate) fn new(block_bytes: u64) -> Self {
        Self {
            blocks: Arc::new(Cache::with_capacity_bytes(block_bytes)),
            descriptors: Arc::new(DescriptorTable::new(OPEN_TABLES)),
        }
    }
}

pub(super) struct Tree {
    inner: AnyTree,
    floor: Arc<Floor>,
    descriptors: Arc<DescriptorTable>,
    compaction: Option<JoinHandle<lsm_tree::Result<()>>>,
}

impl Tree {
    /// Opens the tree at `path`, or creates one.
    pub(super) fn open(path: &Path, caches: &Caches) -> Result<Self> {
        let (next_seqno, floor) = (SequenceNumberCounter::default(), Arc::new(Floor::default()));
        // Filters and indexes are cut into blocks that come and go through the cache. Only their roots stay in memory.
        let inner = Config::new(path, next_seqno.clone(), SequenceNumberCounter::default())
            .use_cache(Arc::clone(&caches.blocks))
            .use_descriptor_table(Some(Arc::clone(&caches.descriptors)))
            .filter_block_partitioning_policy(PartitioningPolicy::all(true))
            .index_block_partitioning_policy(PartitioningPolicy::all(true))
            .filter_block_pinning_policy(PinningPolicy::all(false))
            .index_block_pinning_policy(PinningPolicy::all(false))
            .with_compaction_filter_factory(Some(floor.clone()))
            .open()
            .map_err(|error| classify(path, error))?;
        // The tree does not restore its counter, and a scan would prefer old entries to new ones with lower numbers.
        next_seqno.set(inner.get_highest_persisted_seqno().map_or(0, |highest| highest + 1));
        Ok(Self { inner, floor, descriptors: Arc::clone(&caches.descriptors), compaction: None })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inner.table_count() == 0
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        self.check(self.inner.get(key, SeqNo::MAX))
    }

    pub(super) fn range(
        &self,
        bounds: (Bound<Slice>, Bound<Slice>),
    ) -> impl DoubleEndedIterator<Item = Result<(Slice, Slice)>> {
        self.inner.range(bounds, SeqNo::MAX, None).map(|entry| self.check(entry.into_inner()))
    }

    /// Applies `batch`, whose keys strictly ascend, in one atomic step.
    pub(super) fn ingest(&self, batch: impl Iterator<Item = (Slice, Option<Slice>)>) -> Result<()> {
        let mut ingestion = self.check(self.inner.ingestion())?;
        for (key, value) in batch {
            self.check(match value {
                Some(value) => ingestion.write(key, value),
                None => ingestion.write_tombstone(key),
            })?;
        }
        self.check(ingestion.finish())
    }

    /// Deletes the tables whose keys are all below `floor`, and has compaction drop such keys from the others.
    pub(super) fn forget_below(&self, floor: &[u8]) -> Result<()> {
        self.floor.raise(floor);
        // It would wait for the compaction. The tables go when the floor next rises.
        if self.is_compacting() { Ok(()) } else { self.check(self.inner.drop_range(..floor)) }
    }

    /// Fails if compaction cannot keep the tables from piling up.
    pub(super) fn prepare_to_ingest(&mut self) -> Result<()> {
        if self.is_compacting() && self.inner.l0_run_count() < MOST_LEVEL_0_TABLES {
            return Ok(());
        }
        match self.compaction.take().map(JoinHandle::join) {
            Some(Ok(Ok(()))) => Ok(()),
            None if self.inner.disk_space() >= LARGE_TREE_BYTES => Ok(()),
            _ => self.check(compact(&self.inner)),
        }
    }

    /// Compacts a small tree, or sets a thread to compacting a large one. That takes seconds, which no task should wait.
    pub(super) fn compact(&mut self) -> Result<()> {
        if self.compaction.is_none() && self.inner.disk_space() >= LARGE_TREE_BYTES {
            let tree = self.inner.clone();
            self.compaction = thread::Builder::new().name("vltava-compact".into()).spawn(move || compact(&tree)).ok();
        }
        if self.compaction.is_some() { Ok(()) } else { self.check(compact(&self.inner)) }
    }

    /// Waits until nothing is being written. A failure will show again at the next compaction.
    pub(super) fn settle(&mut self) {
        self.compaction.take().map(JoinHandle::join);
    }

    fn is_compacting(&self) -> bool {
        self.compaction.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Translates a failure and, if it shows damage, has the store wiped at its next open.
    fn check<T>(&self, outcome: lsm_tree::Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            let path = &self.inner.tree_config().path;
            let error = classify(path, error);
            if matches!(error, Error::Corrupt { .. }) {
                files::mark_damaged(path);
            }
            error
        })
    }
}

impl Drop for Tree {
    /// Closes the tree's files. Left in the shared table, they would hold their disk space even once deleted.
    fn drop(&mut self) {
        self.settle();
        for table in self.inner.current_version().iter_tables() {
            self.descriptors.remove_for_table(&(self.inner.id(), table.id()).into());
        }
    }
}

/// Compacts until every level is within its size, deleting the tables and manifests that this replaces.
fn compact(tree: &AnyTree) -> lsm_tree::Result<()> {
    let strategy = Arc::new(Leveled::default().with_l0_threshold(LEVEL_0_TABLES));
    loop {
        let before = tree.current_version().id();
        tree.compact(strategy.clone(), SeqNo::MAX)?;
        if tree.current_version().id() == before {
            return Ok(());
        }
    }
}

/// Tells damage, which a wipe cures, from trouble with the disk, which it does not.
fn classify(path: &Path, error: lsm_tree::Error) -> Error {
    match error {
        lsm_tree::Error::Io(source) => match source.kind() {
            // A file is missing or cut short, or an offset read from it points outside it.
            ErrorKind::NotFound | ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                Error::corrupt(path, source.to_string())
            }
            _ => Error::io(path)(source),
        },
        lsm_tree::Error::ChecksumMismatch { .. } => Error::corrupt(path, "a checksum does not match"),
        other => Error::corrupt(path, format!("its files do not parse ({other:?})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trouble_with_the_disk_is_not_damage() {
        for kind in [ErrorKind::StorageFull, ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem] {
            let error = classify(Path::new("store"), lsm_tree::Error::Io(kind.into()));
            assert!(matches!(&error, Error::Io { source, .. } if source.kind() == kind), "{error}");
        }
    }
}
