//! A producer's batches are stored once and in order, whatever becomes of the broker or the records.

use std::collections::BTreeSet;

use vltava_wire::ErrorCode;
use vltava_wire::messages::ListOffsetsPartition;

use crate::support::*;

const OUT_OF_ORDER: Result<i64, ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

#[test]
fn the_last_five_batches_are_recognised_and_a_gap_is_refused() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    let mut send = |sequence| client.produce(stamped(1, 0, sequence, &["a", "b"]));
    for sequence in [100, 102, 104, 106, 108, 110, 102, 110, 106] {
        assert_eq!(send(sequence), Ok(i64::from(sequence) - 100));
    }
    assert_eq!([send(100), send(111), send(113), send(112)], [OUT_OF_ORDER, OUT_OF_ORDER, OUT_OF_ORDER, Ok(12)]);
}

#[test]
fn after_the_highest_sequence_number_comes_zero() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    for (offset, sequence) in [(0, i32::MAX - 1), (1, i32::MAX), (2, 0), (1, i32::MAX)] {
        assert_eq!(client.produce(stamped(1, 0, sequence, &["a"])), Ok(offset));
    }
    assert_eq!(client.produce(stamped(2, 0, i32::MAX - 1, &["a", "b", "c"])), Ok(3));
    let mut client = rig.restart();
    assert_eq!(client.produce(stamped(2, 0, i32::MAX - 1, &["a", "b", "c"])), Ok(3));
    assert_eq!(client.produce(stamped(2, 0, 0, &["d"])), OUT_OF_ORDER);
    assert_eq!(client.produce(stamped(2, 0, 1, &["d"])), Ok(6));
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    let mut send = |epoch, sequence| client.produce(stamped(1, epoch, sequence, &["a"]));
    assert_eq!([send(0, 0), send(i16::MAX, 1), send(i16::MAX, 0)], [Ok(0), OUT_OF_ORDER, Ok(1)]);
    assert_eq!(send(0, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn a_producer_is_remembered_after_its_records_and_forgotten_after_a_day() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    client.produce(stamped(1, 0, 0, &["a", "b"])).unwrap();
    client.delete_records(2).unwrap();
    eventually(|| rig.segments().is_empty());
    let mut client = rig.restart();
    assert_eq!(client.produce(stamped(1, 0, 0, &["a", "b"])), Ok(0));
    assert_eq!(client.produce(stamped(1, 0, 9, &["c"])), OUT_OF_ORDER);
    assert_eq!(client.offset_for(ListOffsetsPartition::LATEST), 2);
    rig.controls.clock_skew_ms.store(25 * 3_600_000, SeqCst);
    eventually(|| client.produce(stamped(1, 0, 9, &["c"])) == Ok(2));
}

#[test]
fn a_producer_is_remembered_after_compaction_took_its_batch() {
    let (mut rig, mut client) = Rig::with_topic(&[("cleanup.policy", "compact"), ("max.compaction.lag.ms", "60000")]);
    client.produce(stamped(1, 0, 0, &["k=old"])).unwrap();
    client.produce(stamped(2, 0, 0, &["k=new"])).unwrap();
    rig.controls.clock_skew_ms.store(61_000, SeqCst);
    eventually(|| client.read_all() == ["1 k=new"]);
    assert_eq!(rig.restart().produce(stamped(1, 0, 0, &["k=old"])), Ok(0));
}

#[test]
fn no_producer_id_is_given_twice() {
    let (mut rig, mut ids) = (Rig::new(), BTreeSet::new());
    for _ in 0..3 {
        let mut client = rig.restart();
        ids.extend([client.producer_id(), client.producer_id()]);
    }
    assert_eq!(ids.len(), 6);
}
