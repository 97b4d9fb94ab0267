//! Messages in their frames.

#![allow(clippy::unwrap_used)]

use bytes::Bytes;
use vltava_wire::frame::*;
use vltava_wire::messages::*;
use vltava_wire::{Error, Uuid};

fn metadata_request() -> MetadataRequest {
    let topic = MetadataRequestTopic { topic_id: Uuid::ZERO, name: Some("t".into()) };
    MetadataRequest { topics: Some(vec![topic]), allow_auto_topic_creation: false, ..Default::default() }
}

#[test]
fn both_encodings_have_the_protocols_bytes() {
    let bytes = |version| write_request(&metadata_request(), version, 7, "c").unwrap().join();
    assert_eq!(bytes(4), &b"\0\0\0\x13\0\x03\0\x04\0\0\0\x07\0\x01c\0\0\0\x01\0\x01t\0"[..]);
    assert_eq!(bytes(9), &b"\0\0\0\x14\0\x03\0\x09\0\0\0\x07\0\x01c\0\x02\x02t\0\0\0\0\0"[..]);
}

#[test]
fn a_request_comes_back_in_every_version() {
    for version in 4..=*MetadataRequest::VERSIONS.end() {
        let frame = write_request(&metadata_request(), version, 7, "c").unwrap().join().slice(4..);
        let (header, rest) = read_request_header(frame).unwrap();
        assert_eq!(header, RequestHeader { api_key: 3, version, correlation_id: 7, client_id: Some("c".into()) });
        assert_eq!(read_request::<MetadataRequest>(rest, version).unwrap(), metadata_request());
    }
}

#[test]
fn large_batches_are_not_copied() {
    let records = Bytes::from(vec![1; 100_000]);
    let partitions = vec![ProducePartition { partition: 0, records: records.clone().into() }];
    let request = ProduceRequest { topics: vec![ProduceTopic { name: "t".into(), partitions }], ..Default::default() };
    let frame = write_request(&request, 9, 1, "c").unwrap();
    assert!(frame.0.iter().any(|piece| piece.as_ptr() == records.as_ptr()));
}

#[test]
fn unknown_tagged_fields_are_skipped() {
    let frame = Bytes::from_static(b"\0\0\0\x07\x01\x05\x02ab\0\0\0\x09\0\x1b\x01\x00\x01z");
    let response = read_response::<HeartbeatRequest>(frame, 4, 7).unwrap();
    assert_eq!((response.throttle_time_ms, response.error_code.0), (9, 27));
}

#[test]
fn a_length_that_lies_is_refused_before_anything_is_allocated() {
    let refusal = read_request::<MetadataRequest>(Bytes::from_static(b"\x7f\xff\xff\xff"), 1).unwrap_err();
    assert!(matches!(refusal, Error::Malformed(_)), "{refusal}");
    let mut many_tiny_topics = 8_000_000i32.to_be_bytes().to_vec();
    many_tiny_topics.resize(16_000_004, 0);
    let refusal = read_request::<MetadataRequest>(many_tiny_topics.into(), 1).unwrap_err();
    assert!(matches!(refusal, Error::TooLarge { .. }), "{refusal}");
}

#[test]
fn a_name_too_long_for_its_field_is_refused() {
    let request = HeartbeatRequest { group_id: "g".repeat(40_000), ..Default::default() };
    assert!(matches!(write_request(&request, 4, 1, "c"), Err(Error::TooLarge { limit: 32767, .. })));
}

#[test]
fn every_cut_of_a_response_is_an_error() {
    let partitions = vec![FetchedPartition { records: Bytes::from_static(b"records").into(), ..Default::default() }];
    let response =
        FetchResponse { topics: vec![FetchedTopic { partitions, ..Default::default() }], ..Default::default() };
    for version in FetchRequest::VERSIONS {
        let frame = write_response::<FetchRequest>(&response, version, 1).unwrap().join().slice(4..);
        assert_eq!(read_response::<FetchRequest>(frame.clone(), version, 1).unwrap(), response);
        assert!((0..frame.len()).all(|cut| read_response::<FetchRequest>(frame.slice(..cut), version, 1).is_err()));
    }
}
