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

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;

use self::merging::Merger;
use self::range::Range;
pub(crate) use self::run::Caches;
use self::tree::Tree;
use crate::dir::Lease;
use crate::{Bounds, Engine, Entries, Position, Result, Writes};

pub(crate) struct Disk {
    tree: Arc<Tree>,
    position: Option<Position>,
    merger: Merger,
    /// Whether anything has been read since the last write.
    is_read: AtomicBool,
    /// Last, so that all merging has ended before anyone else can open the files.
    _lease: Lease,
}

impl Disk {
    pub(crate) fn open(lease: Lease, caches: &Arc<Caches>) -> Result<Self> {
        let tree = Arc::new(Tree::open(lease.path(), caches)?);
        let (position, merger) = (tree.position(), Merger::new(&tree));
        Ok(Self { tree, position, merger, is_read: AtomicBool::new(false), _lease: lease })
    }
}

impl Engine for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.is_read.store(true, Relaxed);
        let hash = entry::hash(key);
        let newest = self.tree.runs().iter().rev().find_map(|run| run.get(key, hash).transpose());
        Ok(newest.transpose()?.flatten())
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        self.is_read.store(true, Relaxed);
        Box::new(Range::new(self.tree.runs(), bounds))
    }

    fn write(&mut self, mut writes: Writes<'_>, position: Position) -> Result<()> {
        self.merger.catch_up()?;
        let run = self.tree.write_run(|writer| writes.try_for_each(|(key, value)| writer.push(key, value)))?;
        self.tree.add(run, position)?;
        self.position = Some(position);
        self.merger.start(std::mem::take(self.is_read.get_mut()));
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.tree.forget_below(floor)
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> Result<()> {
        self.merger.stop();
        let cleared = self.tree.clear();
        self.position = self.tree.position();
        cleared
    }
}
