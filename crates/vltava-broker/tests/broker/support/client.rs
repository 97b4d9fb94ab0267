//! One blocking connection, and shorthands for the common requests.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use vltava_wire::messages::*;
use vltava_wire::records::{Batch, Batches, SealedBatch};
use vltava_wire::{BufferPool, ErrorCode, Pieces, Uuid, frame};

use super::PATIENCE;

pub(crate) struct Client {
    pub(crate) stream: TcpStream,
    sent: i32,
    received: i32,
}

impl Client {
    pub(crate) fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, sent: 0, received: 0 }
    }

    pub(crate) fn send<R: Request>(&mut self, request: &R, version: i16) -> io::Result<()> {
        self.sent += 1;
        self.stream.write_all(&frame::write_request(request, version, self.sent, "test").unwrap().join())
    }

    pub(crate) fn receive<R: Request>(&mut self, version: i16) -> io::Result<R::Response> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut body)?;
        self.received += 1;
        Ok(frame::read_response::<R>(body.into(), version, self.received).unwrap())
    }

    /// Sends a fetch and returns when the broker has it. It travels with another request, whose response shows that.
    pub(crate) fn start_fetch(&mut self, request: &FetchRequest) {
        let ping = frame::write_request(&ApiVersionsRequest::default(), 0, self.sent + 1, "test").unwrap();
        let fetch = frame::write_request(request, BY_NAME, self.sent + 2, "test").unwrap();
        self.sent += 2;
        self.stream.write_all(&[ping.join(), fetch.join()].concat()).unwrap();
        self.receive::<ApiVersionsRequest>(0).unwrap();
    }

    /// Notes that a request will get no response.
    pub(crate) fn expect_no_response(&mut self) {
        self.received += 1;
    }

    pub(crate) fn is_closed(&mut self) -> bool {
        match self.stream.read(&mut [0]) {
            Ok(read) => read == 0,
            Err(error) => !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut),
        }
    }

    pub(crate) fn call_in<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        self.send(request, version).unwrap();
        self.receive::<R>(version).unwrap()
    }

    pub(crate) fn call<R: Request>(&mut self, request: R) -> R::Response {
        self.call_in(&request, *R::VERSIONS.end())
    }

    pub(crate) fn create_topic(&mut self, topic: CreatableTopic) -> CreatedTopic {
        self.call(CreateTopicsRequest { topics: vec![topic], ..Default::default() }).topics.remove(0)
    }

    pub(crate) fn create(&mut self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Result<Uuid, ErrorCode> {
        let configs = configs.iter().map(|&(name, value)| ConfigValue { name: name.into(), value: Some(value.into()) });
        let topic = CreatableTopic { name: name.into(), configs: configs.collect(), ..Default::default() };
        let created = self.create_topic(CreatableTopic { num_partitions: partitions, ..topic });
        created.error_code.ok().map(|()| created.topic_id)
    }

    pub(crate) fn delete(&mut self, name: &str) -> Result<(), ErrorCode> {
        self.call(DeleteTopicsRequest { names: vec![name.into()], timeout_ms: 0 }).topics[0].error_code.ok()
    }

    pub(crate) fn metadata(&mut self, name: &str) -> MetadataTopic {
        let topics = Some(vec![MetadataRequestTopic { name: Some(name.into()), ..Default::default() }]);
        self.call(MetadataRequest { topics, ..Default::default() }).topics.remove(0)
    }

    pub(crate) fn producer_id(&mut self) -> i64 {
        let response = self.call(InitProducerIdRequest::default());
        response.error_code.ok().unwrap();
        response.producer_id
    }

    pub(crate) fn produce_bytes(&mut self, records: Pieces) -> ProducedPartition {
        self.call(produce_request(records)).topics.remove(0).partitions.remove(0)
    }

    /// Appends to partition 0 of `t`, like all the shorthands below.
    pub(crate) fn produce(&mut self, batch: SealedBatch) -> Result<i64, ErrorCode> {
        let produced = self.produce_bytes(batch.to_pieces());
        produced.error_code.ok().map(|()| produced.base_offset)
    }

    pub(crate) fn fetch(&mut self, offset: i64) -> FetchedPartition {
        self.call_in(&fetch_request(offset), BY_NAME).topics.remove(0).partitions.remove(0)
    }

    /// All that can be read, as `offset key=value`.
    pub(crate) fn read_all(&mut self) -> Vec<String> {
        let (mut position, mut all) = (self.offset_for(ListOffsetsPartition::EARLIEST), Vec::new());
        loop {
            let fetched = self.fetch(position);
            fetched.error_code.ok().unwrap();
            if position == fetched.high_watermark {
                return all;
            }
            all.extend(records_in(&fetched, position));
            position = batches_in(&fetched).last().unwrap().header().next_offset();
        }
    }

    pub(crate) fn list_offset(&mut self, timestamp: i64) -> ListedOffset {
        let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
        let topics = vec![ListOffsetsTopic { name: "t".into(), partitions }];
        self.call(ListOffsetsRequest { topics, ..Default::default() }).topics.remove(0).partitions.remove(0)
    }

    pub(crate) fn offset_for(&mut self, timestamp: i64) -> i64 {
        let listed = self.list_offset(timestamp);
        listed.error_code.ok().unwrap();
        listed.offset
    }

    pub(crate) fn delete_records(&mut self, offset: i64) -> Result<i64, ErrorCode> {
        let partitions = vec![DeleteRecordsPartition { partition: 0, offset }];
        let topics = vec![DeleteRecordsTopic { name: "t".into(), partitions }];
        let trimmed = self.call(DeleteRecordsRequest { topics, timeout_ms: 0 }).topics.remove(0).partitions.remove(0);
        trimmed.error_code.ok().map(|()| trimmed.low_watermark)
    }

    /// Commits for group `g`, as a consumer that is no member of it.
    pub(crate) fn commit(&mut self, offset: i64, metadata: &str) -> Result<(), ErrorCode> {
        self.call(commit_request(offset, metadata)).topics[0].partitions[0].error_code.ok()
    }

    pub(crate) fn committed(&mut self) -> CommittedPartition {
        let topics = Some(vec![TopicPartitions { name: "t".into(), partitions: vec![0] }]);
        let request = OffsetFetchRequest { group_id: "g".into(), topics, ..Default::default() };
        self.call(request).topics.remove(0).partitions.remove(0)
    }
}

