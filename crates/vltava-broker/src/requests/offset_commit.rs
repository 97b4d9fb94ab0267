//! OffsetCommit. Offsets never expire, and a failing disk is called by its name: `KAFKA_STORAGE_ERROR`.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested, fail_the_rest};
use crate::groups::{Caller, Committed};
use crate::limits;
use crate::node::Node;
use crate::topics::Place;

impl Handler for OffsetCommitRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(mut self, &Call { node, .. }: &Call<'_>) -> OffsetCommitResponse {
        let mut offsets = Vec::new();
        let topics = std::mem::take(&mut self.topics).into_iter().map(|OffsetCommitTopic { name, partitions }| {
            let partitions = partitions.into_iter().map(|sent| {
                let OffsetCommitPartition { partition, offset, leader_epoch, metadata } = sent;
                let checked = check(node, &name, partition, Committed { offset, leader_epoch, metadata });
                let outcome = checked.map(|offset| offsets.push(offset));
                PartitionOutcome { partition, error_code: outcome.err().unwrap_or_default() }
            });
            TopicOutcomes { partitions: partitions.collect(), name }
        });
        let mut topics: Vec<_> = topics.collect();
        if let Err(code) = commit(node, &self, offsets) {
            fail_the_rest(&mut topics, code);
        }
        OffsetCommitResponse { throttle_time_ms: 0, topics }
    }
}

pub(super) fn check(
    node: &Node,
    topic: &str,
    partition: i32,
    sent: Committed,
) -> Result<(Place, Committed), ErrorCode> {
    let place = node.topics.place(topic, partition)?;
    if sent.metadata.len() > limits::OFFSET_METADATA_BYTES {
        return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
    }
    Ok((place, sent))
}

fn commit(node: &Node, request: &OffsetCommitRequest, offsets: Vec<(Place, Committed)>) -> Result<(), ErrorCode> {
    let (mut registry, now) = (node.coordinator.lock(), node.host.now());
    let (member_id, instance_id) = (request.member_id.as_str(), request.group_instance_id.as_deref());
    let caller = Caller { member_id, instance_id, generation: request.generation_id };
    registry.group_to_commit(&request.group_id, caller, now)?.admit_commit(caller, now)?;
    registry.commit(&request.group_id, None, offsets)
}
