//! The engine of persistent stores: a few sorted files that never change, and a manifest that lists them.
//!
//! It needs no journal and no table in memory, since its store has both. A checkpoint writes one [run](run) and then
//! replaces the [manifest], so the data and the position take effect together. Runs are [merged](merging) to keep them
//! few. A store has no files until its first checkpoint.

mod block;
mod cursor;
mod entry;
mod manifest;
mod merging;
mod range;
mod run;
mod tree;
mod writer;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use self::merging::Merger;
use self::range::Range;
pub(crate) use self::run::Caches;
use self::tree::{Runs, Tree};
use crate::dir::Lease;
use crate::{Bounds, Engine, EngineReader, Entries, Position, Result, Writes};

/// How often reads see whether a merge is due, since a table that is only read has no write to do that.
const READS_PER_LOOK: u64 = 4096;

pub(crate) struct Disk {
    tree: Arc<Tree>,
    position: Option<Position>,
    merger: Mutex<Merger>,
    /// Since the last write.
    reads: AtomicU64,
    /// Last, so that all merging has ended before anyone else can open the files.
    _lease: Lease,
}

impl Disk {
    pub(crate) fn open(lease: Lease, caches: &Arc<Caches>) -> Result<Self> {
        let tree = Arc::new(Tree::open(lease.path(), caches)?);
        let (position, merger) = (tree.position(), Mutex::new(Merger::new(&tree)));
        Ok(Self { tree, position, merger, reads: AtomicU64::new(0), _lease: lease })
    }

    fn runs_to_read(&self) -> Runs {
        if (self.reads.fetch_add(1, Relaxed) + 1).is_multiple_of(READS_PER_LOOK) {
            self.merger().after_reads();
        }
        self.tree.runs()
    }

    fn merger(&self) -> MutexGuard<'_, Merger> {
        self.merger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Engine for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        newest(&self.runs_to_read(), key)
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        Box::new(Range::new(self.runs_to_read(), bounds))
    }

    fn write(&mut self, mut writes: Writes<'_>, position: Position) -> Result<()> {
        self.merger().catch_up()?;
        let run = self.tree.write_run(|writer| writes.try_for_each(|(key, value)| writer.push(key, value)))?;
        self.tree.add(run, position)?;
        self.position = Some(position);
        self.merger().after_write(self.reads.swap(0, Relaxed) > 0);
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.tree.forget_below(floor)
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> Result<()> {
        self.merger().stop();
        let cleared = self.tree.clear();
        self.position = self.tree.position();
        cleared
    }

    fn reader(&self) -> Option<Box<dyn EngineReader>> {
        Some(Box::new(self.tree.clone()))
    }

    fn disk_bytes(&self) -> u64 {
        self.tree.runs().iter().map(|run| run.size()).sum()
    }
}

impl EngineReader for Arc<Tree> {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        newest(&self.runs(), key)
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        Box::new(Range::new(self.runs(), bounds))
    }
}

fn newest(runs: &Runs, key: &[u8]) -> Result<Option<Bytes>> {
    let hash = entry::hash(key);
    Ok(runs.iter().rev().find_map(|run| run.get(key, hash).transpose()).transpose()?.flatten())
}
