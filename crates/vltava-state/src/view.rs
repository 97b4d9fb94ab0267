//! A store's committed entries, for other threads to read.
//!
//! The store's own memory is laid out for one thread, and has uncommitted writes in it. So each commit copies its writes
//! here, where they lie over the engine until the next checkpoint. A record costs the store no lock, and a reader never
//! waits for the store's owner to finish one.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::Unbounded;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use bytes::Bytes;
use byteview::ByteView;

use crate::shape::normalize;
use crate::shard::Change;
use crate::{Bounds, Engine, EngineReader, Result, Scan, Store};

/// An entry's share of a B-tree whose nodes may be half full, and what its allocations waste.
const ENTRY_OVERHEAD: usize = 4 * size_of::<ByteView>();

/// What a [`Store`] has committed, for any thread. It closes when the store is dropped or cleared. Clones are cheap.
#[derive(Clone)]
pub struct View(Arc<RwLock<Option<Committed>>>);

impl View {
    /// Shows `read` the entries as of one commit, unless the view has closed. The next commit waits for it.
    pub fn read<T>(&self, read: impl FnOnce(&Committed) -> T) -> Option<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).as_ref().map(read)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Option<Committed>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A store's entries as of one commit.
pub struct Committed {
    /// What has changed since the checkpoint, or without one to read, everything.
    newer: BTreeMap<ByteView, Option<ByteView>>,
    checkpoint: Option<Box<dyn EngineReader>>,
}

impl Committed {
    /// The value of `key`.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match (self.newer.get(key), &self.checkpoint) {
            (Some(value), _) => Ok(value.as_deref().map(Bytes::copy_from_slice)),
            (None, Some(checkpoint)) if key.len() <= Store::MAX_KEY_BYTES => checkpoint.get(key),
            (None, _) => Ok(None),
        }
    }

    /// As [`Store::range`].
    pub fn range(&self, bounds: Bounds<'_>) -> Scan<'_> {
        let Some(bounds) = normalize(bounds) else { return Scan::empty() };
        let newer = self.newer.range::<[u8], _>(bounds).map(|(key, value)| (&**key, value.as_deref()));
        Scan::new(Box::new(newer), self.checkpoint.as_ref().map_or(Box::new(iter::empty()), |it| it.range(bounds)))
    }
}

/// The store's end of its view.
pub(crate) struct Publisher {
    pub(crate) view: View,
    pub(crate) bytes: usize,
    /// Whether it has a copy of everything, for want of a checkpoint to read.
    is_whole: bool,
}

impl Publisher {
    /// It starts with the last checkpoint.
    pub(crate) fn new(engine: Option<&dyn Engine>) -> Result<Self> {
        let mut committed = Committed { newer: BTreeMap::new(), checkpoint: engine.and_then(Engine::reader) };
        if let Some(engine) = engine.filter(|engine| committed.checkpoint.is_none() && engine.position().is_some()) {
            let copy = |(key, value): (Bytes, Bytes)| (key[..].into(), Some(value[..].into()));
            committed.newer =
                engine.range((Unbounded, Unbounded)).map(|entry| entry.map(copy)).collect::<Result<_>>()?;
        }
        let (bytes, is_whole) = (size_of_all(&committed.newer), committed.checkpoint.is_none());
        Ok(Self { view: View(Arc::new(RwLock::new(Some(committed)))), bytes, is_whole })
    }

    pub(crate) fn publish<'a>(&mut self, changes: impl Iterator<Item = Change<'a>>) {
        let mut changes = changes.peekable();
        let mut guard = changes.peek().map(|_| self.view.write());
        let Some(Committed { newer, checkpoint }) = guard.as_deref_mut().and_then(Option::as_mut) else { return };
        for (key, value) in changes {
            let old = if value.is_none() && checkpoint.is_none() {
                newer.remove(key)
            } else {
                self.bytes += size(key, value);
                newer.insert(key.into(), value.map(ByteView::from))
            };
            self.bytes -= old.map_or(0, |old| size(key, old.as_deref()));
        }
    }

    /// The memory that the next checkpoint will free.
    pub(crate) fn unsaved_bytes(&self) -> usize {
        if self.is_whole { 0 } else { self.bytes }
    }

    /// Notes that the engine has all that is committed.
    pub(crate) fn note_saved(&mut self) {
        if self.unsaved_bytes() > 0 {
            self.bytes = 0;
            // They are freed once the lock is.
            let _saved = self.view.write().as_mut().map(|committed| std::mem::take(&mut committed.newer));
        }
    }

    pub(crate) fn forget_below(&mut self, floor: &[u8]) {
        let forgotten =
            self.view.write().as_mut().filter(|it| it.checkpoint.is_none()).map(|Committed { newer, .. }| {
                let kept = newer.split_off(floor);
                std::mem::replace(newer, kept)
            });
        self.bytes -= forgotten.as_ref().map_or(0, size_of_all);
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let _closed = self.view.write().take();
    }
}

fn size(key: &[u8], value: Option<&[u8]>) -> usize {
    key.len() + value.map_or(0, <[u8]>::len) + ENTRY_OVERHEAD
}

fn size_of_all(entries: &BTreeMap<ByteView, Option<ByteView>>) -> usize {
    entries.iter().map(|(key, value)| size(key, value.as_deref())).sum()
}
