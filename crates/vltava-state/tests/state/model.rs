//! Random operations on both engines, held to a model that keeps a whole copy of the map at each stage.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use bytes::Bytes;
use fastrand::Rng;
use vltava_state::{Bounds, Position, Scan, Shape, Store, View};

use crate::{Fixture, at};

#[derive(Clone, Default)]
struct Stage {
    entries: BTreeMap<Bytes, Bytes>,
    position: Option<Position>,
}

#[derive(Default)]
struct Model {
    latest: Stage,
    committed: Stage,
    checkpointed: Stage,
}

#[test]
fn a_persistent_store_follows_the_model() {
    (0..12).for_each(|seed| run(seed, Some(Fixture::new())));
}

#[test]
fn an_in_memory_store_follows_the_model() {
    (0..12).for_each(|seed| run(seed, None));
}

fn run(seed: u64, disk: Option<Fixture>) {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let shape = [Shape::default(), Shape { prefix: 1, suffix: 8 }, Shape { prefix: 2, suffix: 0 }][seed as usize % 3];
    let open = || disk.as_ref().map_or_else(Store::in_memory, Fixture::open).shaped(shape);
    let mut store = open();
    let (mut model, mut view) = (Model::default(), None);
    for step in 0..4_000 {
        match rng.u32(0..1_000) {
            0..500 => {
                let (key, value) = (key(rng), (rng.u8(0..4) > 0).then(|| value(rng)));
                store.put(&key, value.as_deref()).unwrap();
                match value {
                    Some(value) => model.latest.entries.insert(key, value),
                    None => model.latest.entries.remove(&key),
                };
            }
            500..600 => {
                let key = key(rng);
                assert_eq!(store.get(&key).unwrap().as_ref(), model.latest.entries.get(&key), "{key:?}");
            }
            600..790 => {
                let key = key(rng);
                assert_eq!(
                    store.fetch(&key).unwrap(),
                    model.latest.entries.get(&key).map(|value| &value[..]),
                    "{key:?}"
                );
            }
            790..850 if shape.suffix > 0 => check_group(rng, &mut store, &model.latest),
            790..890 => check_range(rng, |bounds| store.range(bounds), &model.latest),
            890..899 => {
                let before = store.memory_bytes() - store.filter_bytes();
                // Only some evictions need a checkpoint, which the model would not know of.
                store.checkpoint().unwrap();
                model.checkpointed = model.committed.clone();
                assert!(!store.evict().unwrap() || store.memory_bytes() - store.filter_bytes() < before + 100);
            }
            899 => store.drop_filters(),
            900..955 => {
                store.commit(at(step));
                model.latest.position = Some(at(step));
                model.committed = model.latest.clone();
                assert_eq!(store.uncommitted_bytes(), 0);
            }
            955..965 => {
                store.rollback();
                model.latest = model.committed.clone();
                assert_eq!(store.uncommitted_bytes(), 0);
            }
            965..992 => {
                store.checkpoint().unwrap();
                model.checkpointed = model.committed.clone();
            }
            992..999 => {
                if disk.is_none() {
                    continue;
                }
                drop(store);
                assert!(view.take().is_none_or(is_closed));
                store = open();
                model.committed = model.checkpointed.clone();
                model.latest = model.checkpointed.clone();
            }
            _ => {
                store.clear().unwrap();
                assert!(view.take().is_none_or(is_closed));
                model = Model::default();
            }
        }
        assert_eq!(store.position(), model.latest.position);
        if step % 7 == 0 && (view.is_some() || rng.u8(0..8) == 0) {
            check_view(rng, view.get_or_insert_with(|| store.view().unwrap()), &model.committed);
        }
    }
}

fn is_closed(view: View) -> bool {
    view.read(|_| ()).is_none()
}

