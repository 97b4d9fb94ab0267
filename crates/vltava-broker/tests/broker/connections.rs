//! Whatever a client sends, it can lose only its own connection.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::atomic::AtomicBool;

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, frame};

use crate::support::*;

fn framed<R: Request>(request: R) -> Vec<u8> {
    frame::write_request(&request, *R::VERSIONS.end(), 1, "test").unwrap().join().into()
}

#[test]
fn a_newer_client_is_told_which_versions_there_are() {
    let rig = Rig::new();
    let mut client = rig.client();
    client.send(&ApiVersionsRequest::default(), 99).unwrap();
    let response = client.receive::<ApiVersionsRequest>(0).unwrap();
    assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(response.api_keys[0], ApiVersion { api_key: 0, min_version: 0, max_version: 12 });
    assert_eq!(client.call(ApiVersionsRequest::default()).api_keys, response.api_keys);
}

#[test]
fn a_request_that_is_malformed_or_too_large_closes_its_connection_only() {
    let (rig, mut bystander) = Rig::with_topic(&[]);
    let requests = [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"\0\0\0\0".to_vec(),
        b"\0\0\0\x0a\x7f\x7f\0\0\0\0\0\x01\0\0".to_vec(),
        b"\0\0\0\x0a\0\x03\x7f\x7f\0\0\0\x01\0\0".to_vec(),
        b"\0\0\0\x0e\0\x03\0\x01\0\0\0\x01\0\0\x7f\xff\xff\xff".to_vec(),
        framed(DescribeGroupsRequest { group_ids: vec![String::new(); 200_001], ..Default::default() }),
    ];
    for (number, request) in requests.iter().enumerate() {
        let mut client = rig.client();
        client.stream.write_all(request).unwrap();
        assert!(client.is_closed(), "request {number}");
        assert_eq!(bystander.produce(batch(&["a"])), Ok(number as i64));
    }
}

#[test]
fn a_client_that_hangs_up_is_not_waited_for() {
    let (_rig, mut client) = Rig::with_topic(&[]);
    client.send(&FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..fetch_request(0) }, BY_NAME).unwrap();
    client.stream.shutdown(Shutdown::Write).unwrap();
    assert!(client.is_closed());
}

#[test]
fn mangled_requests_cause_no_panic_and_leave_a_directory_that_opens() {
    static BROKER_PANICKED: AtomicBool = AtomicBool::new(false);
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        BROKER_PANICKED.fetch_or(std::thread::current().name().is_some_and(|name| name.starts_with("vltava-")), SeqCst);
        report(panic);
    }));
    let (mut rig, mut client) = Rig::with_topic(&[("cleanup.policy", "compact,delete"), ("segment.ms", "1")]);
    let (name, group_id) = (|| "t".to_owned(), || "g".to_owned());
    let mut fetch = fetch_request(0);
    fetch.topics[0].topic_id = client.metadata("t").topic_id;
    let listed = ListOffsetsTopic { name: name(), partitions: vec![Default::default()] };
    let trimmed = DeleteRecordsTopic { name: name(), partitions: vec![Default::default()] };
    let configs = vec![ConfigValue { name: "segment.ms".into(), value: Some("1000".into()) }];
    let created = CreatableTopic { name: "u".into(), configs, ..Default::default() };
    let join = JoinGroupRequest {
        group_id: group_id(),
        session_timeout_ms: 1000,
        group_instance_id: Some("i".into()),
        protocol_type: "p".into(),
        protocols: vec![Default::default()],
        ..Default::default()
    };
    let samples = [
        framed(produce_request(batch(&["a=1"]).to_pieces())),
        framed(fetch),
        framed(commit_request(1, "m")),
        framed(join),
        framed(ListOffsetsRequest { topics: vec![listed], ..Default::default() }),
        framed(DeleteRecordsRequest { topics: vec![trimmed], timeout_ms: 0 }),
        framed(CreateTopicsRequest { topics: vec![created], ..Default::default() }),
        framed(SyncGroupRequest { group_id: group_id(), ..Default::default() }),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let mut request = random.choice(&samples).unwrap().clone();
        mangle(&mut request[4..], &mut random);
        let mut sender = rig.client();
        sender.stream.write_all(&request).unwrap();
        sender.stream.shutdown(Shutdown::Write).unwrap();
        sender.stream.read_to_end(&mut Vec::new()).unwrap();

        // With a checksum that fits, the damage reaches the checks behind it.
        let mut batch = stamped(random.i64(0..1 << 40), 0, 0, &["a=1", "b="]);
        let mut body = batch.body.to_vec();
        mangle(&mut body, &mut random);
        batch.body = body.into();
        batch.header.base_timestamp = random.choice([now(), now(), -1, i64::MIN, i64::MAX]).unwrap();
        let _ = client.produce(batch);
    }
    let end = client.offset_for(ListOffsetsPartition::LATEST);
    assert_eq!(rig.restart().produce(batch(&["a=1"])), Ok(end));
    assert!(end > 0 && !BROKER_PANICKED.load(SeqCst));
}

fn mangle(bytes: &mut [u8], random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..3) {
        let any = random.u8(..);
        bytes[random.usize(..bytes.len())] = random.choice([0, 1, 0x7f, 0x80, 0xff, any]).unwrap();
    }
}
