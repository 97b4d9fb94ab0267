//! A conversation with a new embedded broker, whose directory must open afterwards.
//!
//! The input is requests, each after its length in two bytes.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use bytes::{Buf, Bytes};
use vltava_broker::{Broker, Options};
use vltava_wire::frame;
use vltava_wire::messages::*;
use vltava_wire::records::{Compression, ProducerStamp};

use crate::batches;

/// A request may wait for as long as it likes, or want no answer.
const PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 30_000 } else { 50 });

fn turn<R: Request>(request: R) -> Vec<u8> {
    frame::write_request(&request, *R::VERSIONS.end().min(&12), 1, "").unwrap().join()[2..].into()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let (name, group_id, id) = (|| "t".to_owned(), || "g".to_owned(), || "x".to_owned());
    let produce = |transactional_id, producer| {
        let records = batches::sample(Compression::None, producer).to_pieces();
        let topics = vec![ProduceTopic { name: name(), partitions: vec![ProducePartition { partition: 0, records }] }];
        turn(ProduceRequest { transactional_id, acks: -1, timeout_ms: 0, topics })
    };
    let setting = ConfigValue { name: "cleanup.policy".into(), value: Some("compact,delete".into()) };
    let topic = CreatableTopic { name: name(), configs: vec![setting], ..Default::default() };
    let start =
        [turn(CreateTopicsRequest { topics: vec![topic], ..Default::default() }), produce(None, ProducerStamp::NONE)];

    macro_rules! about_the_partition {
        ($request:ident, $topic:ident $(, $field:ident: $value:expr)*) => {
            turn($request {
                topics: vec![$topic { name: name(), partitions: vec![Default::default()], ..Default::default() }],
                $($field: $value,)*
                ..Default::default()
            })
        };
    }
    let join = JoinGroupRequest {
        group_id: group_id(),
        session_timeout_ms: 1000,
        group_instance_id: Some("i".into()),
        protocol_type: "p".into(),
        protocols: vec![Default::default()],
        ..Default::default()
    };
    let producer =
        InitProducerIdRequest { transactional_id: Some(id()), transaction_timeout_ms: 1000, ..Default::default() };
    #[allow(clippy::needless_update, reason = "some of the messages have more fields")]
    let conversations = [
        vec![
            about_the_partition!(FetchRequest, FetchTopic),
            about_the_partition!(ListOffsetsRequest, ListOffsetsTopic),
        ],
        vec![
            about_the_partition!(DeleteRecordsRequest, DeleteRecordsTopic),
            about_the_partition!(EpochEndRequest, EpochEndRequestTopic),
        ],
        vec![
            about_the_partition!(OffsetCommitRequest, OffsetCommitTopic, group_id: group_id()),
            turn(OffsetFetchRequest { group_id: group_id(), ..Default::default() }),
            turn(DeleteGroupsRequest { group_ids: vec![group_id()] }),
        ],
        vec![
            turn(join),
            turn(SyncGroupRequest { group_id: group_id(), ..Default::default() }),
            turn(HeartbeatRequest { group_id: group_id(), ..Default::default() }),
            turn(DescribeGroupsRequest { group_ids: vec![group_id()], ..Default::default() }),
            turn(LeaveGroupRequest { group_id: group_id(), members: vec![Default::default()], ..Default::default() }),
        ],
        vec![
            turn(producer),
            turn(AddOffsetsRequest { transactional_id: id(), group_id: group_id(), ..Default::default() }),
            produce(Some(id()), ProducerStamp { id: 0, epoch: 0, sequence: 0 }),
            turn(EndTxnRequest { transactional_id: id(), ..Default::default() }),
        ],
        vec![
            turn(MetadataRequest::default()),
            turn(DescribeConfigsRequest { resources: vec![Default::default()], ..Default::default() }),
            turn(AlterConfigsRequest { resources: vec![Default::default()], ..Default::default() }),
            turn(CreatePartitionsRequest { topics: vec![Default::default()], ..Default::default() }),
        ],
    ];
    conversations.map(|turns| [start.concat(), turns.concat()].concat()).into()
}

pub(crate) fn accepts(mut input: &[u8]) -> bool {
    let dir = tempfile::tempdir().unwrap();
    let (broker, mut connection, mut is_answered) = (start(dir.path()), None, true);
    while let Ok(length) = input.try_get_u16() {
        let (request, rest) = input.split_at(input.len().min(length.into()));
        let mut socket = connection.take().unwrap_or_else(|| TcpStream::connect(broker.address()).unwrap());
        connection = ask(&mut socket, Bytes::copy_from_slice(request)).is_ok().then_some(socket);
        (input, is_answered) = (rest, is_answered && connection.is_some());
    }
    drop(broker);
    start(dir.path());
    is_answered
}

fn start(dir: &Path) -> Broker {
    Broker::start(Options::new(dir).sync(false)).unwrap()
}

fn ask(socket: &mut TcpStream, request: Bytes) -> io::Result<()> {
    let framed = || [&(request.len() as u32).to_be_bytes(), &request[..]].concat().into();
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(&with_checksums(request.clone()).unwrap_or_else(framed))?;
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    socket.read_exact(&mut vec![0; u32::from_be_bytes(length) as usize])
}

/// The frame for a request to produce, with its batches resealed.
fn with_checksums(request: Bytes) -> Option<Bytes> {
    let (header, rest) = frame::read_request_header(request).ok().filter(|it| it.0.api_key == ProduceRequest::KEY)?;
    let mut produce: ProduceRequest = frame::read_request(rest, header.version).ok()?;
    for partition in produce.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
        partition.records = batches::resealed(partition.records.join()).into();
    }
    Some(frame::write_request(&produce, header.version, 1, "").ok()?.join())
}
