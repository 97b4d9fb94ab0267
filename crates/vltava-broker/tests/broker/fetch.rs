//! Reading, waiting to read, and finding offsets.

use vltava_wire::messages::*;
use vltava_wire::records::Compression;
use vltava_wire::{ErrorCode, Uuid};

use crate::support::*;

fn first(mut response: FetchResponse) -> FetchedPartition {
    response.topics.remove(0).partitions.remove(0)
}

fn long_poll(offset: i64, min_bytes: usize) -> FetchRequest {
    FetchRequest { max_wait_ms: i32::MAX, min_bytes: min_bytes as i32, ..fetch_request(offset) }
}

#[test]
fn every_version_reads_by_name_or_by_id() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    client.produce(batch(&["a", "b"])).unwrap();
    let mut request = fetch_request(1);
    request.topics[0].topic_id = client.metadata("t").topic_id;
    for version in FetchRequest::VERSIONS {
        let fetched = first(client.call_in(&request, version));
        assert_eq!((records_in(&fetched, 1), fetched.high_watermark), (vec!["1 b".into()], 2));
    }
    request.topics[0].topic_id = Uuid(7);
    assert_eq!(first(client.call(request)).error_code, ErrorCode::UNKNOWN_TOPIC_ID);
}

#[test]
fn an_offset_outside_the_log_is_refused_without_waiting() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    client.produce(batch(&["a", "b"])).unwrap();
    client.delete_records(1).unwrap();
    for offset in [i64::MIN, 0, 3, i64::MAX] {
        assert_eq!(first(client.call_in(&long_poll(offset, 1), BY_NAME)).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    }
    assert_eq!((client.fetch(2).error_code, client.fetch(2).log_start_offset), (ErrorCode::NONE, 1));
}

#[test]
fn byte_limits_hold_except_for_the_responses_first_batch() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    let size = batch(&["a"]).size() as i32;
    (0..3).for_each(|_| _ = client.produce(batch(&["a"])).unwrap());
    let mut batches_within = |max_bytes, partition_max_bytes| {
        let mut request = FetchRequest { max_bytes, ..fetch_request(0) };
        request.topics[0].partitions = vec![FetchPartition { partition_max_bytes, ..Default::default() }; 2];
        let response = client.call_in(&request, BY_NAME);
        response.topics[0].partitions.iter().map(|fetched| batches_in(fetched).len()).collect::<Vec<_>>()
    };
    assert_eq!(batches_within(i32::MAX, 2 * size + 10), [2, 2]);
    assert_eq!(batches_within(4 * size, i32::MAX), [3, 1]);
    assert_eq!(batches_within(i32::MAX, 1), [1, 0]);
    assert_eq!(batches_within(-1, i32::MAX), [1, 0]);
}

#[test]
fn a_long_poll_ends_when_enough_has_come_and_requests_behind_it_wait() {
    let (rig, mut producer) = Rig::with_topic(&[]);
    let mut consumer = rig.client();
    consumer.start_fetch(&long_poll(0, 3 * batch(&["a"]).size()));
    consumer.send(&produce_request(batch(&["behind"]).to_pieces()), 9).unwrap();
    (0..3).for_each(|offset| assert_eq!(producer.produce(batch(&["a"])), Ok(offset)));
    assert_eq!(records_in(&first(consumer.receive::<FetchRequest>(BY_NAME).unwrap()), 0), ["0 a", "1 a", "2 a"]);
    assert_eq!(consumer.receive::<ProduceRequest>(9).unwrap().topics[0].partitions[0].base_offset, 3);
}

#[test]
fn a_long_poll_ends_when_its_time_is_up_or_its_topic_goes() {
    let (rig, mut admin) = Rig::with_topic(&[]);
    let (mut consumer, started) = (rig.client(), std::time::Instant::now());
    let fetched = first(consumer.call_in(&FetchRequest { max_wait_ms: 30, ..long_poll(0, 1) }, BY_NAME));
    assert!(fetched.records.size() == 0 && started.elapsed().as_millis() >= 30);

    consumer.start_fetch(&long_poll(0, 1));
    admin.delete("t").unwrap();
    let fetched = first(consumer.receive::<FetchRequest>(BY_NAME).unwrap());
    assert_eq!(fetched.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn no_session_is_opened() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    let opening = client.call_in(&FetchRequest { session_epoch: 0, ..fetch_request(0) }, BY_NAME);
    assert_eq!((opening.error_code, opening.session_id), (ErrorCode::NONE, 0));
    let incremental = client.call_in(&FetchRequest { session_id: 5, session_epoch: 1, ..fetch_request(0) }, BY_NAME);
    assert_eq!(incremental.error_code, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn offsets_are_found_by_time_inside_batches() {
    let (_rig, mut client) = Rig::with_topic(&[("retention.ms", "-1"), ("segment.ms", "15")]);
    assert_eq!([client.offset_for(0), client.offset_for(ListOffsetsPartition::MAX_TIMESTAMP)], [-1, -1]);
    for times in [[10, 30, 20], [25, 70, 70], [40, 50, 60]] {
        client.produce(seal(&times.map(|time| record("a", time)), Compression::Lz4)).unwrap();
    }
    assert_eq!([0, 11, 30, 31, 70, 71].map(|time| client.offset_for(time)), [0, 1, 1, 4, 4, -1]);
    let highest = client.list_offset(ListOffsetsPartition::MAX_TIMESTAMP);
    assert_eq!((highest.offset, highest.timestamp), (4, 70));
    client.delete_records(2).unwrap();
    assert_eq!([11, -2, -1].map(|time| client.offset_for(time)), [2, 2, 9]);
}

#[test]
fn leader_epochs_reveal_that_a_lost_tail_was_written_over() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    client.produce(batch(&["kept"])).unwrap();
    let kept = std::fs::read(&rig.segments()[0]).unwrap();
    client.produce(batch(&["lost"])).unwrap();
    let old = batches_in(&client.fetch(1))[0].header().leader_epoch;
    rig.stop();
    std::fs::write(&rig.segments()[0], kept).unwrap();

    let mut client = rig.start().unwrap();
    client.produce(batch(&["other", "records"])).unwrap();
    let new = client.metadata("t").partitions[0].leader_epoch;
    let mut end_of = |leader_epoch| {
        let partitions = vec![EpochEndRequestPartition { leader_epoch, ..Default::default() }];
        let topics = vec![EpochEndRequestTopic { name: "t".into(), partitions }];
        let end = client.call(EpochEndRequest { topics, ..Default::default() }).topics.remove(0).partitions.remove(0);
        (end.leader_epoch, end.end_offset)
    };
    assert_eq!([end_of(old), end_of(new), end_of(new + 1)], [(old, 1), (new, 3), (-1, -1)]);
    for (believed, code) in [(old, ErrorCode::FENCED_LEADER_EPOCH), (new + 1, ErrorCode::UNKNOWN_LEADER_EPOCH)] {
        let mut request = fetch_request(2);
        request.topics[0].partitions[0].current_leader_epoch = believed;
        assert_eq!(first(client.call_in(&request, BY_NAME)).error_code, code);
    }
}
