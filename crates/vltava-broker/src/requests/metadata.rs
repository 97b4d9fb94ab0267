//! Metadata. A topic that is created on request is there at once, where Kafka has the client ask again.

use std::collections::BTreeSet;
use std::sync::Arc;

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, Uuid};

use super::{Call, Handler};
use crate::node::{NODE_ID, Node};
use crate::refusal::Refusal;
use crate::topics::{Overrides, Topic, TopicConfig, check_name};

impl Handler for MetadataRequest {
    fn items(&self) -> usize {
        self.topics.as_ref().map_or(0, Vec::len)
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> MetadataResponse {
        let may_create = self.allow_auto_topic_creation && node.options.auto_create_topics;
        let look_up = |(topic_id, name): (Uuid, String)| {
            let found = match topic_id {
                Uuid::ZERO => by_name(node, &name, may_create).map_err(|refusal| refusal.code),
                id => node.topics.by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID),
            };
            match found {
                Ok(topic) => describe(node, &topic),
                Err(error_code) => MetadataTopic { error_code, name, topic_id, ..Default::default() },
            }
        };
        let topics = match self.topics {
            Some(wanted) => distinct(wanted).map(look_up).collect(),
            None => node.topics.all().iter().map(|topic| describe(node, topic)).collect(),
        };
        let (host, port) = (node.advertised.host.clone(), node.advertised.port);
        MetadataResponse {
            brokers: vec![MetadataBroker { node_id: NODE_ID, host, port, rack: None }],
            cluster_id: Some(node.identity.cluster_id.clone()),
            controller_id: NODE_ID,
            topics,
            ..Default::default()
        }
    }
}

/// Each topic once, by its id if it has one and otherwise by its name.
fn distinct(wanted: Vec<MetadataRequestTopic>) -> impl Iterator<Item = (Uuid, String)> {
    let mut seen = BTreeSet::new();
    let keys = wanted.into_iter().map(|MetadataRequestTopic { topic_id, name }| {
        (topic_id, name.filter(|_| topic_id == Uuid::ZERO).unwrap_or_default())
    });
    keys.filter(move |key| seen.insert(key.clone()))
}

fn by_name(node: &Node, name: &str, may_create: bool) -> Result<Arc<Topic>, Refusal> {
    check_name(name)?;
    match node.topics.get(name) {
        Err(_) if may_create => node.topics.create(name, 1, TopicConfig::new(Overrides::new())?, false),
        found => Ok(found?),
    }
}

fn describe(node: &Node, topic: &Topic) -> MetadataTopic {
    let partitions = (0..topic.partitions.len() as i32).map(|partition| MetadataPartition {
        partition,
        leader_id: NODE_ID,
        leader_epoch: node.identity.epoch,
        replica_nodes: vec![NODE_ID],
        isr_nodes: vec![NODE_ID],
        ..Default::default()
    });
    MetadataTopic {
        name: topic.name.to_string(),
        topic_id: topic.id,
        partitions: partitions.collect(),
        ..Default::default()
    }
}
