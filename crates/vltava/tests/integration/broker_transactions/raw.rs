//! A producer and a consumer that send exactly the requests that a test tells them to.

use std::io::{Read, Write};
use std::net::TcpStream;

use vltava_wire::messages::*;
use vltava_wire::records::{BatchHeader, Batches, ProducerStamp};
use vltava_wire::{BufferPool, frame};

use crate::support::*;

pub(super) type Outcome<T = ()> = Result<T, ErrorCode>;

/// What a broker says while it starts its coordinators, or writes markers.
const NOT_YET: [ErrorCode; 5] = [
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::CONCURRENT_TRANSACTIONS,
    ErrorCode::NOT_ENOUGH_REPLICAS,
];

/// A topic of two partitions and a group, on a cluster of one broker.
pub(super) struct Scene {
    pub(super) rig: Rig,
    pub(super) topic: String,
}

impl Scene {
    pub(super) fn new() -> Self {
        let rig = Rig::new();
        let scene = Self { topic: rig.topic::<Text, Text>("t", 2).name().into(), rig };
        for key_type in [0, 1] {
            let request = FindCoordinatorRequest { key: scene.rig.id.clone(), key_type };
            scene.settle(&request, 3, |response| response.error_code).unwrap();
        }
        scene
    }

    /// Runs `test` in each of these versions of the protocol that the broker offers.
    pub(super) fn each(protocols: &[i16], test: impl Fn(&Self, Writer<'_>)) {
        for &protocol in protocols {
            let scene = Self::new();
            let versions = scene.call(
                &ApiVersionsRequest { client_software_name: "test".into(), client_software_version: "1".into() },
                3,
            );
            if protocol == 1 || versions.level(ApiVersionsResponse::TRANSACTION_VERSION) >= protocol {
                println!("transaction version {protocol}");
                test(&scene, scene.writer("one", protocol));
            }
        }
    }

    pub(super) fn call<R: Request>(&self, request: &R, version: i16) -> R::Response {
        let (mut stream, mut length) = (TcpStream::connect(&self.rig.bootstrap).unwrap(), [0; 4]);
        stream.write_all(&frame::write_request(request, version, 1, "test").unwrap().join()).unwrap();
        stream.read_exact(&mut length).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut body).unwrap();
        frame::read_response::<R>(body.into(), version, 1).unwrap()
    }

    /// Asks until the answer is a final one.
    pub(super) fn settle<R: Request>(
        &self,
        request: &R,
        version: i16,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Outcome<R::Response> {
        let mut last = None;
        eventually(|| !NOT_YET.contains(&code(last.insert(self.call(request, version)))));
        last.map(|response| code(&response).ok().map(|()| response)).unwrap()
    }

    /// A new producer with the transactional id `name`.
    pub(super) fn writer(&self, name: &str, protocol: i16) -> Writer<'_> {
        let name = format!("{}-{name}", self.rig.id);
        Writer { scene: self, name, protocol, timeout_ms: 60_000, id: -1, epoch: -1 }.init().unwrap()
    }

    /// All of a partition that this isolation level shows.
    pub(super) fn fetch_request(&self, partition: i32, isolation_level: i8) -> FetchRequest {
        let partitions = vec![FetchPartition { partition, partition_max_bytes: 1 << 20, ..Default::default() }];
        let topics = vec![FetchTopic { name: self.topic.clone(), partitions, ..Default::default() }];
        FetchRequest { isolation_level, topics, ..Default::default() }
    }

    pub(super) fn fetch(&self, request: &FetchRequest) -> FetchedPartition {
        self.call(request, 12).topics.remove(0).partitions.remove(0)
    }

    /// Waits until a partition holds these words and markers.
    #[track_caller]
    pub(super) fn await_log(&self, partition: i32, expected: &str) {
        let log = || contents(&self.fetch(&self.fetch_request(partition, 0)));
        eventually(|| log().split_whitespace().count() >= expected.split_whitespace().count());
        assert_eq!(log(), expected);
    }

    /// The offset that a reader of committed records is given for `timestamp` in partition 0.
    pub(super) fn stable_offset_for(&self, timestamp: i64) -> i64 {
        let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
        let topics = vec![ListOffsetsTopic { name: self.topic.clone(), partitions }];
        self.call(&ListOffsetsRequest { isolation_level: 1, topics, ..Default::default() }, 7).topics[0].partitions[0]
            .offset
    }

    /// The group's offset in partition 0.
    pub(super) fn committed(&self, require_stable: bool) -> Outcome<i64> {
        let topics = Some(vec![TopicPartitions { name: self.topic.clone(), partitions: vec![0] }]);
        let request = OffsetFetchRequest { group_id: self.rig.id.clone(), topics, require_stable };
        let found = self.settle(&request, 7, |response| response.error_code)?.topics.remove(0).partitions.remove(0);
        found.error_code.ok().map(|()| found.offset)
    }
}

/// The words in a fetch, with `COMMIT` and `ABORT` for the markers.
pub(super) fn contents(fetched: &FetchedPartition) -> String {
    let mut words = Vec::new();
    for batch in Batches::new(fetched.records.join()).map(Result::unwrap) {
        let mut records = batch.records(&BufferPool::new(0)).unwrap();
        let mut reader = records.reader();
        while let Some((_, record)) = reader.read().unwrap() {
            words.push(match (batch.header().is(BatchHeader::CONTROL), record.key.unwrap()) {
                (true, [0, 0, 0, 0]) => "ABORT".into(),
                (true, [0, 0, 0, 1]) => "COMMIT".into(),
                (_, word) => word.escape_ascii().to_string(),
            });
        }
    }
    words.join(" ")
}

