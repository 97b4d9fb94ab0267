//! The engine of persistent stores, on `lsm-tree`, with neither its memtable nor a journal.
//!
//! A checkpoint is one sorted ingestion that ends with the position, so the two reach the disk in the same atomic
//! change of the tree's manifest. Compaction follows, on a thread of its own if the tree is large. A store has no files until its first
//! checkpoint.

mod files;
mod floor;
mod tree;

use std::iter;
use std::ops::Bound::{Excluded, Unbounded};
use std::path::Path;

use bytes::Bytes;
use lsm_tree::Slice;

pub(crate) use self::tree::Caches;
use self::tree::Tree;
use crate::dir::Lease;
use crate::{Bounds, Engine, Entries, Error, Position, Result, Store, Writes};

/// Goes before every key of the user's, which also keeps the empty key from the tree, where it is illegal.
const DATA_PREFIX: &[u8] = &[0];
/// Sorts after the data, so that a checkpoint of ever-rising keys overlaps only the last of the older tables.
const POSITION_KEY: &[u8] = &[1];

const _: () = assert!(DATA_PREFIX.len() + Store::MAX_KEY_BYTES <= u16::MAX as usize);

pub(crate) struct Lsm {
    tree: Option<Tree>,
    position: Option<Position>,
    caches: Caches,
    /// Last, so that the tree is closed before anyone else can open it.
    lease: Lease,
}

impl Lsm {
    pub(crate) fn open(lease: Lease, caches: Caches) -> Result<Self> {
        let mut engine = Self { tree: None, position: None, caches, lease };
        match engine.load() {
            Err(damage @ Error::Corrupt { .. }) => {
                tracing::warn!("wiping a store, to be rebuilt: {damage}");
                engine.clear()?;
            }
            loaded => loaded?,
        }
        Ok(engine)
    }

    fn path(&self) -> &Path {
        self.lease.path()
    }

    /// Starts from what is on disk, deleting any files that an interrupted write left there.
    fn load(&mut self) -> Result<()> {
        let path = self.path();
        if !path.try_exists().map_err(Error::io(path))? {
            return Ok(());
        }
        files::verify(path)?;
        let tree = Tree::open(path, &self.caches)?;
        let position = tree.get(POSITION_KEY)?.and_then(|bytes| Position::decode(&bytes));
        if position.is_none() && !tree.is_empty() {
            return Err(Error::corrupt(path, "it has data but no position"));
        }
        (self.tree, self.position) = (Some(tree), position);
        Ok(())
    }

    fn create(&self) -> Result<Tree> {
        files::remove(self.path())?;
        Tree::open(self.path(), &self.caches)
    }

    /// Gives back the space of a failed write, which matters most when the disk is full.
    fn tidy_up(&mut self) {
        self.tree.iter_mut().for_each(Tree::settle);
        if let Err(error) = self.load() {
            tracing::debug!("a failed write's files stay until the store is next opened: {error}");
        }
    }
}

impl Engine for Lsm {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let Some(tree) = &self.tree else { return Ok(None) };
        // A copy, since the tree's slice would keep a whole block alive outside the cache's budget.
        Ok(tree.get(&data_key(key))?.map(|value| Bytes::copy_from_slice(&value)))
    }

    fn range(&self, (lower, upper): Bounds<'_>) -> Entries<'_> {
        let Some(tree) = &self.tree else { return Box::new(iter::empty()) };
        let upper = match upper {
            Unbounded => Excluded(POSITION_KEY.into()),
            bounded => bounded.map(data_key),
        };
        Box::new(tree.range((lower.map(data_key), upper)).map(|entry| {
            let (key, value) = entry?;
            let key = key.strip_prefix(DATA_PREFIX).unwrap_or(&key);
            Ok((Bytes::copy_from_slice(key), Bytes::copy_from_slice(&value)))
        }))
    }

    fn write(&mut self, writes: Writes<'_>, position: Position) -> Result<()> {
        let tree = match self.tree {
            Some(ref mut tree) => tree,
            None => self.tree.insert(self.create()?),
        };
        let data = writes.map(|(key, value)| (data_key(key), value.map(Slice::from)));
        let batch = data.chain([(POSITION_KEY.into(), Some(position.encode().into()))]);

        // A compaction that fails after the ingestion cannot fail this checkpoint, which is already on disk. It is
        // tried again before the next one, and fails that, so tables never pile up.
        if let Err(error) = tree.prepare_to_ingest().and_then(|()| tree.ingest(batch)) {
            self.tidy_up();
            return Err(error);
        }
        self.position = Some(position);
        if let Err(error) = tree.compact() {
            tracing::warn!("compaction is put off to the next checkpoint: {error}");
            self.tidy_up();
        }
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.tree.as_ref().map_or(Ok(()), |tree| tree.forget_below(&data_key(floor)))
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> Result<()> {
        self.tree.iter_mut().for_each(Tree::settle);
        files::invalidate(self.path())?;
        (self.tree, self.position) = (None, None);
        files::remove(self.path())
    }
}

fn data_key(key: &[u8]) -> Slice {
    byteview::ByteView::fused(DATA_PREFIX, key).into()
}
