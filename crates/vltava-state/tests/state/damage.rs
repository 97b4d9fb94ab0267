//! Damaged files: a store is whole, or wiped, or says that it is corrupt. It never panics and never lies.

use std::fs;
use std::ops::Bound::Unbounded;
use std::path::Path;

use vltava_state::{Error, Store};

use crate::{Fixture, at, contents, files, save, saved};

const KEYS: u32 = 3;

#[test]
fn a_flipped_byte_anywhere_is_caught_or_harmless() {
    damage_each_file(|bytes| {
        let flipped = |index: usize| [&bytes[..index], &[!bytes[index]], &bytes[index + 1..]].concat();
        (0..bytes.len()).map(|index| Some(flipped(index))).collect()
    });
}

#[test]
fn a_truncated_or_missing_file_is_caught_or_harmless() {
    damage_each_file(|bytes| {
        let lengths = [0, 1, 20, bytes.len() / 2, bytes.len() - 1];
        lengths.into_iter().map(|length| Some(bytes[..length].to_vec())).chain([None]).collect()
    });
}

#[test]
fn damage_found_by_a_read_is_named_and_wiped_at_the_next_open() {
    let reads: [fn(&Store) -> Error; 2] = [
        |store| store.get(&0_u32.to_be_bytes()).unwrap_err(),
        |store| {
            let mut scan = store.range((Unbounded, Unbounded));
            let error = scan.next().unwrap().unwrap_err();
            assert!(scan.next().is_none());
            error
        },
    ];
    for read in reads {
        let fixture = Fixture::new();
        save(&mut fixture.open(), 2_000, 1).unwrap();
        let table = fixture.store_path().join("0.run");
        let mut bytes = fs::read(&table).unwrap();
        bytes[100] ^= 1;
        fs::write(table, bytes).unwrap();

        let error = read(&fixture.open());
        assert!(matches!(&error, Error::Corrupt { path, .. } if *path == fixture.store_path()), "{error}");
        assert_wiped(&fixture.open());
        save(&mut fixture.open(), KEYS, 2).unwrap();
        assert_eq!(contents(&fixture.open()).unwrap(), saved(KEYS, 2));
    }
}

#[test]
fn an_io_error_at_open_wipes_nothing() {
    let fixture = Fixture::new();
    save(&mut fixture.open(), KEYS, 1).unwrap();
    let (manifest, aside) = (fixture.store_path().join("manifest"), fixture.root.path().join("aside"));
    fs::rename(&manifest, &aside).unwrap();
    fs::create_dir(&manifest).unwrap();
    assert!(matches!(fixture.dir.store("words", 0), Err(Error::Io { .. })));

    fs::remove_dir(&manifest).unwrap();
    fs::rename(aside, manifest).unwrap();
    assert_eq!(contents(&fixture.open()).unwrap(), saved(KEYS, 1));
}

/// Tries a store of two checkpoints with each file replaced by each of its `variants`, where `None` removes it.
fn damage_each_file(variants: impl Fn(&[u8]) -> Vec<Option<Vec<u8>>>) {
    let fixture = Fixture::new();
    (1..=2).for_each(|offset| save(&mut fixture.open(), KEYS, offset).unwrap());
    let intact = files(&fixture.store_path());
    for (victim, bytes) in &intact {
        for variant in variants(bytes) {
            fs::create_dir_all(fixture.store_path()).unwrap();
            intact.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
            variant.map_or_else(|| fs::remove_file(victim), |bytes| fs::write(victim, bytes)).unwrap();
            assert_whole_or_wiped(&fixture, victim);
        }
    }
}

fn assert_whole_or_wiped(fixture: &Fixture, victim: &Path) {
    let store = fixture.open();
    match (store.position(), contents(&store)) {
        (None, _) => assert_wiped(&store),
        (Some(position), Ok(entries)) => assert_eq!((position, entries), (at(2), saved(KEYS, 2)), "{victim:?}"),
        (Some(_), Err(error)) => {
            assert!(matches!(error, Error::Corrupt { .. }), "{victim:?}: {error}");
            drop(store);
            assert_wiped(&fixture.open());
        }
    }
}

fn assert_wiped(store: &Store) {
    assert_eq!((store.position(), contents(store).unwrap()), (None, vec![]));
}
