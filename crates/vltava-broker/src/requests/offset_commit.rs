//! OffsetCommit. Offsets never expire, and a failing disk is called by its name: `KAFKA_STORAGE_ERROR`.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::groups::{Caller, Committed, Place};
use crate::limits;
use crate::node::Node;

impl Handler for OffsetCommitRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(mut self, &Call { node, .. }: &Call<'_>) -> OffsetCommitResponse {
        let mut offsets = Vec::new();
        let topics = std::mem::take(&mut self.topics).into_iter().map(|OffsetCommitTopic { name, partitions }| {
            let partitions = partitions.into_iter().map(|sent| {
                let partition = sent.partition;
                let outcome = check(node, &name, sent).map(|offset| offsets.push(offset));
                PartitionOutcome { partition, error_code: outcome.err().unwrap_or_default() }
            });
            TopicOutcomes { partitions: partitions.collect(), name }
        });
        let mut topics: Vec<_> = topics.collect();
        if let Err(error_code) = commit(node, &self, offsets) {
            let outcomes = topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            outcomes.filter(|one| one.error_code == ErrorCode::NONE).for_each(|one| one.error_code = error_code);
        }
        OffsetCommitResponse { throttle_time_ms: 0, topics }
    }
}

fn check(node: &Node, topic: &str, sent: OffsetCommitPartition) -> Result<(Place, Committed), ErrorCode> {
    let OffsetCommitPartition { partition, offset, leader_epoch, metadata } = sent;
    let topic = node.topics.get(topic)?;
    topic.partition(partition)?;
    if metadata.len() > limits::OFFSET_METADATA_BYTES {
        return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
    }
    Ok((Place { topic_id: topic.id.0, partition }, Committed { offset, leader_epoch, metadata }))
}

fn commit(node: &Node, request: &OffsetCommitRequest, offsets: Vec<(Place, Committed)>) -> Result<(), ErrorCode> {
    let (mut registry, now) = (node.coordinator.lock(), node.host.now());
    let (member_id, instance_id) = (request.member_id.as_str(), request.group_instance_id.as_deref());
    let group = match request.generation_id {
        ..0 => registry.group_or_new(&request.group_id, now)?,
        _ => registry.groups.get_mut(&request.group_id).ok_or(ErrorCode::ILLEGAL_GENERATION)?,
    };
    group.admit_commit(Caller { member_id, instance_id, generation: request.generation_id }, now)?;
    registry.offsets.commit(&request.group_id, offsets).map_err(|refusal| refusal.code)
}
