//! Which batches are let in, and how they are stored.

use bytes::Bytes;
use vltava_wire::messages::*;
use vltava_wire::records::{BatchBuilder, BatchHeader, Compression, SealedBatch};
use vltava_wire::{BufferPool, ErrorCode, Pieces};

use crate::support::*;

fn edited(edit: impl FnOnce(&mut SealedBatch)) -> Pieces {
    let mut batch = batch(&["a=1", "b=2"]);
    edit(&mut batch);
    batch.to_pieces()
}

#[test]
fn a_batch_is_stored_in_its_own_compression_unless_the_topic_has_one() {
    for (setting, forced) in
        [("producer", None), ("lz4", Some(Compression::Lz4)), ("uncompressed", Some(Compression::None))]
    {
        let (_rig, mut client) = Rig::with_topic(&[("compression.type", setting)]);
        for codec in Compression::ALL {
            let offset = client.produce(seal(&[record("a=1", now()), record("b=", now())], codec)).unwrap();
            let fetched = client.fetch(offset);
            assert_eq!(records_in(&fetched, offset), [format!("{offset} a=1"), format!("{} b=", offset + 1)]);
            assert_eq!(batches_in(&fetched)[0].header().compression(), Ok(forced.unwrap_or(codec)));
        }
    }
}

#[test]
fn a_faulty_batch_is_refused_with_the_reason_and_leaves_nothing() {
    let (_rig, mut client) = Rig::with_topic(&[("cleanup.policy", "compact"), ("max.message.bytes", "200")]);
    let whole = edited(|_| ()).join();
    let flipped = |at: usize| Pieces::from(Bytes::from([&whole[..at], &[whole[at] ^ 3], &whole[at + 1..]].concat()));
    let mut swapped = BatchBuilder::default();
    [0, 2, 2].into_iter().for_each(|delta| swapped.push_at(delta, &record("a=1", now())));
    let swapped = swapped.seal(Compression::Gzip, &BufferPool::new(0)).unwrap();
    let cases = [
        (flipped(70), ErrorCode::CORRUPT_MESSAGE, "checksum"),
        (flipped(16), ErrorCode::INVALID_RECORD, "format 1"),
        (edited(|batch| batch.header.attributes = Compression::Zstd as i16), ErrorCode::CORRUPT_MESSAGE, "zstd"),
        (Pieces::default(), ErrorCode::INVALID_RECORD, "one whole batch"),
        (whole.slice(..70).into(), ErrorCode::INVALID_RECORD, "one whole batch"),
        (Pieces(vec![whole.clone(), whole.clone()]), ErrorCode::INVALID_RECORD, "one whole batch"),
        (edited(|batch| batch.header.last_offset_delta = 5), ErrorCode::INVALID_RECORD, "as many as"),
        (edited(|batch| batch.body.truncate(12)), ErrorCode::INVALID_RECORD, "lengths"),
        (edited(|batch| batch.header.base_offset = 3), ErrorCode::INVALID_RECORD, "base offset"),
        (edited(|batch| batch.header.producer.id = 3), ErrorCode::INVALID_RECORD, "sequence"),
        (edited(|batch| batch.header.attributes = BatchHeader::CONTROL), ErrorCode::INVALID_RECORD, "control"),
        (
            edited(|batch| batch.header.attributes = BatchHeader::TRANSACTIONAL),
            ErrorCode::INVALID_RECORD,
            "producer id",
        ),
        (swapped.to_pieces(), ErrorCode::INVALID_RECORD, "consecutive"),
        (batch(&["a=1", "keyless"]).to_pieces(), ErrorCode::INVALID_RECORD, "without a key"),
        (batch(&["a=1"; 30]).to_pieces(), ErrorCode::MESSAGE_TOO_LARGE, "max.message.bytes of 200"),
        (batch_at(now() + 7_200_000, &["a=1"]).to_pieces(), ErrorCode::INVALID_TIMESTAMP, "after.max.ms"),
    ];
    for (records, code, reason) in cases {
        let produced = client.produce_bytes(records);
        let message = produced.error_message.unwrap();
        assert!(produced.error_code == code && message.contains(reason), "{reason}: {} {message}", produced.error_code);
    }
    assert_eq!(client.produce_bytes(batch(&["a=1", "keyless"]).to_pieces()).record_errors[0].batch_index, 1);
    assert_eq!(client.produce(batch(&["a=1"])), Ok(0));
}

#[test]
fn a_request_that_cannot_be_served_says_why() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    let mut refusal = |edit: fn(&mut ProduceRequest)| {
        let mut request = produce_request(batch(&["a"]).to_pieces());
        edit(&mut request);
        client.call(request).topics[0].partitions[0].error_code
    };
    assert_eq!(refusal(|request| request.acks = 2), ErrorCode::INVALID_REQUIRED_ACKS);
    assert_eq!(refusal(|request| request.topics[0].name = "u".into()), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(refusal(|request| request.topics[0].partitions[0].partition = 1), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn without_acks_there_is_no_response_and_a_failure_closes_the_connection() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    client.send(&ProduceRequest { acks: 0, ..produce_request(batch(&["a"]).to_pieces()) }, 9).unwrap();
    client.expect_no_response();
    assert_eq!(client.read_all(), ["0 a"]);
    client.send(&ProduceRequest { acks: 0, ..produce_request(Pieces::default()) }, 9).unwrap();
    assert!(client.is_closed());
}

#[test]
fn log_append_time_replaces_the_producers_timestamps() {
    let (_rig, mut client) = Rig::with_topic(&[("message.timestamp.type", "LogAppendTime")]);
    let before = now();
    let appended_at = client.produce_bytes(batch_at(5, &["a"]).to_pieces()).log_append_time_ms;
    assert!((before..=now()).contains(&appended_at));
    assert_eq!(client.list_offset(6).timestamp, appended_at);
}

#[test]
fn only_a_syncing_broker_waits_for_the_device() {
    for sync in [false, true] {
        let rig = Rig::with(|options| options.sync(sync));
        let (mut client, syncs) = (rig.client(), || rig.controls.syncs.load(SeqCst));
        client.create("t", 1, &[]).unwrap();
        client.produce(batch(&["first"])).unwrap();
        let before = syncs();
        client.produce(batch(&["second"])).unwrap();
        client.commit(1, "").unwrap();
        assert_eq!(syncs() - before, if sync { 2 } else { 0 });
    }
}
