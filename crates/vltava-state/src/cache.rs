//! The table behind a write-back cache.
//!
//! It holds only rows that have changed, and is emptied all at once. So it needs no eviction list, its keys can share
//! one buffer, and an entry is known by an index that stays valid until the cache is drained.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut, Range};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Changed rows by their encoded keys, drained in the order in which they last changed.
#[derive(Debug)]
pub struct Cache<T> {
    table: HashTable<usize>,
    hasher: RandomState,
    keys: Vec<u8>,
    entries: Vec<Entry<T>>,
    clock: u64,
}

#[derive(Debug)]
struct Entry<T> {
    key: Range<usize>,
    changed_at: u64,
    row: T,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            table: HashTable::new(),
            hasher: RandomState::default(),
            keys: Vec::new(),
            entries: Vec::new(),
            clock: 0,
        }
    }
}

impl<T> Cache<T> {
    /// The memory that an entry takes beside its key and whatever its row points to.
    pub const ENTRY_BYTES: usize = size_of::<Entry<T>>() + 2 * size_of::<usize>();

    /// The index of `key`'s entry.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<usize> {
        self.table.find(self.hasher.hash_one(key), |&index| self.key(index) == key).copied()
    }

    /// Adds an entry for a key that has none, and gives its index.
    pub fn insert(&mut self, key: &[u8], row: T) -> usize {
        let Self { table, hasher, keys, entries, clock } = self;
        let index = entries.len();
        entries.push(Entry { key: keys.len()..keys.len() + key.len(), changed_at: *clock, row });
        keys.extend_from_slice(key);
        table.insert_unique(hasher.hash_one(key), index, |&index| hasher.hash_one(&keys[entries[index].key.clone()]));
        index
    }

    /// An entry's key.
    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        &self.keys[self.entries[index].key.clone()]
    }

    /// An entry's key and row, without counting as a change.
    pub fn entry(&mut self, index: usize) -> (&[u8], &mut T) {
        let entry = &mut self.entries[index];
        (&self.keys[entry.key.clone()], &mut entry.row)
    }

    /// An entry's row, which from now on counts as the one changed last.
    #[inline]
    pub fn change(&mut self, index: usize) -> &mut T {
        self.clock += 1;
        let entry = &mut self.entries[index];
        entry.changed_at = self.clock;
        &mut entry.row
    }

    /// Empties the cache through `take`. After an error the remaining rows are dropped.
    pub fn drain<E>(&mut self, mut take: impl FnMut(&[u8], T) -> Result<(), E>) -> Result<(), E> {
        // Room for about as many entries as this time is kept, so one burst does not hold memory for ever.
        let (entry_room, key_room) = (2 * self.entries.len(), 2 * self.keys.len());
        self.table.clear();
        self.table.shrink_to(entry_room, |_| 0);
        self.entries.sort_unstable_by_key(|entry| entry.changed_at);
        let outcome = self.entries.drain(..).try_for_each(|entry| take(&self.keys[entry.key], entry.row));
        self.keys.clear();
        self.keys.shrink_to(key_room.max(256));
        self.entries.shrink_to(entry_room.max(8));
        outcome
    }

    /// Whether no row has changed since it was last drained.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl<T> Index<usize> for Cache<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.entries[index].row
    }
}

impl<T> IndexMut<usize> for Cache<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.entries[index].row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_drained_once_in_the_order_of_their_last_change() {
        let (mut rng, mut cache) = (fastrand::Rng::with_seed(1), Cache::default());
        for _ in 0..20 {
            let mut model: Vec<(Vec<u8>, u32)> = Vec::new();
            for _ in 0..rng.usize(..600) {
                let key = vec![rng.u8(..40); rng.usize(..4)];
                let index = cache.find(&key).unwrap_or_else(|| cache.insert(&key, 0));
                *cache.change(index) += 1;
                let earlier = model.iter().position(|(found, _)| *found == key).map_or(0, |at| model.remove(at).1);
                model.push((key, earlier + 1));
            }
            let mut drained = Vec::new();
            let collect = |key: &[u8], row| -> Result<(), ()> {
                drained.push((key.to_vec(), row));
                Ok(())
            };
            cache.drain(collect).unwrap();
            assert_eq!(drained, model);
        }
    }
}
