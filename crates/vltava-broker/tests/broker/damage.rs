//! A torn tail is cut. Any other damage is reported, and neither cut nor served.

use std::fs;
use std::path::{Path, PathBuf};

use vltava_broker::Error;
use vltava_wire::ErrorCode;

use crate::support::*;

/// A stopped broker whose log has three batches of one record, with the file and the size of each entry in it.
fn three_batches(configs: &[(&str, &str)]) -> (Rig, PathBuf, usize) {
    let (mut rig, mut client) = Rig::with_topic(configs);
    (0..3).for_each(|sequence| _ = client.produce(stamped(1, 0, sequence, &["a"])).unwrap());
    rig.stop();
    let segments = rig.segments();
    let size: u64 = segments.iter().map(|path| path.metadata().unwrap().len()).sum();
    (rig, segments[0].clone(), size as usize / 3)
}

/// A stopped broker with a checkpoint that covers the whole log: twenty batches of 100 kB.
fn checkpointed() -> (Rig, PathBuf) {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let value = "x".repeat(100_000);
    (0..20).for_each(|sequence| _ = client.produce(stamped(1, 0, sequence, &[&value])).unwrap());
    rig.stop();
    rig.files("topics", ".index").iter().for_each(|index| fs::remove_file(index).unwrap());
    rig.start().unwrap();
    eventually(|| !rig.files("topics", ".index").is_empty());
    rig.stop();
    let path = rig.segments().remove(0);
    (rig, path)
}

fn edit(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[track_caller]
fn damage_found(rig: &mut Rig) -> (PathBuf, usize, i64) {
    match rig.start().map(drop) {
        Err(Error::DamagedLog { path, position, topic, partition: 0, offset, .. }) if topic == "t" => {
            (path, position as usize, offset)
        }
        other => panic!("expected damage, got {other:?}"),
    }
}

#[test]
fn a_tail_torn_at_any_byte_is_cut_and_the_log_goes_on() {
    let (mut rig, path, entry) = three_batches(&[]);
    let whole = fs::read(&path).unwrap();
    for cut in 0..whole.len() {
        fs::write(&path, &whole[..cut]).unwrap();
        let (mut client, kept) = (rig.start().unwrap(), cut / entry);
        assert_eq!(path.metadata().unwrap().len() as usize, kept * entry);
        assert_eq!(client.produce(stamped(1, 0, kept as i32, &["b"])), Ok(kept as i64));
        assert_eq!(client.read_all().len(), kept + 1);
        rig.stop();
    }
}

#[test]
fn zeros_or_garbage_after_the_last_batch_are_cut() {
    let (mut rig, path, _) = three_batches(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    for tail in [vec![0; 4096], (0..300).map(|_| random.u8(..)).collect()] {
        edit(&path, |bytes| bytes.extend(tail));
        assert_eq!(rig.start().unwrap().read_all(), ["0 a", "1 a", "2 a"]);
        rig.stop();
    }
}

#[test]
fn a_flipped_bit_in_any_byte_before_the_last_batch_or_in_its_offset_or_length_is_reported() {
    let (mut rig, path, entry) = three_batches(&[]);
    for at in 0..2 * entry + 16 {
        edit(&path, |bytes| bytes[at] ^= 0x10);
        assert_eq!(damage_found(&mut rig), (path.clone(), at / entry * entry, (at / entry) as i64), "byte {at}");
        edit(&path, |bytes| bytes[at] ^= 0x10);
    }
    assert_eq!(rig.start().unwrap().read_all().len(), 3);
}

#[test]
fn a_closed_segment_that_is_short_or_missing_is_reported() {
    let (mut rig, first, entry) = three_batches(&[("internal.segment.bytes", "100")]);
    let second = rig.segments().remove(1);
    edit(&second, |bytes| bytes.truncate(10));
    assert_eq!(damage_found(&mut rig), (second.clone(), 0, 1));
    fs::remove_file(second).unwrap();
    assert_eq!(damage_found(&mut rig), (first.clone(), entry, 1));
    fs::remove_file(first).unwrap();
    assert_eq!(damage_found(&mut rig).2, 0);
}

#[test]
fn a_start_does_not_read_what_is_checkpointed_and_a_fetch_finds_the_damage_there() {
    let (mut rig, path) = checkpointed();
    edit(&path, |bytes| bytes[250_000] ^= 1);
    rig.controls.bytes_read.store(0, SeqCst);
    let mut client = rig.start().unwrap();
    assert!(rig.controls.bytes_read.load(SeqCst) < 10_000);
    assert_eq!(batches_in(&client.fetch(0)).len(), 2);
    assert_eq!(client.fetch(2).error_code, ErrorCode::CORRUPT_MESSAGE);
    assert_eq!(batches_in(&client.fetch(3))[0].header().base_offset, 3);
}

#[test]
fn a_checkpointed_log_may_lose_its_last_batch_to_a_tear_but_no_more() {
    let (mut rig, path) = checkpointed();
    edit(&path, |bytes| bytes.truncate(bytes.len() - 7));
    assert_eq!(rig.start().unwrap().produce(stamped(1, 0, 19, &["again"])), Ok(19));
    assert_eq!(rig.restart().read_all()[19], "19 again");
    rig.stop();
    edit(&path, |bytes| bytes.truncate(550_000));
    assert_eq!(damage_found(&mut rig).2, 5);
    assert_eq!(path.metadata().unwrap().len(), 550_000);
}

#[test]
fn a_damaged_index_is_made_again_and_any_other_small_file_is_reported() {
    let (mut rig, _) = checkpointed();
    edit(&rig.files("topics", ".index")[0], |bytes| bytes[3] ^= 1);
    assert_eq!(rig.start().unwrap().fetch(19).high_watermark, 20);
    rig.stop();
    for name in ["checkpoint", "topic", "identity", "format"] {
        let damaged = rig.files("", name).remove(0);
        edit(&damaged, |bytes| bytes[1] ^= 1);
        assert!(matches!(rig.start(), Err(Error::DamagedFile { path, .. }) if path == damaged), "{name}");
        edit(&damaged, |bytes| bytes[1] ^= 1);
    }
    for name in ["identity", "topic"] {
        let missing = rig.files("", name).remove(0);
        fs::remove_file(&missing).unwrap();
        assert!(matches!(rig.start(), Err(Error::DamagedFile { path, .. }) if path == missing), "{name}");
    }
}

#[test]
fn a_torn_commit_is_cut_and_the_one_before_it_stands() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    (1..=2).for_each(|offset| client.commit(offset, "").unwrap());
    rig.stop();
    edit(&rig.files("offsets", ".log")[0], |bytes| bytes.truncate(bytes.len() - 1));
    assert_eq!(rig.start().unwrap().committed().offset, 1);
}

#[test]
fn offsets_go_on_from_the_start_if_a_loss_of_power_took_deleted_records() {
    let (mut rig, path, _) = three_batches(&[]);
    fs::write(path.with_file_name(format!("{:020}.start", 3)), "").unwrap();
    fs::write(&path, "").unwrap();
    assert_eq!(rig.start().unwrap().produce(batch(&["next"])), Ok(3));
    eventually(|| !path.exists());
    assert_eq!(rig.restart().read_all(), ["3 next"]);
}
