//! The edges of what a store takes, and its account of the memory that it holds.

use std::ops::Bound::{Excluded, Included, Unbounded};

use vltava_state::{Error, Store};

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
fn memory_is_counted_once_per_key_and_follows_the_writes_down() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    store.put(b"key", None).unwrap();
    let overhead = store.uncommitted_bytes();
    assert!((48..200).contains(&overhead), "{overhead}");

    for offset in 0..3 {
        store.put(b"key", Some(&[0; 5_000])).unwrap();
        store.put(b"key", Some(&[0; 1_000])).unwrap();
        let held = store.uncommitted_bytes();
        assert!((1_000..1_100).contains(&(held - overhead)), "{held}");
        store.commit(at(offset));
        assert_eq!((store.uncommitted_bytes(), store.uncheckpointed_bytes()), (0, held));
    }
}
