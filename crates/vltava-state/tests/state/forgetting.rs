//! Forgetting the keys below a floor.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use vltava_state::{Shape, Store};

use crate::{Fixture, at, files};

/// Writes around a rising floor, and compares what is at or above it with a map. `reopen` follows some checkpoints.
fn keeps_what_is_above_the_floor(mut store: Store, reopen: impl Fn(Store) -> Store) {
    let (mut rng, mut model, mut floor) = (fastrand::Rng::with_seed(1), BTreeMap::new(), 0_u32);
    for step in 0..600_i64 {
        for _ in 0..4 {
            let key = (floor + rng.u32(..40)).saturating_sub(5).to_be_bytes();
            let value = (rng.u8(..4) > 0).then(|| step.to_be_bytes());
            store.put(&key, value.as_ref().map(|value| &value[..])).unwrap();
            model.insert(key, value);
        }
        match rng.u8(..12) {
            0..4 => {
                floor += rng.u32(..8);
                store.forget_below(&floor.to_be_bytes()).unwrap();
            }
            4..8 => store.commit(at(step)),
            8..10 => store.checkpoint().unwrap(),
            10 if step % 4 == 0 => {
                store.commit(at(step));
                store.checkpoint().unwrap();
                store.forget_below(&floor.to_be_bytes()).unwrap();
                store = reopen(store);
                assert_eq!(store.position(), Some(at(step)));
            }
            _ => {}
        }
        let floor = floor.to_be_bytes();
        let found = store.range((Included(&floor), Unbounded)).map(Result::unwrap);
        let expected = model.range(floor..).filter_map(|(key, value)| Some((key.to_vec(), (*value)?.to_vec())));
        assert_eq!(Vec::from_iter(found.map(|(key, value)| (key.to_vec(), value.to_vec()))), Vec::from_iter(expected));
    }
}

#[test]
fn keys_from_the_floor_on_stay_on_disk() {
    let fixture = Fixture::new();
    keeps_what_is_above_the_floor(fixture.open(), |store| {
        drop(store);
        fixture.open()
    });
}

#[test]
fn keys_from_the_floor_on_stay_in_memory() {
    keeps_what_is_above_the_floor(Store::in_memory(), |store| store);
}

/// Checkpoints 500 keys that begin with `round`, and forgets all but the last three rounds.
fn advance(store: &mut Store, round: u32) {
    for key in 0..500_u32 {
        store.put(&[round.to_be_bytes(), key.to_be_bytes()].concat(), Some(&[7; 32])).unwrap();
    }
    store.commit(at(round.into()));
    store.checkpoint().unwrap();
    store.forget_below(&round.saturating_sub(2).to_be_bytes()).unwrap();
}

#[test]
fn a_rising_floor_keeps_disk_use_bounded() {
    let fixture = Fixture::new();
    let usage = || files(&fixture.store_path()).iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
    let mut store = fixture.open();
    advance(&mut store, 0);
    let one_round = usage();
    for round in 1..80 {
        advance(&mut store, round);
        assert!(usage() <= 16 * one_round, "{} bytes in round {round}, and {one_round} in the first", usage());
    }
}

#[test]
fn a_rising_floor_frees_memory_at_once() {
    let mut store = Store::in_memory().shaped(Shape { prefix: 4, suffix: 0 });
    (0..10).for_each(|round| advance(&mut store, round));
    assert_eq!(store.range((Unbounded, Unbounded)).count(), 3 * 500);
}
