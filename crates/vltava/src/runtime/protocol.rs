//! What members tell each other during a rebalance.
//!
//! It is the standard consumer protocol, so Kafka's tools can show who reads what. A task is named by its input
//! partitions, never by its place in the topology. Our own fields go in the user data, after a version; a later
//! version may only add to the end.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, Bytes};
use vltava_wire::TopicPartition;
use vltava_wire::messages::{ConsumerAssignment, ConsumerProtocol, ConsumerSubscription, TopicPartitions};

use super::assignor::Candidate;
use crate::task::{Blueprint, TaskId};
use crate::{Error, ErrorKind, Result};

const VERSION: [u8; 2] = 1u16.to_be_bytes();

/// Translates between this process's tasks and the group's bytes.
pub(super) struct Protocol {
    tasks: BTreeMap<TopicPartition, TaskId>,
}

impl Protocol {
    pub(super) fn new(blueprint: &Blueprint) -> Self {
        let inputs =
            blueprint.tasks().flat_map(|task| blueprint.inputs(task).map(move |(partition, _)| (partition, task)));
        Self { tasks: inputs.collect() }
    }

    pub(super) fn write_subscription(&self, candidate: &Candidate) -> Result<Bytes> {
        let topics: BTreeSet<_> = self.tasks.keys().map(|partition| partition.topic.to_string()).collect();
        let subscription = ConsumerSubscription {
            topics: topics.into_iter().collect(),
            user_data: [&VERSION[..], &(candidate.threads as u16).to_be_bytes()].concat().into(),
            owned_partitions: self.partitions(&candidate.owned),
            generation_id: candidate.generation,
        };
        subscription.to_bytes().map_err(malformed)
    }

    pub(super) fn read_subscription(&self, bytes: Bytes) -> Result<Candidate> {
        let mut subscription = ConsumerSubscription::from_bytes(bytes).map_err(malformed)?;
        let _version = subscription.user_data.try_get_u16().map_err(malformed)?;
        Ok(Candidate {
            threads: subscription.user_data.try_get_u16().map_err(malformed)?.into(),
            owned: each(&subscription.owned_partitions)
                .filter_map(|partition| self.tasks.get(&partition).copied())
                .collect(),
            generation: subscription.generation_id,
        })
    }

    pub(super) fn write_assignment(&self, tasks: &BTreeSet<TaskId>) -> Result<Bytes> {
        ConsumerAssignment { partitions: self.partitions(tasks), user_data: Bytes::from_static(&VERSION) }
            .to_bytes()
            .map_err(malformed)
    }

    pub(super) fn read_assignment(&self, bytes: Bytes) -> Result<BTreeSet<TaskId>> {
        let assignment = ConsumerAssignment::from_bytes(bytes).map_err(malformed)?;
        let task = |partition| {
            self.tasks.get(&partition).copied().ok_or_else(|| {
                let problem = format!(
                    "the group assigned {partition}, which this instance does not read; \
                     all instances with one `application.id` must have the same topology and topics"
                );
                Error::new(ErrorKind::Topology, problem)
            })
        };
        each(&assignment.partitions).map(task).collect()
    }

    fn partitions(&self, tasks: &BTreeSet<TaskId>) -> Vec<TopicPartitions> {
        let mut topics = BTreeMap::<&str, Vec<i32>>::new();
        for (partition, _) in self.tasks.iter().filter(|(_, task)| tasks.contains(task)) {
            topics.entry(&partition.topic).or_default().push(partition.partition);
        }
        topics.into_iter().map(|(name, partitions)| TopicPartitions { name: name.into(), partitions }).collect()
    }
}

fn each(topics: &[TopicPartitions]) -> impl Iterator<Item = TopicPartition> {
    topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|&number| TopicPartition::new(topic.name.as_str(), number)))
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Kafka, format!("cannot understand another member of the group: {cause}"))
}
