//! The edges of what a store takes, and its account of the memory that it holds.

use std::ops::Bound::{Excluded, Included, Unbounded};

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use vltava_state::{Bounds, Engine, Entries, Error, Position, Result, Store, Writes};

use crate::{Fixture, at};

#[test]
fn the_longest_key_is_kept_and_a_longer_one_is_refused() {
    let fixture = Fixture::new();
    let too_long = vec![7; Store::MAX_KEY_BYTES + 1];
    let longest = &too_long[1..];
    let mut store = fixture.open();
    assert!(matches!(store.put(&too_long, None), Err(Error::KeyTooLong { length: 65_535, .. })));
    store.put(longest, Some(b"kept")).unwrap();
    store.commit(at(1));
    store.checkpoint().unwrap();
    drop(store);

    let store = fixture.open();
    assert_eq!(store.get(longest).unwrap().unwrap(), "kept");
    assert_eq!(store.get(&too_long).unwrap(), None);
    assert_eq!(store.range((Unbounded, Excluded(&too_long))).count(), 1);
    assert_eq!(store.range((Included(&too_long), Unbounded)).count(), 0);
}

#[test]
fn a_value_beyond_the_limit_is_refused() {
    let untouched_pages = vec![0; Store::MAX_VALUE_BYTES + 1];
    assert!(matches!(Store::in_memory().put(b"key", Some(&untouched_pages)), Err(Error::ValueTooLong { .. })));
}

#[test]
fn memory_follows_what_is_live_and_eviction_frees_it() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    for offset in 0..100 {
        (0..100_u8).for_each(|key| store.put(&[key], Some(&[0; 1_000])).unwrap());
        assert!((100_000..101_000).contains(&store.uncommitted_bytes()));
        store.commit(at(offset));
        assert!(store.uncommitted_bytes() == 0 && (100_000..210_000).contains(&store.memory_bytes()));
    }
    assert!(store.evict().unwrap() && !store.evict().unwrap());
    assert!(store.memory_bytes() < 1_000);
    assert_eq!(store.get(&[99]).unwrap().unwrap().len(), 1_000);
}

/// Counts the look-ups that reach the engine.
#[derive(Clone, Default)]
struct Counted {
    entries: BTreeMap<Bytes, Bytes>,
    position: Option<Position>,
    reads: Arc<AtomicUsize>,
}

impl Engine for Counted {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.reads.fetch_add(1, Relaxed);
        Ok(self.entries.get(key).cloned())
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        Box::new(self.entries.range::<[u8], _>(bounds).map(|(key, value)| Ok((key.clone(), value.clone()))))
    }

    fn write(&mut self, writes: Writes<'_>, position: Position) -> Result<()> {
        self.entries.extend(writes.filter_map(|(key, value)| Some((key.to_vec().into(), value?.to_vec().into()))));
        self.position = Some(position);
        Ok(())
    }

    fn forget_below(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn reads_stop_reaching_the_engine_after_a_restart_and_few_misses_do_after_an_eviction() {
    let entries = crate::saved(20_000, 1).into_iter().collect();
    let engine = Counted { entries, position: Some(at(1)), ..Counted::default() };
    let (reads, mut store) = (engine.reads.clone(), Store::new(engine));
    let reads_for = |store: &mut Store, keys: std::ops::Range<u32>| {
        keys.for_each(|key| assert_eq!(store.fetch(&key.to_be_bytes()).unwrap().is_some(), key < 20_000));
        reads.swap(0, Relaxed)
    };
    assert!(reads_for(&mut store, 19_000..40_000) < 400);
    assert_eq!(reads_for(&mut store, 0..40_000), 0);
    assert!(store.evict().unwrap());
    assert!(reads_for(&mut store, 40_000..60_000) < 400);
    assert_eq!([reads_for(&mut store, 0..100), reads_for(&mut store, 0..100)], [100, 0]);
}
