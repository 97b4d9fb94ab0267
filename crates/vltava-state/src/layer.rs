//! A layer of writes that have not reached the engine: sorted, weighed, and keeping deletes so that they hide what
//! lies below.
//!
//! Short keys and values sit inside the B-tree's nodes, so writing one allocates nothing of its own.

use std::collections::btree_map::{self, BTreeMap, Entry};

use byteview::ByteView;

use crate::{Bounds, Writes};

/// A key's new value, or `None` for its deletion.
type Change = Option<ByteView>;

/// A layer's changes within some bounds.
pub(crate) type Changes<'a> = btree_map::Range<'a, ByteView, Change>;

/// An entry's share of the B-tree, whose nodes may be only half full.
const SLOT_BYTES: usize = 2 * size_of::<(ByteView, Change)>();
/// The longest `ByteView` that needs no allocation.
const INLINE_BYTES: usize = size_of::<ByteView>() - size_of::<u32>();
/// A longer one's reference count, with the allocator's header and rounding.
const ALLOCATION_BYTES: usize = 24;

#[derive(Default)]
pub(crate) struct Layer {
    changes: BTreeMap<ByteView, Change>,
    bytes: usize,
}

impl Layer {
    /// `None` if this layer leaves `key` alone, and `Some(None)` if it deletes it.
    pub(crate) fn get(&self, key: &[u8]) -> Option<Option<&[u8]>> {
        self.changes.get(key).map(Option::as_deref)
    }

    /// The caller rules out inverted bounds, on which a B-tree panics.
    pub(crate) fn range(&self, bounds: Bounds<'_>) -> Changes<'_> {
        self.changes.range::<[u8], _>(bounds)
    }

    pub(crate) fn writes(&self) -> Writes<'_> {
        Box::new(self.changes.iter().map(|(key, change)| (&**key, change.as_deref())))
    }

    pub(crate) fn insert(&mut self, key: ByteView, change: Change) {
        self.bytes += change.as_ref().map_or(0, heap_bytes);
        match self.changes.entry(key) {
            Entry::Occupied(mut slot) => self.bytes -= slot.insert(change).as_ref().map_or(0, heap_bytes),
            Entry::Vacant(slot) => {
                self.bytes += SLOT_BYTES + heap_bytes(slot.key());
                slot.insert(change);
            }
        }
    }

    /// Takes over the changes of `newer`, which win over this layer's.
    pub(crate) fn absorb(&mut self, newer: Self) {
        if self.is_empty() {
            *self = newer;
        } else {
            newer.changes.into_iter().for_each(|(key, change)| self.insert(key, change));
        }
    }

    pub(crate) fn forget_below(&mut self, floor: &[u8]) {
        let kept = self.changes.split_off(floor);
        for (key, change) in std::mem::replace(&mut self.changes, kept) {
            self.bytes -= SLOT_BYTES + heap_bytes(&key) + change.as_ref().map_or(0, heap_bytes);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// An estimate of the memory held.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

fn heap_bytes(bytes: &ByteView) -> usize {
    if bytes.len() > INLINE_BYTES { bytes.len() + ALLOCATION_BYTES } else { 0 }
}
