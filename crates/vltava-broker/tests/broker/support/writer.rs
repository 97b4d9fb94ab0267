//! A transactional producer for the topic `t` and the group `g`, and a reader of what it commits.

use std::collections::BTreeSet;

use vltava_wire::messages::*;
use vltava_wire::records::BatchHeader;
use vltava_wire::{ErrorCode, Pieces};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Writer {
    pub(crate) protocol: i16,
    pub(crate) id: i64,
    pub(crate) epoch: i16,
}

impl Writer {
    pub(crate) const TIMEOUT_MS: i32 = 600_000;

    /// Takes the transactional id over.
    pub(crate) fn new(client: &mut Client, protocol: i16) -> Self {
        let (transactional_id, transaction_timeout_ms) = (Some("w".into()), Self::TIMEOUT_MS);
        let request = InitProducerIdRequest { transactional_id, transaction_timeout_ms, ..Default::default() };
        let mut response = InitProducerIdResponse::default();
        eventually(|| {
            response = client.call(request.clone());
            response.error_code != ErrorCode::CONCURRENT_TRANSACTIONS
        });
        response.error_code.ok().unwrap();
        Self { protocol, id: response.producer_id, epoch: response.producer_epoch }
    }

    pub(crate) fn add(self, client: &mut Client, partition: i32) -> Result<(), ErrorCode> {
        let (producer_id, producer_epoch) = (self.id, self.epoch);
        let topics = vec![TopicPartitions { name: "t".into(), partitions: vec![partition] }];
        let request = AddPartitionsRequest { transactional_id: "w".into(), producer_id, producer_epoch, topics };
        client.call(request).topics[0].partitions[0].error_code.ok()
    }

    /// Adds the partition first, if the protocol asks for that.
    pub(crate) fn write(
        self,
        client: &mut Client,
        partition: i32,
        sequence: i32,
        record: &str,
    ) -> Result<i64, ErrorCode> {
        if self.protocol == 1 {
            self.add(client, partition)?;
        }
        self.produce(client, partition, sequence, record)
    }

    pub(crate) fn produce(
        self,
        client: &mut Client,
        partition: i32,
        sequence: i32,
        record: &str,
    ) -> Result<i64, ErrorCode> {
        let mut batch = stamped(self.id, self.epoch, sequence, &[record]);
        batch.header.attributes |= BatchHeader::TRANSACTIONAL;
        let mut request = ProduceRequest { transactional_id: Some("w".into()), ..produce_request(batch.to_pieces()) };
        request.topics[0].partitions[0].partition = partition;
        let produced = client.call_in(&request, self.version(PRODUCE_THAT_ADDS)).topics.remove(0).partitions.remove(0);
        produced.error_code.ok().map(|()| produced.base_offset)
    }

    pub(crate) fn commit_offset(self, client: &mut Client, offset: i64) -> Result<(), ErrorCode> {
        let (transactional_id, group_id, producer_id, producer_epoch) =
            ("w".to_owned(), "g".to_owned(), self.id, self.epoch);
        if self.protocol == 1 {
            let (transactional_id, group_id) = (transactional_id.clone(), group_id.clone());
            client
                .call(AddOffsetsRequest { transactional_id, producer_id, producer_epoch, group_id })
                .error_code
                .ok()?;
        }
        let partitions = vec![TxnOffsetCommitPartition { offset, ..Default::default() }];
        let topics = vec![TxnOffsetCommitTopic { name: "t".into(), partitions }];
        let request = TxnOffsetCommitRequest {
            transactional_id,
            group_id,
            producer_id,
            producer_epoch,
            topics,
            ..Default::default()
        };
        client.call_in(&request, self.version(TXN_OFFSET_COMMIT_THAT_ADDS)).topics[0].partitions[0].error_code.ok()
    }

    /// The producer that goes on.
    pub(crate) fn end(self, client: &mut Client, committed: bool) -> Result<Self, ErrorCode> {
        let (producer_id, producer_epoch) = (self.id, self.epoch);
        let request = EndTxnRequest { transactional_id: "w".into(), producer_id, producer_epoch, committed };
        let response = client.call_in(&request, self.version(END_TXN_THAT_RAISES));
        response.error_code.ok()?;
        Ok(if self.protocol == 1 {
            self
        } else {
            Self { id: response.producer_id, epoch: response.producer_epoch, ..self }
        })
    }

    fn version(self, first_of_the_second_protocol: i16) -> i16 {
        first_of_the_second_protocol - i16::from(self.protocol == 1)
    }
}

impl Client {
    /// What a reader of committed records gets from `position` on, or `None` while a transaction is open.
    pub(crate) fn read_committed(&mut self, partition: i32, mut position: i64) -> Option<Vec<String>> {
        let mut all = Vec::new();
        loop {
            let mut request = FetchRequest { isolation_level: 1, ..fetch_request(position) };
            request.topics[0].partitions[0].partition = partition;
            let fetched = self.call_in(&request, BY_NAME).topics.remove(0).partitions.remove(0);
            fetched.error_code.ok().unwrap();
            if position == fetched.last_stable_offset {
                return (position == fetched.high_watermark).then_some(all);
            }
            let (mut unreached, mut aborting) = (fetched.aborted_transactions.clone(), BTreeSet::new());
            for batch in batches_in(&fetched) {
                let header = batch.header();
                let reached = unreached.extract_if(.., |aborted| aborted.first_offset < header.next_offset());
                aborting.extend(reached.map(|aborted| aborted.producer_id));
                if header.is(BatchHeader::CONTROL) {
                    aborting.remove(&header.producer.id);
                } else if !aborting.contains(&header.producer.id) {
                    let records = Pieces::from(bytes::Bytes::copy_from_slice(batch.bytes()));
                    all.extend(records_in(&FetchedPartition { records, ..Default::default() }, position));
                }
                position = header.next_offset();
            }
        }
    }

    /// The offset of `g` in partition 0, or `None` while one is pending.
    pub(crate) fn stable_offset(&mut self) -> Option<i64> {
        let topics = Some(vec![TopicPartitions { name: "t".into(), partitions: vec![0] }]);
        let request = OffsetFetchRequest { group_id: "g".into(), topics, require_stable: true };
        let found = self.call(request).topics.remove(0).partitions.remove(0);
        (found.error_code != ErrorCode::UNSTABLE_OFFSET_COMMIT).then_some(found.offset)
    }
}
