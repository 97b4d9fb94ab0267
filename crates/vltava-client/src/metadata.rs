//! What the cluster looked like when it was last asked.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_wire::messages::{MetadataResponse, MetadataTopic};
use vltava_wire::{ErrorCode, TopicPartition, Uuid};

use crate::{Error, Result};

/// A topic that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicInfo {
    /// Tells this topic from an earlier one of the same name. Zero on a cluster that has no ids.
    pub id: Uuid,
    /// How many partitions it has.
    pub partitions: NonZeroU32,
}

/// Where a partition's requests go.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) address: Arc<str>,
    pub(crate) leader_epoch: i32,
    pub(crate) topic_id: Uuid,
}

#[derive(Debug)]
pub(crate) struct Metadata {
    brokers: BTreeMap<i32, Arc<str>>,
    controller: i32,
    topics: BTreeMap<String, MetadataTopic>,
}

impl Metadata {
    pub(crate) fn new(response: MetadataResponse) -> Self {
        Self {
            brokers: response
                .brokers
                .iter()
                .map(|broker| (broker.node_id, address(&broker.host, broker.port)))
                .collect(),
            controller: response.controller_id,
            topics: response.topics.into_iter().map(|topic| (topic.name.clone(), topic)).collect(),
        }
    }

    pub(crate) fn brokers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.brokers.values()
    }

    pub(crate) fn into_brokers(self) -> BTreeMap<i32, Arc<str>> {
        self.brokers
    }

    pub(crate) fn broker(&self, id: i32) -> Option<&Arc<str>> {
        self.brokers.get(&id)
    }

    pub(crate) fn controller(&self) -> Result<&Arc<str>> {
        self.broker(self.controller).ok_or_else(|| Error::refused("the cluster", ErrorCode::NOT_CONTROLLER))
    }

    pub(crate) fn info(&self, name: &str) -> Result<TopicInfo> {
        let topic = self.topic(name)?;
        let partitions = NonZeroU32::new(topic.partitions.len() as u32)
            .ok_or_else(|| Error::refused(format_args!("topic `{name}`"), ErrorCode::LEADER_NOT_AVAILABLE))?;
        Ok(TopicInfo { id: topic.topic_id, partitions })
    }

    pub(crate) fn route(&self, partition: &TopicPartition) -> Result<Route> {
        let topic = self.topic(&partition.topic)?;
        let found = topic.partitions.iter().find(|found| found.partition == partition.partition);
        let found = found.ok_or_else(|| Error::refused(partition, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION))?;
        let address = self.brokers.get(&found.leader_id).cloned();
        let address = address.ok_or_else(|| Error::refused(partition, ErrorCode::LEADER_NOT_AVAILABLE))?;
        Ok(Route { address, leader_epoch: found.leader_epoch, topic_id: topic.topic_id })
    }

    pub(crate) fn topic(&self, name: &str) -> Result<&MetadataTopic> {
        match self.topics.get(name).map(|topic| (topic, topic.error_code)) {
            Some((topic, ErrorCode::NONE)) => Ok(topic),
            Some((_, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) => Err(Error::UnknownTopic { topic: name.into() }),
            Some((_, code)) => Err(Error::refused(format_args!("topic `{name}`"), code)),
            None => Err(Error::unanswered(format_args!("topic `{name}`"))),
        }
    }
}

pub(crate) fn address(host: &str, port: i32) -> Arc<str> {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }.into()
}

/// Gathers neighbouring entries of one topic, as requests want them. `topic` makes the request's entry for each.
pub(crate) fn by_topic<'a, P, T>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, P)>,
    mut topic: impl FnMut(String, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics: Vec<(&str, Vec<P>)> = Vec::new();
    for (partition, entry) in entries {
        match topics.last_mut() {
            Some((name, entries)) if **name == *partition.topic => entries.push(entry),
            _ => topics.push((&partition.topic, vec![entry])),
        }
    }
    topics.into_iter().map(|(name, entries)| topic(name.into(), entries)).collect()
}