fn check_view(rng: &mut Rng, view: &View, model: &Stage) {
    let check = |committed: &vltava_state::Committed| {
        let key = key(rng);
        assert_eq!(committed.get(&key).unwrap().as_ref(), model.entries.get(&key), "{key:?}");
        check_range(rng, |bounds| committed.range(bounds), model);
    };
    view.read(check).unwrap();
}

/// Scans forwards, backwards or from both ends at once.
fn check_range<'a>(rng: &mut Rng, range: impl Fn(Bounds<'_>) -> Scan<'a>, model: &Stage) {
    let bounds = (bound(rng), bound(rng));
    let mut expected: VecDeque<_> = model.entries.clone().into_iter().filter(|(key, _)| bounds.contains(key)).collect();
    let mut scan = range((bounds.0.as_ref().map(|key| &key[..]), bounds.1.as_ref().map(|key| &key[..])));
    let forward_odds = rng.u8(0..=2);
    while !expected.is_empty() {
        if rng.u8(0..2) < forward_odds {
            assert_eq!(scan.next().transpose().unwrap(), expected.pop_front(), "{bounds:?}");
        } else {
            assert_eq!(scan.next_back().transpose().unwrap(), expected.pop_back(), "{bounds:?}");
        }
    }
    assert!(scan.next().is_none() && scan.next_back().is_none(), "{bounds:?}");
}

/// Reads the keys that differ from one only in their last eight bytes.
fn check_group(rng: &mut Rng, store: &mut Store, model: &Stage) {
    let time = |rng: &mut Rng| [0, 1, 1 << 56, u64::MAX][rng.usize(0..4)];
    let (group, times) = (vec![[0, 1, 255][rng.usize(0..3)]], time(rng)..=time(rng));
    let is_wanted = |key: &Bytes| {
        key.len() == 9 && key.starts_with(&group) && times.contains(&u64::from_be_bytes(key[1..].try_into().unwrap()))
    };
    let expected: Vec<_> = model.entries.clone().into_iter().filter(|(key, _)| is_wanted(key)).collect();
    let mut found = Vec::new();
    let note = |suffix: &[u8], value: &[u8]| {
        found.push(([&group, suffix].concat().into(), Bytes::copy_from_slice(value)));
        vltava_state::Result::<()>::Ok(())
    };
    store.visit(&group, times.clone(), note).unwrap();
    assert_eq!(found, expected);
}

/// Few enough keys that they collide: empty, short and long ones, made of the bytes at the edges of the key space.
fn key(rng: &mut Rng) -> Bytes {
    let stem: Vec<u8> = (0..rng.usize(0..5)).map(|_| [0, 1, 255][rng.usize(0..3)]).collect();
    match rng.u8(0..3) {
        0 => stem.into(),
        1 => stem.repeat(9).into(),
        _ => [&stem[..], &[0; 9]].concat()[..9].to_vec().into(),
    }
}

/// From empty to large enough that a table spans several blocks.
fn value(rng: &mut Rng) -> Bytes {
    vec![rng.u8(..); [0, 8, 21, 900][rng.usize(0..4)]].into()
}

fn bound(rng: &mut Rng) -> Bound<Bytes> {
    match rng.u8(0..3) {
        0 => Included(key(rng)),
        1 => Excluded(key(rng)),
        _ => Unbounded,
    }
}

#[test]
fn a_deletion_that_was_read_back_outlasts_a_checkpoint_of_the_row() {
    let fixture = Fixture::new();
    crate::save(&mut fixture.open(), 1, 1).unwrap();
    let mut store = fixture.open();
    assert_eq!(store.fetch(b"key").unwrap(), None);
    store.put(b"key", Some(b"value")).unwrap();
    store.commit(at(2));
    store.put(b"key", None).unwrap();
    assert_eq!(store.fetch(b"key").unwrap(), None);
    store.checkpoint().unwrap();
    store.commit(at(3));
    store.evict().unwrap();
    assert_eq!(store.get(b"key").unwrap(), None);
}
