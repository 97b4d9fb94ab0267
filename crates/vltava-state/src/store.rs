//! An ordered byte store in three layers: uncommitted writes, committed writes, and the engine's checkpoint.
//!
//! A write moves down one layer at a commit and another at a checkpoint; a read looks from the top. Commits happen in
//! memory and can be frequent. Checkpoints cost disk writes, so the owner spaces them by the bytes waiting or by age.

use std::fmt;
use std::mem;
use std::ops::Bound::{Excluded, Included};

use bytes::Bytes;

use crate::committed::Committed;
use crate::engine::memory::Memory;
use crate::layer::Layer;
use crate::{Bounds, Engine, Error, Position, Result, Scan};

/// An ordered map of bytes whose writes can be committed, rolled back and checkpointed.
///
/// Reads see every write, committed or not. Dropping a store loses all that is not checkpointed.
pub struct Store {
    uncommitted: Layer,
    committed: Committed,
    checkpoint_each_commit: bool,
}

impl Store {
    /// The length of the longest key.
    pub const MAX_KEY_BYTES: usize = 65_534;

    /// The length of the longest value.
    pub const MAX_VALUE_BYTES: usize = 1 << 30;

    /// A store over `engine`, starting from the checkpoint that it holds.
    pub fn new(engine: impl Engine) -> Self {
        Self {
            uncommitted: Layer::default(),
            committed: Committed::new(Box::new(engine)),
            checkpoint_each_commit: false,
        }
    }

    /// An empty store that never touches the disk. Each commit is also its checkpoint.
    pub fn in_memory() -> Self {
        Self { checkpoint_each_commit: true, ..Self::new(Memory::default()) }
    }

    /// The value of `key`.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.uncommitted.get(key) {
            Some(change) => Ok(change.map(Bytes::copy_from_slice)),
            None if key.len() > Self::MAX_KEY_BYTES => Ok(None),
            None => self.committed.get(key),
        }
    }

    /// Sets the value of `key`, or with `None` deletes it. Fails only if the key or the value is too long.
    pub fn put(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if key.len() > Self::MAX_KEY_BYTES {
            return Err(Error::KeyTooLong { length: key.len(), limit: Self::MAX_KEY_BYTES });
        }
        if let Some(value) = value
            && value.len() > Self::MAX_VALUE_BYTES
        {
            return Err(Error::ValueTooLong { length: value.len(), limit: Self::MAX_VALUE_BYTES });
        }
        self.uncommitted.insert(key.into(), value.map(Into::into));
        Ok(())
    }

    /// The entries within `bounds`, read as the scan advances. Inverted bounds hold none.
    pub fn range(&self, bounds: Bounds<'_>) -> Scan<'_> {
        match normalize(bounds) {
            Some(bounds) => Scan::new(self.uncommitted.range(bounds), Box::new(self.committed.range(bounds))),
            None => Scan::empty(),
        }
    }

    /// Makes the writes since the last commit final, as of `position`. Does no I/O.
    pub fn commit(&mut self, position: Position) {
        self.committed.commit(mem::take(&mut self.uncommitted), position);
        if self.checkpoint_each_commit {
            let outcome = self.committed.checkpoint();
            debug_assert!(outcome.is_ok(), "the memory engine cannot fail");
        }
    }

    /// Discards the writes since the last commit.
    pub fn rollback(&mut self) {
        self.uncommitted = Layer::default();
    }

    /// Saves the committed writes and their position in one atomic step, unless nothing has changed.
    ///
    /// After a failure the store reads as before, the engine still holds a whole checkpoint, and the call can be
    /// repeated.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.committed.checkpoint()
    }

    /// Declares that no key below `floor` is wanted any more, and frees their space as far as that is cheap. Until it
    /// is freed, a read below the floor may find any of a key's past values. A rollback does not undo this.
    pub fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.uncommitted.forget_below(floor);
        self.committed.forget_below(floor)
    }

    /// Wipes the data and the position. A failure or a crash leaves either the last checkpoint or nothing.
    pub fn clear(&mut self) -> Result<()> {
        self.rollback();
        self.committed.clear()
    }

    /// The position of the last commit, or before the first, of the checkpoint that the store was opened from.
    pub fn position(&self) -> Option<Position> {
        self.committed.position()
    }

    /// An estimate of the memory held by writes since the last commit.
    pub fn uncommitted_bytes(&self) -> usize {
        self.uncommitted.bytes()
    }

    /// An estimate of the memory held by committed writes, which a checkpoint would release.
    pub fn uncheckpointed_bytes(&self) -> usize {
        self.committed.uncheckpointed_bytes()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("position", &self.position()).finish_non_exhaustive()
    }
}

/// The same range in the form that engines are promised, or `None` if its bounds leave no room for a key.
fn normalize((lower, upper): Bounds<'_>) -> Option<Bounds<'_>> {
    // No legal key sorts between an over-long bound and its longest legal prefix.
    const MAX: usize = Store::MAX_KEY_BYTES;
    let lower = match lower {
        Included(key) | Excluded(key) if key.len() > MAX => Excluded(&key[..MAX]),
        legal => legal,
    };
    let upper = match upper {
        Included(key) | Excluded(key) if key.len() > MAX => Included(&key[..MAX]),
        legal => legal,
    };
    let has_room = match (lower, upper) {
        (Included(low), Included(high)) => low <= high,
        (Included(low) | Excluded(low), Included(high) | Excluded(high)) => low < high,
        _ => true,
    };
    has_room.then_some((lower, upper))
}
