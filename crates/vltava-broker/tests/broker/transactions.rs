//! Transactions under restarts, crashes, a full disk and a clock that jumps.
//!
//! What the requests answer is tested in `vltava`'s integration suite, which also runs on Apache Kafka.

use std::time::Duration;

use vltava_broker::{Broker, Options};
use vltava_wire::ErrorCode;
use vltava_wire::messages::{ApiVersionsRequest, ApiVersionsResponse};

use crate::support::*;

const DAY: i64 = 24 * 60 * 60 * 1000;

/// A broker that writes nothing in the background, with a topic `t` of two partitions.
fn start(protocol: i16) -> (Rig, Client, Writer) {
    let rig = Rig::with(|options| options.transaction_version(protocol).cleanup_interval(Duration::from_secs(3600)));
    let mut client = rig.client();
    client.create("t", 2, &[("retention.ms", "-1")]).unwrap();
    let writer = Writer::new(&mut client, protocol);
    (rig, client, writer)
}

fn fill(client: &mut Client, writer: Writer) -> Result<(), ErrorCode> {
    writer.write(client, 0, 0, "a")?;
    writer.write(client, 1, 0, "b")?;
    writer.commit_offset(client, 7)
}

/// Waits until nothing is open, and says whether the transaction from [`fill`] is whole. It must otherwise be absent.
fn is_whole(client: &mut Client) -> bool {
    let mut found = None;
    eventually(|| {
        found = client.read_committed(0, 0).zip(client.read_committed(1, 0)).zip(client.stable_offset());
        found.is_some()
    });
    let ((first, second), offset) = found.unwrap();
    match ([first, second].concat().join(", ").as_str(), offset) {
        ("0 a, 0 b", 7) => true,
        ("", -1) => false,
        part => panic!("the transaction is there in part: {part:?}"),
    }
}

#[test]
fn the_transaction_version_is_offered_as_chosen() {
    let level =
        |rig: Rig| rig.client().call(ApiVersionsRequest::default()).level(ApiVersionsResponse::TRANSACTION_VERSION);
    assert_eq!([level(Rig::new()), level(start(1).0)], [2, 1]);
    let rig = Rig::new();
    let refusal = Broker::start_on(&rig.host, Options::new(rig.dir.path()).transaction_version(3)).unwrap_err();
    assert_eq!(refusal.to_string(), "the broker's transaction version must be 1 or 2, not 3");
}

#[test]
fn a_transaction_goes_on_after_a_restart_and_a_batch_that_is_sent_again_is_stored_once() {
    for (protocol, commit) in [(1, true), (1, false), (2, true), (2, false)] {
        let (mut rig, mut client, writer) = start(protocol);
        fill(&mut client, writer).unwrap();
        let mut client = rig.restart();
        assert_eq!((client.read_committed(1, 0), client.stable_offset()), (None, None));
        assert_eq!(writer.produce(&mut client, 0, 0, "a"), Ok(0));
        let next = writer.end(&mut client, commit).unwrap();
        assert_eq!(is_whole(&mut client), commit);

        let mut client = rig.restart();
        assert_eq!(writer.end(&mut client, commit), Ok(next));
        assert_eq!((is_whole(&mut client), client.fetch(0).high_watermark), (commit, 2));
    }
}

#[test]
fn a_partition_that_was_only_added_can_be_written_to_after_a_restart() {
    let (mut rig, mut client, writer) = start(1);
    writer.add(&mut client, 0).unwrap();
    assert_eq!(writer.produce(&mut rig.restart(), 0, 0, "a"), Ok(0));
}

/// Runs a transaction again and again, on a disk that fails one write later each time, and has `recover` judge each.
fn fail_at_each_write(recover: impl Fn(&mut Rig, Writer, Result<Writer, ErrorCode>)) {
    for protocol in [1, 2] {
        for writes in 1.. {
            println!("protocol {protocol}, write {writes}");
            let (mut rig, mut client, writer) = start(protocol);
            rig.controls.writes_until_full.store(writes, SeqCst);
            rig.controls.truncation_fails.store(true, SeqCst);
            let outcome = fill(&mut client, writer).and_then(|()| writer.end(&mut client, true));
            if rig.controls.writes_until_full.load(SeqCst) > 0 {
                assert!(outcome.is_ok() && writes > 9, "{outcome:?}");
                break;
            }
            assert!(matches!(outcome, Ok(_) | Err(ErrorCode::KAFKA_STORAGE_ERROR)), "{outcome:?}");
            recover(&mut rig, writer, outcome);
        }
    }
}

fn mend_disk(rig: &Rig) {
    rig.controls.truncation_fails.store(false, SeqCst);
    rig.controls.disk_is_full.store(false, SeqCst);
}

#[test]
fn a_crash_within_any_write_leaves_a_transaction_whole_if_it_was_acknowledged_and_otherwise_absent() {
    fail_at_each_write(|rig, writer, outcome| {
        rig.stop();
        mend_disk(rig);
        let mut client = rig.start().unwrap();
        Writer::new(&mut client, writer.protocol);
        assert_eq!(is_whole(&mut client), outcome.is_ok());
    });
}

