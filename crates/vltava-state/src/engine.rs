//! The bottom of a store: an ordered map that changes only by whole checkpoints.
//!
//! Buffering, rollback and the checking of arguments happen above it, once, so an engine has little to do.

pub(crate) mod disk;

use std::ops::Bound;

use bytes::Bytes;

use crate::{Position, Result};

/// The lower and upper ends of a range of keys.
pub type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// Keys with their values, in ascending order of key.
pub type Entries<'a> = Box<dyn DoubleEndedIterator<Item = Result<(Bytes, Bytes)>> + 'a>;

/// Changes in strictly ascending order of key. A value of `None` deletes.
pub type Writes<'a> = Box<dyn Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + 'a>;

/// Where a [`Store`](crate::Store) keeps its checkpoints. Plug one in with [`Store::new`](crate::Store::new).
///
/// Keys are ordered bytewise. They may be empty, and are never longer than
/// [`Store::MAX_KEY_BYTES`](crate::Store::MAX_KEY_BYTES).
pub trait Engine: Send + Sync + 'static {
    /// The value of `key`.
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// The entries within `bounds`. The lower bound is never above the upper, and equal bounds are both inclusive.
    fn range(&self, bounds: Bounds<'_>) -> Entries<'_>;

    /// Applies `writes` and records `position`. Whatever fails or crashes, either all of it takes effect or none.
    fn write(&mut self, writes: Writes<'_>, position: Position) -> Result<()>;

    /// Frees the space of the keys below `floor`, now or later. They are not read again. This is how windows expire.
    fn forget_below(&mut self, floor: &[u8]) -> Result<()>;

    /// The position of the last write. An engine without one is taken to be empty, and is not read.
    fn position(&self) -> Option<Position>;

    /// Removes the data and the position. Whatever fails or crashes, either both go or neither.
    fn clear(&mut self) -> Result<()>;

    /// A way for other threads to read it. Without one, a store that is queried keeps a copy of all its data in memory.
    fn reader(&self) -> Option<Box<dyn EngineReader>> {
        None
    }

    /// The space that it takes, for the metrics.
    fn disk_bytes(&self) -> u64 {
        0
    }
}

/// Reads an [`Engine`]'s latest checkpoint, even while the next is being written, of which it may see any part.
pub trait EngineReader: Send + Sync + 'static {
    /// As [`Engine::get`].
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// As [`Engine::range`].
    fn range(&self, bounds: Bounds<'_>) -> Entries<'_>;
}