/// A transactional producer in one epoch.
#[derive(Clone)]
pub(super) struct Writer<'a> {
    scene: &'a Scene,
    pub(super) name: String,
    pub(super) protocol: i16,
    pub(super) timeout_ms: i32,
    pub(super) id: i64,
    pub(super) epoch: i16,
}

impl Writer<'_> {
    /// Asks for a fresh epoch, saying which one it has.
    pub(super) fn init(&self) -> Outcome<Self> {
        let request = InitProducerIdRequest {
            transactional_id: Some(self.name.clone()),
            transaction_timeout_ms: self.timeout_ms,
            producer_id: self.id,
            producer_epoch: self.epoch,
        };
        let response = self.scene.settle(&request, 4, |response| response.error_code)?;
        Ok(Self { id: response.producer_id, epoch: response.producer_epoch, ..self.clone() })
    }

    /// Each partition's error code.
    pub(super) fn add(&self, partitions: &[i32]) -> Vec<ErrorCode> {
        let request = AddPartitionsRequest {
            transactional_id: self.name.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics: vec![TopicPartitions { name: self.scene.topic.clone(), partitions: partitions.into() }],
        };
        let mut outcomes = Vec::new();
        eventually(|| {
            outcomes = self.scene.call(&request, 3).topics.remove(0).partitions;
            !NOT_YET.contains(&outcomes[0].error_code)
        });
        outcomes.sort_by_key(|outcome| outcome.partition);
        outcomes.iter().map(|outcome| outcome.error_code).collect()
    }

    /// Writes, after adding the partition if the protocol asks for that.
    pub(super) fn write(&self, partition: i32, sequence: i32, words: &str) -> Outcome<i64> {
        if self.protocol == 1 {
            self.add(&[partition])[0].ok()?;
        }
        self.produce(self.version(PRODUCE_THAT_ADDS), partition, sequence, words)
    }

    pub(super) fn produce(&self, version: i16, partition: i32, sequence: i32, words: &str) -> Outcome<i64> {
        // With old timestamps, a marker would start a new segment, and one fetch would not reach it.
        let mut batch = batch_at(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64, words);
        batch.header.attributes |= BatchHeader::TRANSACTIONAL;
        batch.header.producer = ProducerStamp { id: self.id, epoch: self.epoch, sequence };
        let partitions = vec![ProducePartition { partition, records: batch.to_pieces() }];
        let topics = vec![ProduceTopic { name: self.scene.topic.clone(), partitions }];
        let request =
            ProduceRequest { transactional_id: Some(self.name.clone()), acks: -1, timeout_ms: 30_000, topics };
        let response = self.scene.settle(&request, version, |response| response.topics[0].partitions[0].error_code)?;
        Ok(response.topics[0].partitions[0].base_offset)
    }

    /// Commits an offset in partition 0, after adding the group if the protocol asks for that.
    pub(super) fn commit_offset(&self, offset: i64, edit: impl FnOnce(&mut TxnOffsetCommitRequest)) -> Outcome {
        let (transactional_id, group_id) = (self.name.clone(), self.scene.rig.id.clone());
        let add = AddOffsetsRequest { transactional_id, producer_id: self.id, producer_epoch: self.epoch, group_id };
        if self.protocol == 1 {
            self.scene.settle(&add, 3, |response| response.error_code)?;
        }
        self.send_offset(self.version(TXN_OFFSET_COMMIT_THAT_ADDS), offset, edit)
    }

    pub(super) fn send_offset(
        &self,
        version: i16,
        offset: i64,
        edit: impl FnOnce(&mut TxnOffsetCommitRequest),
    ) -> Outcome {
        let partitions = vec![TxnOffsetCommitPartition { offset, ..Default::default() }];
        let mut request = TxnOffsetCommitRequest {
            transactional_id: self.name.clone(),
            group_id: self.scene.rig.id.clone(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics: vec![TxnOffsetCommitTopic { name: self.scene.topic.clone(), partitions }],
            ..Default::default()
        };
        edit(&mut request);
        self.scene.settle(&request, version, |response| response.topics[0].partitions[0].error_code).map(drop)
    }

    pub(super) fn commit(&self) -> Outcome<Self> {
        self.end(true)
    }

    pub(super) fn abort(&self) -> Outcome<Self> {
        self.end(false)
    }

    /// The id and the epoch, to compare.
    pub(super) fn stamp(self) -> (i64, i16) {
        (self.id, self.epoch)
    }

    fn end(&self, committed: bool) -> Outcome<Self> {
        let transactional_id = self.name.clone();
        let request = EndTxnRequest { transactional_id, producer_id: self.id, producer_epoch: self.epoch, committed };
        let response =
            self.scene.settle(&request, self.version(END_TXN_THAT_RAISES), |response| response.error_code)?;
        Ok(match self.protocol {
            1 => self.clone(),
            _ => Self { id: response.producer_id, epoch: response.producer_epoch, ..self.clone() },
        })
    }

    fn version(&self, first_of_the_second_protocol: i16) -> i16 {
        first_of_the_second_protocol - i16::from(self.protocol == 1)
    }
}
