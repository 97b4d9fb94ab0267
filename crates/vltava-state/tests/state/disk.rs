//! What reaches the disk, what leaves it, and what a failed write does to it.

use std::fs;

use vltava_state::Error;

use crate::{Fixture, at, contents, files, save, saved};

#[test]
fn uncommitted_writes_never_reach_the_disk() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    store.put(b"a", Some(b"settled")).unwrap();
    store.commit(at(1));
    store.put(b"b", Some(b"tentative")).unwrap();
    store.checkpoint().unwrap();
    assert_eq!(store.get(b"b").unwrap().unwrap(), "tentative");
    drop(store);

    let files = files(fixture.root.path());
    let on_disk = |text: &str| files.iter().any(|(_, bytes)| String::from_utf8_lossy(bytes).contains(text));
    assert!(on_disk("settled") && !on_disk("tentative"));
}

#[test]
fn a_store_has_files_only_between_a_checkpoint_and_a_wipe() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    store.checkpoint().unwrap();
    assert!(!fixture.store_path().exists());
    save(&mut store, 1, 1).unwrap();
    assert!(fixture.store_path().exists());
    store.clear().unwrap();
    assert!(!fixture.store_path().exists());
}

#[test]
fn only_a_new_write_or_position_is_checkpointed() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    save(&mut store, 1, 1).unwrap();
    let before = files(&fixture.store_path());
    save(&mut store, 0, 1).unwrap();
    assert_eq!(files(&fixture.store_path()), before);

    save(&mut store, 0, 2).unwrap();
    drop(store);
    assert_eq!(fixture.open().position(), Some(at(2)));
}

#[test]
fn rewriting_the_same_keys_keeps_disk_use_bounded() {
    let fixture = Fixture::new();
    let usage = || {
        let files = files(&fixture.store_path());
        (files.len(), files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>())
    };
    let mut store = fixture.open();
    save(&mut store, 500, 0).unwrap();
    let (_, one_checkpoint) = usage();
    for offset in 1..60 {
        save(&mut store, 500, offset).unwrap();
        let (count, bytes) = usage();
        assert!(count <= 20 && bytes <= 10 * one_checkpoint, "{count} files of {bytes} bytes at checkpoint {offset}");
    }
    assert_eq!(contents(&store).unwrap(), saved(500, 59));
}

#[cfg(target_os = "linux")]
#[test]
fn a_wiped_store_holds_no_file_open() {
    let fixture = Fixture::new();
    let open_files = || {
        let targets = fs::read_dir("/proc/self/fd").unwrap().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        targets.filter(|target| target.starts_with(fixture.store_path())).count()
    };
    let mut store = fixture.open();
    save(&mut store, 10, 1).unwrap();
    store.evict().unwrap();
    contents(&store).unwrap();
    assert_eq!(open_files(), 1);
    store.clear().unwrap();
    assert_eq!(open_files(), 0);
}

#[test]
fn a_failed_checkpoint_loses_nothing_and_leaves_nothing() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    save(&mut store, 10, 1).unwrap();
    let before = files(&fixture.store_path());
    // A directory where the next manifest belongs fails the write at its last step, after the table is on disk.
    let obstacle = fixture.store_path().join("v3");
    fs::create_dir(&obstacle).unwrap();

    assert!(matches!(save(&mut store, 10, 2), Err(Error::Io { path, .. }) if path == fixture.store_path()));
    assert_eq!((store.position(), contents(&store).unwrap()), (Some(at(2)), saved(10, 2)));
    assert_eq!(files(&fixture.store_path()), before);

    fs::remove_dir(obstacle).unwrap();
    store.checkpoint().unwrap();
    drop(store);
    assert_eq!(contents(&fixture.open()).unwrap(), saved(10, 2));
}

#[test]
fn a_failed_compaction_fails_the_next_checkpoint() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    // The first checkpoint and its compaction write manifests 1 and 2.
    save(&mut store, 10, 1).unwrap();
    // Eight more write manifests 3 to 10, and make a merge due.
    fs::create_dir(fixture.store_path().join("v11")).unwrap();
    (2..=9).for_each(|offset| save(&mut store, 10, offset).unwrap());

    assert!(matches!(save(&mut store, 10, 10), Err(Error::Io { .. })));
    drop(store);
    let store = fixture.open();
    assert_eq!((store.position(), contents(&store).unwrap()), (Some(at(9)), saved(10, 9)));
}

#[test]
fn a_crash_amid_a_checkpoint_leaves_the_one_before() {
    let fixture = Fixture::new();
    save(&mut fixture.open(), 10, 1).unwrap();
    let table = fs::read(fixture.store_path().join("tables/0")).unwrap();
    for length in [0, 15, table.len() / 2, table.len()] {
        fs::write(fixture.store_path().join("tables/1"), &table[..length]).unwrap();
        fs::write(fixture.store_path().join("v3"), "half a manifest").unwrap();
        assert_eq!(contents(&fixture.open()).unwrap(), saved(10, 1));
    }
    save(&mut fixture.open(), 10, 2).unwrap();
    assert_eq!(contents(&fixture.open()).unwrap(), saved(10, 2));
}

#[test]
fn a_table_whose_filter_and_index_span_many_blocks_finds_every_key() {
    const KEYS: u32 = 40_000;
    let fixture = Fixture::new();
    save(&mut fixture.open(), KEYS, 1).unwrap();
    let store = fixture.open();
    for key in (0..KEYS + 1_000).step_by(7) {
        assert_eq!(store.get(&key.to_be_bytes()).unwrap().is_some(), key < KEYS, "{key}");
    }
    assert!(contents(&store).unwrap() == saved(KEYS, 1));
}

#[test]
fn a_large_store_is_compacted_beside_its_reads_and_writes() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    for round in 0..40_u8 {
        (0..200_u8).for_each(|key| store.put(&[key], Some(&[round; 8_000])).unwrap());
        store.commit(at(round.into()));
        store.evict().unwrap();
        assert!(contents(&store).unwrap().iter().map(|(_, value)| value[0]).eq([round; 200]));
    }
    drop(store);
    let bytes: usize = files(&fixture.store_path()).iter().map(|(_, bytes)| bytes.len()).sum();
    assert!(bytes < 26 * 1_650_000, "{bytes}");
    assert_eq!(fixture.open().get(&[199]).unwrap().unwrap()[0], 39);
}
