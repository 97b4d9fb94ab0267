//! Transactions and static members by raw requests, whose answers must be the same from Apache Kafka and from ours.

mod groups;
mod raw;

use vltava_wire::messages::{AbortedTransaction, FetchRequest, ListOffsetsPartition};

use crate::support::*;
use raw::{Scene, Writer, contents};

const BOTH: &[i16] = &[1, 2];

#[test]
fn a_reader_of_committed_records_stops_at_the_first_open_transaction_and_is_told_of_aborted_ones() {
    Scene::each(BOTH, |scene, one| {
        let two = scene.writer("two", one.protocol);
        assert_eq!([one.write(0, 0, "a b"), two.write(0, 0, "c"), one.write(0, 2, "d")], [Ok(0), Ok(2), Ok(3)]);
        let request = scene.fetch_request(0, 1);
        let fetched = scene.fetch(&request);
        assert_eq!((contents(&fetched).as_str(), fetched.last_stable_offset, fetched.high_watermark), ("", 0, 4));
        assert_eq!([ListOffsetsPartition::LATEST, 0].map(|time| scene.stable_offset_for(time)), [0, -1]);

        one.abort().unwrap();
        scene.await_log(0, "a b c d ABORT");
        eventually(|| scene.stable_offset_for(ListOffsetsPartition::LATEST) == 2);
        let (fetched, aborted) = (scene.fetch(&request), [AbortedTransaction { producer_id: one.id, first_offset: 0 }]);
        assert_eq!((contents(&fetched).as_str(), &fetched.aborted_transactions[..]), ("a b", &aborted[..]));

        two.commit().unwrap();
        eventually(|| scene.stable_offset_for(ListOffsetsPartition::LATEST) == 6);
        for (offset, rest, aborted) in [(3, "d ABORT COMMIT", &aborted[..]), (5, "COMMIT", &[])] {
            let mut request = request.clone();
            request.topics[0].partitions[0].fetch_offset = offset;
            let fetched = scene.fetch(&request);
            assert_eq!((contents(&fetched).as_str(), &fetched.aborted_transactions[..]), (rest, aborted));
        }
    });
}

#[test]
fn a_held_fetch_is_answered_by_the_commit_and_not_by_the_records() {
    Scene::each(BOTH, |scene, writer| {
        let request = FetchRequest { min_bytes: 1, max_wait_ms: 600_000, ..scene.fetch_request(0, 1) };
        std::thread::scope(|scope| {
            let held = scope.spawn(|| scene.fetch(&request));
            (0..5).for_each(|sequence| _ = writer.write(0, sequence, "a").unwrap());
            writer.commit().unwrap();
            assert_eq!(contents(&held.join().unwrap()), "a a a a a COMMIT");
        });
    });
}

#[test]
fn a_transaction_without_records_ends_and_its_end_can_be_repeated() {
    Scene::each(&[1], |scene, writer| {
        assert_eq!([writer.commit().err(), writer.abort().err()], [Some(ErrorCode::INVALID_TXN_STATE); 2]);
        assert_eq!(writer.add(&[0, 1]), [ErrorCode::NONE; 2]);
        assert_eq!([writer.commit().err(), writer.commit().err()], [None; 2]);
        assert_eq!(writer.abort().err(), Some(ErrorCode::INVALID_TXN_STATE));
        assert_eq!(writer.add(&[0]), [ErrorCode::NONE]);
        assert_eq!([writer.abort().err(), writer.abort().err()], [None; 2]);
        assert_eq!(writer.commit().err(), Some(ErrorCode::INVALID_TXN_STATE));
        scene.await_log(0, "COMMIT ABORT");
        scene.await_log(1, "COMMIT");
    });
}

#[test]
fn in_the_first_protocol_a_write_must_have_been_announced() {
    Scene::each(&[1], |scene, writer| {
        let unknown = [ErrorCode::OPERATION_NOT_ATTEMPTED, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION];
        assert_eq!(writer.add(&[0, 2]), unknown);
        writer.write(1, 0, "a").unwrap();
        let refusals = [Some(ErrorCode::INVALID_TXN_STATE), Some(ErrorCode::TRANSACTION_ABORTABLE)];
        assert_eq!([10, 11].map(|version| writer.produce(version, 0, 0, "b").err()), refusals);
        assert_eq!([3, 4].map(|version| writer.send_offset(version, 1, |_| ()).err()), refusals);

        writer.commit().unwrap();
        scene.await_log(1, "a COMMIT");
        assert_eq!(writer.produce(11, 1, 1, "late"), Err(ErrorCode::TRANSACTION_ABORTABLE));
        assert_eq!(writer.write(1, 1, "c"), Ok(2), "the sequence goes on from one transaction to the next");
    });
}