#[test]
fn a_transaction_that_a_full_disk_holds_up_at_any_write_is_finished_once_there_is_room() {
    fail_at_each_write(|rig, writer, outcome| {
        let mut client = rig.client();
        mend_disk(rig);
        if outcome.is_err() {
            fill(&mut client, writer).and_then(|()| writer.end(&mut client, true)).unwrap();
        }
        assert!(is_whole(&mut client));
    });
}

#[test]
fn no_transaction_starts_while_the_last_ones_markers_wait_for_room_even_across_a_restart() {
    let (mut rig, mut client, writer) = start(2);
    fill(&mut client, writer).unwrap();
    rig.controls.writes_until_full.store(2, SeqCst);
    let next = writer.end(&mut client, true).unwrap();
    let mut client = rig.restart();
    assert_eq!(next.add(&mut client, 0), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
    mend_disk(&rig);
    assert!(is_whole(&mut client));
    assert_eq!(next.write(&mut client, 0, 0, "c"), Ok(2));
}

#[test]
fn a_timeout_counts_from_the_transactions_start_even_across_a_restart() {
    for (protocol, refusal) in [(1, ErrorCode::PRODUCER_FENCED), (2, ErrorCode::INVALID_TXN_STATE)] {
        let (mut rig, mut client, writer) = start(protocol);
        let pass_over_half =
            |rig: &Rig| rig.controls.clock_skew_ms.fetch_add(i64::from(Writer::TIMEOUT_MS) * 2 / 3, SeqCst);
        pass_over_half(&rig);
        writer.write(&mut client, 0, 0, "a").unwrap();
        pass_over_half(&rig);
        fill(&mut rig.restart(), writer).unwrap();
        pass_over_half(&rig);
        let mut client = rig.restart();
        assert_eq!(writer.end(&mut client, true), Err(refusal));
        assert!(!is_whole(&mut client));
    }
}

#[test]
fn an_id_is_forgotten_after_a_week_without_use() {
    let (mut rig, _, first) = start(2);
    rig.controls.clock_skew_ms.store(6 * DAY, SeqCst);
    let second = Writer::new(&mut rig.restart(), 2);
    assert_eq!((second.id, second.epoch), (first.id, 1));
    rig.controls.clock_skew_ms.store(14 * DAY, SeqCst);
    let mut client = rig.restart();
    assert_eq!(second.write(&mut client, 0, 0, "a"), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
    assert_ne!(Writer::new(&mut client, 2).id, first.id);
}

#[test]
fn writes_whose_transaction_the_journal_has_lost_are_aborted() {
    let (mut rig, mut client, writer) = start(2);
    fill(&mut client, writer).unwrap();
    rig.stop();
    std::fs::remove_dir_all(rig.dir.path().join("transactions")).unwrap();
    assert!(!is_whole(&mut rig.start().unwrap()));
}

#[test]
fn a_transaction_outlives_its_topic_and_leaves_the_successor_alone() {
    let (_rig, mut client, writer) = start(2);
    fill(&mut client, writer).unwrap();
    client.delete("t").unwrap();
    client.create("t", 2, &[]).unwrap();
    let next = writer.end(&mut client, true).unwrap();
    assert!(!is_whole(&mut client));
    assert_eq!(next.write(&mut client, 0, 0, "c"), Ok(0));
}

#[test]
fn a_producer_cannot_write_outside_its_open_transaction() {
    let (_rig, mut client, writer) = start(2);
    writer.write(&mut client, 0, 0, "a").unwrap();
    assert_eq!(client.produce(stamped(writer.id, writer.epoch, 1, &["b"])), Err(ErrorCode::INVALID_TXN_STATE));
}

#[test]
fn the_rest_of_a_transaction_whose_start_is_deleted_stays_open_and_then_aborted() {
    let (mut rig, mut client) = Rig::with_topic(&[("internal.segment.bytes", "100")]);
    let writer = Writer::new(&mut client, 2);
    (0..3).for_each(|sequence| _ = writer.write(&mut client, 0, sequence, "a").unwrap());
    client.delete_records(2).unwrap();
    eventually(|| rig.segments().len() == 1);
    let mut client = rig.restart();
    assert_eq!((client.fetch(2).last_stable_offset, client.read_committed(0, 2)), (2, None));

    let next = writer.end(&mut client, false).unwrap();
    next.write(&mut client, 0, 0, "b").and_then(|_| next.end(&mut client, true)).unwrap();
    assert_eq!(rig.restart().read_committed(0, 2).unwrap(), ["4 b"]);
}

#[test]
fn transactions_do_not_pile_up_in_the_journals() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let mut writer = Writer::new(&mut client, 2);
    for offset in 0..2500 {
        writer = writer.commit_offset(&mut client, offset).and_then(|()| writer.end(&mut client, true)).unwrap();
    }
    let size = |dir| rig.files(dir, "").iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum::<u64>();
    eventually(|| size("transactions") < 300_000 && size("offsets") < 300_000);
    assert_eq!(rig.restart().stable_offset(), Some(2499));
}
