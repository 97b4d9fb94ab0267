//! Retention, compaction and deleted records.

use vltava_wire::ErrorCode;
use vltava_wire::messages::ListOffsetsPartition;

use crate::support::*;

const MINUTE: i64 = 60_000;
const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
const EAGER: (&str, &str) = ("min.cleanable.dirty.ratio", "0");
/// Room for one small batch.
const TINY_SEGMENTS: (&str, &str) = ("internal.segment.bytes", "120");

fn produce_each(client: &mut Client, records: &[&str]) {
    records.iter().for_each(|record| _ = client.produce(batch(&[record])).unwrap());
}

/// Waits until the cleaner has begun and ended a visit to `t`: it removes deleted topics before each round.
fn await_cleanup(rig: &Rig, client: &mut Client) {
    for _ in 0..2 {
        let id = client.create("probe", 1, &[]).unwrap();
        client.delete("probe").unwrap();
        eventually(|| !rig.dir.path().join(format!("topics/{id:?}")).exists());
    }
}

#[test]
fn old_segments_go_and_offsets_go_on_when_none_is_left() {
    let (mut rig, mut client) = Rig::with_topic(&[("retention.ms", "600000"), ("segment.ms", "60000")]);
    for (age, record) in [(20, "old"), (5, "recent"), (0, "new")] {
        client.produce(batch_at(now() - age * MINUTE, &[record])).unwrap();
    }
    await_cleanup(&rig, &mut client);
    assert_eq!(client.read_all(), ["1 recent", "2 new"]);
    rig.controls.clock_skew_ms.store(11 * MINUTE, SeqCst);
    eventually(|| rig.segments().is_empty());
    rig.controls.clock_skew_ms.store(0, SeqCst);
    let mut client = rig.restart();
    assert_eq!(client.produce(batch(&["next"])), Ok(3));
    assert_eq!(client.read_all(), ["3 next"]);
}

#[test]
fn a_log_is_cut_down_to_its_retention_bytes_and_no_further() {
    let (rig, mut client) = Rig::with_topic(&[("retention.bytes", "100"), TINY_SEGMENTS]);
    produce_each(&mut client, &["a", "b", "c", "d"]);
    await_cleanup(&rig, &mut client);
    assert_eq!((client.read_all(), rig.segments().len()), (vec!["2 c".into(), "3 d".into()], 2));
}

#[test]
fn deleted_records_stay_deleted() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    client.produce(batch(&["a", "b", "c"])).unwrap();
    assert_eq!([1, 2, 0].map(|offset| client.delete_records(offset)), [Ok(1), Ok(2), Ok(2)]);
    assert_eq!([4, -2].map(|offset| client.delete_records(offset)), [Err(ErrorCode::OFFSET_OUT_OF_RANGE); 2]);
    let mut client = rig.restart();
    assert_eq!(client.read_all(), ["2 c"]);
    assert_eq!(client.delete_records(-1), Ok(3));
    assert_eq!(Rig::with_topic(&[COMPACT]).1.delete_records(0), Err(ErrorCode::POLICY_VIOLATION));
}

#[test]
fn compaction_keeps_offsets_and_a_batchs_extent_and_spares_the_active_segment() {
    let (_rig, mut client) = Rig::with_topic(&[COMPACT, EAGER, TINY_SEGMENTS]);
    client.produce(batch(&["a=1", "b=1", "c=1"])).unwrap();
    client.produce(batch(&["b=2", "c=2"])).unwrap();
    client.produce(batch(&["c=3", "c=4"])).unwrap();
    eventually(|| client.read_all() == ["0 a=1", "3 b=2", "4 c=2", "5 c=3", "6 c=4"]);
    let shrunk = *batches_in(&client.fetch(2))[0].header();
    assert_eq!((shrunk.base_offset, shrunk.count, shrunk.next_offset()), (0, 1, 3));
}

#[test]
fn compaction_waits_for_its_lag_and_a_tombstone_for_its_retention() {
    let times = [("min.compaction.lag.ms", "60000"), ("delete.retention.ms", "600000"), ("retention.ms", "1")];
    let (mut rig, mut client) = Rig::with_topic(&[&[COMPACT, EAGER, TINY_SEGMENTS], &times[..]].concat());
    produce_each(&mut client, &["a=1", "a=", "b=1"]);
    for (minutes, remaining) in
        [(0, &["0 a=1", "1 a=", "2 b=1"][..]), (2, &["1 a=", "2 b=1"]), (11, &["1 a=", "2 b=1"]), (14, &["2 b=1"])]
    {
        rig.controls.clock_skew_ms.store(minutes * MINUTE, SeqCst);
        client = rig.restart();
        await_cleanup(&rig, &mut client);
        assert_eq!(client.read_all(), remaining, "after {minutes} minutes");
    }
}

#[test]
fn compaction_waits_until_enough_is_dirty() {
    let (rig, mut client) = Rig::with_topic(&[COMPACT, ("min.cleanable.dirty.ratio", "0.6"), ("segment.ms", "1")]);
    let mut times = (0..).step_by(2);
    let mut send = |client: &mut Client, record| {
        client.produce(batch_at(times.next().unwrap(), &[record])).unwrap();
        await_cleanup(&rig, client);
    };
    ["a=1", "a=2", "a=3"].into_iter().for_each(|record| send(&mut client, record));
    assert_eq!(client.read_all(), ["0 a=1", "1 a=2", "2 a=3"]);
    send(&mut client, "a=4");
    assert_eq!(client.read_all(), ["2 a=3", "3 a=4"]);
}

#[test]
fn both_policies_can_apply() {
    let (rig, mut client) =
        Rig::with_topic(&[("cleanup.policy", "compact,delete"), EAGER, TINY_SEGMENTS, ("retention.ms", "60000")]);
    produce_each(&mut client, &["a=1", "a=2", "b=1"]);
    eventually(|| client.read_all() == ["1 a=2", "2 b=1"]);
    rig.controls.clock_skew_ms.store(2 * MINUTE, SeqCst);
    eventually(|| client.offset_for(ListOffsetsPartition::EARLIEST) == 3);
}

#[test]
fn a_start_finishes_a_swap_that_was_interrupted() {
    let (mut rig, mut client) = Rig::with_topic(&[COMPACT, ("min.compaction.lag.ms", "60000"), ("segment.ms", "1")]);
    let start = now();
    for (step, record) in (0..).zip(["a=1", "b=1", "a=2", "c=1"]) {
        client.produce(batch_at(start + 2 * step, &[record])).unwrap();
    }
    rig.controls.removal_fails.store(true, SeqCst);
    rig.controls.clock_skew_ms.store(2 * MINUTE, SeqCst);
    eventually(|| client.read_all().len() == 3);
    rig.stop();
    assert_eq!(rig.segments().len(), 4);
    rig.controls.removal_fails.store(false, SeqCst);
    assert_eq!(rig.start().unwrap().read_all(), ["1 b=1", "2 a=2", "3 c=1"]);
    assert_eq!(rig.segments().len(), 2);
}

#[test]
fn an_idle_broker_holds_no_file_open_and_reads_nothing() {
    let (rig, mut client) = Rig::with_topic(&[COMPACT, EAGER, TINY_SEGMENTS]);
    produce_each(&mut client, &["a=1", "a=2", "b=1"]);
    await_cleanup(&rig, &mut client);
    rig.controls.bytes_read.store(0, SeqCst);
    await_cleanup(&rig, &mut client);
    assert_eq!((rig.controls.open_files.load(SeqCst), rig.controls.bytes_read.load(SeqCst)), (0, 0));
}
