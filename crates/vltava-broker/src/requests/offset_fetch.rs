//! OffsetFetch.

use std::collections::{BTreeMap, BTreeSet};

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, Uuid};

use super::{Call, Handler, count_nested};
use crate::groups::Committed;
use crate::topics::Place;

impl Handler for OffsetFetchRequest {
    fn items(&self) -> usize {
        count_nested(self.topics.as_deref().unwrap_or_default(), |topic| topic.partitions.len())
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> OffsetFetchResponse {
        let offsets = &node.coordinator.lock().offsets;
        let look_up = |place: Place| match self.require_stable && offsets.is_pending(&self.group_id, place) {
            true => {
                CommittedPartition { error_code: ErrorCode::UNSTABLE_OFFSET_COMMIT, ..describe(place.partition, None) }
            }
            false => describe(place.partition, offsets.get(&self.group_id, place)),
        };
        let topics = match self.topics {
            Some(wanted) => {
                let mut seen = BTreeSet::new();
                let topics = wanted.into_iter().map(|TopicPartitions { name, partitions }| {
                    let topic_id = node.topics.get(&name).ok().map(|topic| topic.id.0);
                    let partitions = partitions.into_iter().filter_map(|partition| {
                        match topic_id.map(|topic_id| Place { topic_id, partition }) {
                            Some(place) => seen.insert(place).then(|| look_up(place)),
                            None => Some(describe(partition, None)),
                        }
                    });
                    CommittedTopic { partitions: partitions.collect(), name }
                });
                topics.collect()
            }
            None => {
                let mut by_name = BTreeMap::<_, Vec<_>>::new();
                for place in offsets.places(&self.group_id) {
                    if let Some(topic) = node.topics.by_id(Uuid(place.topic_id)) {
                        by_name.entry(topic.name.clone()).or_default().push(look_up(place));
                    }
                }
                by_name
                    .into_iter()
                    .map(|(name, partitions)| CommittedTopic { name: name.to_string(), partitions })
                    .collect()
            }
        };
        OffsetFetchResponse { topics, ..Default::default() }
    }
}

fn describe(partition: i32, committed: Option<&Committed>) -> CommittedPartition {
    match committed.cloned() {
        Some(Committed { offset, leader_epoch, metadata }) => {
            CommittedPartition { partition, offset, leader_epoch, metadata, ..Default::default() }
        }
        None => CommittedPartition { partition, ..Default::default() },
    }
}