#[test]
fn in_the_second_protocol_each_end_raises_the_epoch_once_however_often_it_is_sent() {
    Scene::each(&[2], |scene, first| {
        assert_eq!(first.commit().err(), Some(ErrorCode::INVALID_TXN_STATE));
        first.write(0, 0, "a").unwrap();
        let second = first.commit().unwrap();
        assert_eq!(first.commit().map(Writer::stamp), Ok((first.id, first.epoch + 1)));
        assert_eq!([first.abort().err(), second.commit().err()], [Some(ErrorCode::INVALID_TXN_STATE); 2]);
        assert_eq!(first.write(0, 1, "late"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));

        let third = second.abort().unwrap();
        assert_eq!(second.abort().map(Writer::stamp), Ok((first.id, first.epoch + 2)));
        assert_eq!(first.commit().err(), Some(ErrorCode::PRODUCER_FENCED));
        third.write(0, 0, "b").unwrap();
        assert_eq!(second.abort().err(), Some(ErrorCode::PRODUCER_FENCED));
        let fourth = third.abort().unwrap();
        scene.await_log(0, "a COMMIT b ABORT");
        for partition in [0, 1] {
            assert_eq!(fourth.write(partition, 1, "gap"), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
        }
    });
}

#[test]
fn a_batch_that_is_sent_again_is_stored_once() {
    Scene::each(BOTH, |scene, writer| {
        assert_eq!([0, 1, 0, 1].map(|sequence| writer.write(0, sequence, "a")), [Ok(0), Ok(1), Ok(0), Ok(1)]);
        writer.commit().unwrap();
        scene.await_log(0, "a a COMMIT");
    });
}

#[test]
fn a_new_producer_aborts_and_fences_the_old() {
    Scene::each(BOTH, |scene, old| {
        old.write(0, 0, "a").unwrap();
        old.commit_offset(1, |_| ()).unwrap();
        let new = scene.writer("one", old.protocol);
        assert_eq!((new.id, new.epoch), (old.id, old.epoch + 2));
        assert_eq!(scene.committed(true), Ok(-1));

        assert_eq!(old.produce(10 + old.protocol, 0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(old.send_offset(3 + old.protocol, 2, |_| ()), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        let refusals = [old.add(&[0]).pop(), old.commit().err(), old.abort().err(), old.init().err()];
        assert_eq!(refusals, [Some(ErrorCode::PRODUCER_FENCED); 4]);
        new.write(0, 0, "c").unwrap();
        new.commit().unwrap();
        scene.await_log(0, "a ABORT c COMMIT");
    });
}

#[test]
fn a_producer_raises_its_own_epoch_once_however_often_it_asks() {
    Scene::each(&[1], |_, first| {
        let second = first.init().unwrap();
        assert_eq!(first.init().map(Writer::stamp), Ok((first.id, first.epoch + 1)));
        assert_eq!(second.init().map(Writer::stamp), Ok((first.id, first.epoch + 2)));
        assert_eq!(first.init().err(), Some(ErrorCode::PRODUCER_FENCED));
    });
}

#[test]
fn a_transaction_that_outlasts_its_timeout_is_aborted_and_its_producer_can_recover() {
    Scene::each(&[2], |scene, mut slow| {
        slow.timeout_ms = 1000;
        let slow = slow.init().unwrap();
        slow.write(0, 0, "a").unwrap();
        scene.await_log(0, "a ABORT");
        assert_eq!(slow.write(0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(slow.commit().err(), Some(ErrorCode::INVALID_TXN_STATE));
        assert_eq!(slow.abort().map(Writer::stamp), Ok((slow.id, slow.epoch + 1)));
        assert_eq!(slow.init().map(Writer::stamp), Ok((slow.id, slow.epoch + 1)));
    });
}

#[test]
fn strange_ids_and_timeouts_are_refused() {
    Scene::each(BOTH, |_, writer| {
        let edited = |edit: fn(&mut Writer<'_>)| {
            let mut edited = writer.clone();
            edit(&mut edited);
            edited
        };
        assert_eq!(edited(|one| one.name.clear()).init().err(), Some(ErrorCode::INVALID_REQUEST));
        assert_eq!(edited(|one| one.epoch = -1).init().err(), Some(ErrorCode::INVALID_REQUEST));
        for untimely in [edited(|one| one.timeout_ms = 0), edited(|one| one.timeout_ms = 900_001)] {
            assert_eq!(untimely.init().err(), Some(ErrorCode::INVALID_TRANSACTION_TIMEOUT));
        }
        for stranger in [edited(|one| one.name.push('x')), edited(|one| one.id += 1_000_000)] {
            let refusals = [stranger.write(0, 0, "a").err(), stranger.commit().err()];
            assert_eq!(refusals, [Some(ErrorCode::INVALID_PRODUCER_ID_MAPPING); 2]);
        }
    });
}