/// The last version of Fetch that names its topics.
pub(crate) const BY_NAME: i16 = 12;

pub(crate) fn produce_request(records: Pieces) -> ProduceRequest {
    let topics = vec![ProduceTopic { name: "t".into(), partitions: vec![ProducePartition { partition: 0, records }] }];
    ProduceRequest { acks: -1, topics, ..Default::default() }
}

pub(crate) fn fetch_request(fetch_offset: i64) -> FetchRequest {
    let partitions = vec![FetchPartition { fetch_offset, partition_max_bytes: 1 << 20, ..Default::default() }];
    FetchRequest {
        topics: vec![FetchTopic { name: "t".into(), partitions, ..Default::default() }],
        ..Default::default()
    }
}

pub(crate) fn commit_request(offset: i64, metadata: &str) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitPartition { partition: 0, offset, leader_epoch: 7, metadata: metadata.into() }];
    let topics = vec![OffsetCommitTopic { name: "t".into(), partitions }];
    OffsetCommitRequest { group_id: "g".into(), topics, ..Default::default() }
}

pub(crate) fn batches_in(fetched: &FetchedPartition) -> Vec<Batch> {
    Batches::new(fetched.records.join()).map(Result::unwrap).collect()
}

pub(crate) fn records_in(fetched: &FetchedPartition, from: i64) -> Vec<String> {
    let mut all = Vec::new();
    for batch in batches_in(fetched) {
        let mut records = batch.records(&BufferPool::new(0)).unwrap();
        records.skip_to(from).unwrap();
        let mut reader = records.reader();
        while let Some((offset, record)) = reader.read().unwrap() {
            let key = record.key.map(|key| format!("{}=", key.escape_ascii())).unwrap_or_default();
            all.push(format!("{offset} {key}{}", record.value.unwrap_or_default().escape_ascii()));
        }
    }
    all
}
