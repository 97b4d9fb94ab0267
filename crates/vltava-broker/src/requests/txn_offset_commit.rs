//! TxnOffsetCommit. The offsets are pending until their transaction ends.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::offset_commit::check;
use super::{Call, Handler, count_nested, fail_the_rest};
use crate::groups::{Caller, Committed, check_group_id};
use crate::topics::Place;
use crate::transactions::{Participant, Producer, Protocol};

const FIRST_VERSION_WITH_ABORTABLE: i16 = 4;

impl Handler for TxnOffsetCommitRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(mut self, call: &Call<'_>) -> TransactionOutcomes {
        let mut offsets = Vec::new();
        let topics = std::mem::take(&mut self.topics).into_iter().map(|TxnOffsetCommitTopic { name, partitions }| {
            let partitions = partitions.into_iter().map(|sent| {
                let TxnOffsetCommitPartition { partition, offset, leader_epoch, metadata } = sent;
                let checked = check(call.node, &name, partition, Committed { offset, leader_epoch, metadata });
                let outcome = checked.map(|offset| offsets.push(offset));
                PartitionOutcome { partition, error_code: outcome.err().unwrap_or_default() }
            });
            TopicOutcomes { partitions: partitions.collect(), name }
        });
        let mut topics: Vec<_> = topics.collect();
        if let Err(code) = commit(call, &self, offsets) {
            fail_the_rest(&mut topics, code);
        }
        TransactionOutcomes { throttle_time_ms: 0, topics }
    }
}

fn commit(
    call: &Call<'_>,
    request: &TxnOffsetCommitRequest,
    offsets: Vec<(Place, Committed)>,
) -> Result<(), ErrorCode> {
    let (&Call { node, header, .. }, group_id) = (call, &request.group_id);
    check_group_id(group_id)?;
    let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
    let protocol = Protocol::of(header.version, TXN_OFFSET_COMMIT_THAT_ADDS);
    let mut ledger = node.ledger();
    let admitted =
        ledger.admit_write(&request.transactional_id, producer, Participant::Group(group_id.clone()), protocol);
    admitted.map_err(|code| match code {
        ErrorCode::TRANSACTION_ABORTABLE if header.version < FIRST_VERSION_WITH_ABORTABLE => {
            ErrorCode::INVALID_TXN_STATE
        }
        ErrorCode::CONCURRENT_TRANSACTIONS => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        other => other,
    })?;

    let (member_id, instance_id) = (request.member_id.as_str(), request.group_instance_id.as_deref());
    let caller = Caller { member_id, instance_id, generation: request.generation_id };
    let mut registry = node.coordinator.lock();
    registry.group_to_commit(group_id, caller, node.host.now())?.admit_transactional_commit(caller)?;
    registry.commit(group_id, Some(producer.id), offsets)
}
