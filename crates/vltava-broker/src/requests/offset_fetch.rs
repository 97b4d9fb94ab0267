//! OffsetFetch.

use std::collections::{BTreeMap, BTreeSet};

use vltava_wire::Uuid;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::groups::{Committed, Place};

impl Handler for OffsetFetchRequest {
    fn items(&self) -> usize {
        count_nested(self.topics.as_deref().unwrap_or_default(), |topic| topic.partitions.len())
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> OffsetFetchResponse {
        let offsets = &node.coordinator.lock().offsets;
        let topics = match self.topics {
            Some(wanted) => {
                let mut seen = BTreeSet::new();
                let topics = wanted.into_iter().map(|TopicPartitions { name, partitions }| {
                    let topic_id = node.topics.get(&name).ok().map(|topic| topic.id.0);
                    let partitions = partitions.into_iter().filter_map(|partition| {
                        let place = topic_id.map(|topic_id| Place { topic_id, partition });
                        let committed = place.and_then(|place| offsets.get(&self.group_id, place));
                        place.is_none_or(|place| seen.insert(place)).then(|| describe(partition, committed))
                    });
                    CommittedTopic { partitions: partitions.collect(), name }
                });
                topics.collect()
            }
            None => {
                let mut by_name = BTreeMap::<_, Vec<_>>::new();
                for (place, committed) in offsets.of(&self.group_id) {
                    if let Some(topic) = node.topics.by_id(Uuid(place.topic_id)) {
                        by_name.entry(topic.name.clone()).or_default().push(describe(place.partition, Some(committed)));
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
