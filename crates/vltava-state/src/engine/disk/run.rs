//! One sorted file: leaves, under as many levels of index as it takes to come to one block.
//!
//! An index has each lower block's last key and its [entry](super::entry). So a read for an absent key seldom reaches a
//! leaf, and a run of any size needs no memory beyond the shared cache. Leaves are not cached: the store above keeps
//! what it has read.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use foldhash::fast::RandomState;
use positioned_io::ReadAt;
use quick_cache::sync::Cache;
use quick_cache::{UnitWeighter, Weighter};

use super::block::Block;
use super::entry::{self, Handle};
use super::manifest::{self, Listing};
use crate::{Error, Result};

/// Leaves most of the usual limit of 1,024 descriptors to sockets.
const OPEN_FILES: usize = 256;

/// What the stores of one state directory share, so that memory, files and threads do not grow with their number.
pub(crate) struct Caches {
    /// By a run's id and the block's offset.
    indexes: Cache<(u64, u64), Block, BySize, RandomState>,
    files: Cache<u64, Arc<File>, UnitWeighter, RandomState>,
    next_id: AtomicU64,
    /// Each thread that is merging holds a clone.
    pub(super) merging: Arc<()>,
}

impl Caches {
    pub(crate) fn new(index_bytes: u64) -> Self {
        Self {
            indexes: Cache::with(
                index_bytes as usize / 4096,
                index_bytes,
                BySize,
                Default::default(),
                Default::default(),
            ),
            files: Cache::with(OPEN_FILES, OPEN_FILES as u64, UnitWeighter, Default::default(), Default::default()),
            next_id: AtomicU64::new(0),
            merging: Arc::default(),
        }
    }

    pub(crate) fn index_bytes(&self) -> usize {
        self.indexes.weight() as usize
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<(u64, u64), Block> for BySize {
    fn weight(&self, _: &(u64, u64), block: &Block) -> u64 {
        block.size() as u64 + 128
    }
}

pub(super) struct Run {
    pub(super) listing: Listing,
    dir: Arc<Path>,
    /// Tells it from every other run in the caches.
    id: u64,
    caches: Arc<Caches>,
    /// If no manifest lists it, the file goes with the last reader.
    pub(super) is_listed: AtomicBool,
    pub(super) is_merging: AtomicBool,
}

impl Run {
    pub(super) fn new(listing: Listing, dir: &Arc<Path>, caches: &Arc<Caches>, is_listed: bool) -> Arc<Self> {
        let (id, dir, caches) = (caches.next_id.fetch_add(1, Relaxed), dir.clone(), caches.clone());
        Arc::new(Self { listing, dir, id, caches, is_listed: is_listed.into(), is_merging: false.into() })
    }

    /// The root is written last.
    pub(super) fn size(&self) -> u64 {
        self.listing.root.end()
    }

    /// The key's value or its deletion, if this run has either.
    pub(super) fn get(&self, key: &[u8], hash: u64) -> Result<Option<Option<Bytes>>> {
        let mut handle = self.listing.root;
        for _ in 0..self.listing.height {
            let index = self.index(handle)?;
            let rank = index.rank(|last| last < key);
            if rank == index.count() {
                return Ok(None);
            }
            let (child, filter) = self.child(&index, rank)?;
            if !entry::may_have(filter, hash) {
                return Ok(None);
            }
            handle = child;
        }
        let leaf = self.read(handle)?;
        let rank = leaf.rank(|found| found < key);
        let found = (rank < leaf.count()).then(|| leaf.entry(rank)).filter(|(found, _)| *found == key);
        Ok(found.map(|(_, value)| value.map(Bytes::copy_from_slice)))
    }

    pub(super) fn lies_below(&self, floor: &[u8]) -> Result<bool> {
        let root = self.index(self.listing.root)?;
        Ok(root.entry(root.count() - 1).0 < floor)
    }

    /// The handle and the filter of an index's entry.
    #[inline]
    pub(super) fn child<'a>(&self, index: &'a Block, rank: usize) -> Result<(Handle, &'a [u8])> {
        let mut rest = index.entry(rank).1.unwrap_or_default();
        Ok((Handle::take(&mut rest).ok_or_else(|| self.damaged("an index is malformed"))?, rest))
    }

    /// Reads a block by way of the cache.
    pub(super) fn index(&self, handle: Handle) -> Result<Block> {
        let place = (self.id, handle.offset);
        match self.caches.indexes.get(&place) {
            Some(block) => Ok(block),
            None => self.read(handle).inspect(|block| self.caches.indexes.insert(place, block.clone())),
        }
    }

    pub(super) fn read(&self, handle: Handle) -> Result<Block> {
        if handle.end() > self.size() {
            return Err(self.damaged("an index points outside its file"));
        }
        let mut bytes: Arc<[u8]> = iter::repeat_n(0, handle.length as usize).collect();
        let file = self.caches.files.get_or_insert_with(&self.id, || File::open(self.path()).map(Arc::new));
        match file.and_then(|file| file.read_exact_at(handle.offset, Arc::make_mut(&mut bytes))) {
            Ok(()) if entry::hash(&bytes) as u32 != handle.checksum => Err(self.damaged("a checksum does not match")),
            Ok(()) => Block::new(bytes).ok_or_else(|| self.damaged("a block is malformed")),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                Err(self.damaged("one of its files is missing or cut short"))
            }
            Err(error) => Err(Error::io(&self.dir)(error)),
        }
    }

    fn path(&self) -> PathBuf {
        manifest::run_path(&self.dir, self.listing.number)
    }

    /// Has the store wiped at its next open.
    #[cold]
    fn damaged(&self, reason: &str) -> Error {
        manifest::condemn(&self.dir);
        Error::corrupt(&self.dir, reason)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.caches.files.remove(&self.id);
        if !*self.is_listed.get_mut() {
            // What stays is removed when the store is next opened.
            let _ = fs::remove_file(self.path());
        }
    }
}
