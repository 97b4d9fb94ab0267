//! What reaches the disk, what leaves it, and what a failed write does to it.

use std::fs;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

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
    // A directory where the next manifest belongs fails the write at its last step, after the run is on disk.
    let obstacle = fixture.store_path().join("manifest.new");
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
fn a_merge_that_keeps_failing_fails_a_checkpoint_before_files_pile_up() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    save(&mut store, 10, 0).unwrap();
    fs::write(fixture.store_path().join("0.run"), "cut short").unwrap();

    let failure = (1..100).find_map(|offset| save(&mut store, 10, offset).err());
    assert!(matches!(failure, Some(Error::Corrupt { .. })), "{failure:?}");
    assert!(files(&fixture.store_path()).len() < 30);
}

#[test]
fn a_deletion_hides_the_row_through_every_merge_and_then_takes_no_space() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    save(&mut store, 2_000, 0).unwrap();
    // Small runs are merged among themselves many times before they come to the size of the first.
    for (offset, keys) in (1..).zip(Vec::from_iter(0..2_000_u32).chunks(20)) {
        keys.iter().for_each(|key| store.put(&key.to_be_bytes(), None).unwrap());
        store.commit(at(offset));
        store.checkpoint().unwrap();
        store.evict().unwrap();
        assert_eq!(contents(&store).unwrap().len() as i64, 2_000 - 20 * offset);
    }
    (200..400).for_each(|offset| save(&mut store, 500, offset).unwrap());
    assert!(files(&fixture.store_path()).iter().all(|(_, bytes)| bytes.len() < 11_000));
}

#[test]
fn a_store_that_is_only_read_comes_to_have_few_runs() {
    let fixture = Fixture::new();
    (0..6).for_each(|offset| save(&mut fixture.open(), 10, offset).unwrap());
    let (store, count) = (fixture.open(), || files(&fixture.store_path()).len());
    assert_eq!(count(), 7);
    (0..5_000).for_each(|_| assert!(store.get(&[0; 4]).unwrap().is_some()));
    assert_eq!(count(), 2);
}

#[test]
fn deleting_large_rows_frees_their_space() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    for (offset, value) in [(1, Some(&[7; 50_000][..])), (2, None)] {
        (0..200_u8).for_each(|key| store.put(&[key], value).unwrap());
        store.commit(at(offset));
        store.checkpoint().unwrap();
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    while fs::read_dir(fixture.store_path()).unwrap().count() > 1 {
        assert!(Instant::now() < deadline, "the runs are still there");
        std::thread::yield_now();
    }
}

#[test]
fn a_crash_amid_a_checkpoint_leaves_the_one_before() {
    let fixture = Fixture::new();
    save(&mut fixture.open(), 10, 1).unwrap();
    let run = fs::read(fixture.store_path().join("0.run")).unwrap();
    for length in [0, 15, run.len() / 2, run.len()] {
        fs::write(fixture.store_path().join("1.run"), &run[..length]).unwrap();
        fs::write(fixture.store_path().join("manifest.new"), "half a manifest").unwrap();
        assert_eq!(contents(&fixture.open()).unwrap(), saved(10, 1));
        assert_eq!(files(&fixture.store_path()).len(), 2);
    }
    save(&mut fixture.open(), 10, 2).unwrap();
    assert_eq!(contents(&fixture.open()).unwrap(), saved(10, 2));
}

#[test]
fn a_run_with_several_levels_of_index_is_read_at_every_key_and_from_both_ends() {
    for (count, width) in [(20_000_u32, 4), (600, 700), (40, 5_000)] {
        let key = |number: u32| [vec![7; width - 4], number.to_be_bytes().to_vec()].concat();
        let fixture = Fixture::new();
        let mut store = fixture.open();
        (0..count).for_each(|number| store.put(&key(2 * number + 1), Some(b"odd")).unwrap());
        store.commit(at(1));
        store.checkpoint().unwrap();
        drop(store);

        let (store, number_of) = (fixture.open(), |found: &[u8]| u32::from_be_bytes(*found.last_chunk().unwrap()));
        for number in (0..=2 * count).step_by(if count > 1_000 { 37 } else { 1 }) {
            assert_eq!(store.get(&key(number)).unwrap().is_some(), number % 2 == 1, "{number}");
            let after = store.range((Excluded(&key(number)), Unbounded)).next().map(|it| number_of(&it.unwrap().0));
            assert_eq!(after, Some((number + 1) | 1).filter(|&after| after < 2 * count));
            let before = store.range((Unbounded, Excluded(&key(number)))).next_back();
            assert_eq!(before.map(|it| number_of(&it.unwrap().0)), number.checked_sub(2).map(|it| it | 1));
        }
        let backwards = store.range((Unbounded, Unbounded)).rev().map(|it| number_of(&it.unwrap().0));
        assert!(backwards.eq((0..count).rev().map(|number| 2 * number + 1)));
    }
}

#[test]
fn a_large_store_is_merged_beside_its_reads_and_writes() {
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
