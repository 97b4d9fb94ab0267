//! Opening a state directory, and the stores in it.

use std::fs;

use tempfile::TempDir;
use vltava_state::{Error, StateDir, Store};

use crate::{Fixture, at, files, save};

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<StateDir>();
    crosses_threads::<Store>();
};

#[test]
fn the_directory_stays_locked_until_its_last_store_is_dropped() {
    let Fixture { dir, root } = Fixture::new();
    let refusal = StateDir::open(root.path(), 0).unwrap_err();
    assert!(matches!(refusal, Error::Locked { .. }));
    assert!(refusal.to_string().contains(root.path().to_str().unwrap()), "{refusal}");

    let store = dir.store("words", 0).unwrap();
    drop(dir);
    assert!(matches!(StateDir::open(root.path(), 0), Err(Error::Locked { .. })));
    drop(store);
    StateDir::open(root.path(), 0).unwrap();
}

#[test]
fn a_store_has_one_handle_at_a_time() {
    let fixture = Fixture::new();
    let _first = fixture.open();
    assert!(matches!(fixture.dir.store("words", 0), Err(Error::AlreadyOpen { .. })));
}

#[test]
fn an_unwritable_directory_is_named() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("file"), "").unwrap();
    let wanted = root.path().join("file/state");
    assert!(matches!(StateDir::open(&wanted, 0), Err(Error::Io { path, .. }) if path == wanted));
}

#[test]
fn a_newer_or_unreadable_format_is_refused_and_left_untouched() {
    let fixture = Fixture::new();
    save(&mut fixture.open(), 10, 1).unwrap();
    let Fixture { dir, root } = fixture;
    drop(dir);
    let refusal = |format: &str| {
        fs::write(root.path().join("format"), format).unwrap();
        let before = files(root.path());
        let error = StateDir::open(root.path(), 0).unwrap_err();
        assert_eq!(files(root.path()), before);
        error
    };
    assert!(matches!(refusal("2\n"), Error::NewerFormat { found: 2, supported: 1, .. }));
    assert!(refusal("2\n").to_string().ends_with("has format 2, but this release reads only up to format 1"));
    assert!(matches!(refusal("two"), Error::Corrupt { .. }));
}

#[test]
fn each_name_and_partition_has_its_own_state() {
    let fixture = Fixture::new();
    let longest = "n".repeat(249);
    let stores = [("a", 1), ("a", 2), ("a-1", 2), ("lock", 0), (&longest, i32::MAX)];
    for (offset, (name, partition)) in (0..).zip(stores) {
        save(&mut fixture.dir.store(name, partition).unwrap(), 1, offset).unwrap();
    }
    for (offset, (name, partition)) in (0..).zip(stores) {
        assert_eq!(fixture.dir.store(name, partition).unwrap().position(), Some(at(offset)));
    }
}

#[test]
fn an_illegal_name_is_refused() {
    let fixture = Fixture::new();
    for name in ["", ".", "..", "a/b", "é", &"n".repeat(250)] {
        assert!(matches!(fixture.dir.store(name, 0), Err(Error::InvalidName { .. })), "{name}");
    }
}
