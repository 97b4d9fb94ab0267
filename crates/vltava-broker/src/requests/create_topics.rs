//! CreateTopics. A topic has one partition unless it asks for more, and can have one replica only.

use std::sync::Arc;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested, repeated};
use crate::limits;
use crate::node::{NODE_ID, Node};
use crate::refusal::Refusal;
use crate::topics::{Topic, TopicConfig};

const DEFAULT: i32 = -1;

impl Handler for CreateTopicsRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.configs.len())
    }

    async fn answer(self, call: &Call<'_>) -> CreateTopicsResponse {
        let repeated = repeated(self.topics.iter().map(|topic| &topic.name));
        let size = |topic: &CreatableTopic| topic.assignments.len().max(topic.num_partitions.max(1) as usize);
        let is_excessive = self.topics.iter().map(size).fold(0, usize::saturating_add) > limits::TOPIC_PARTITIONS;
        let topics = self.topics.iter().map(|wanted| {
            let created = if is_excessive {
                let problem = format!("one request may create at most {} partitions", limits::TOPIC_PARTITIONS);
                Err(Refusal::new(ErrorCode::POLICY_VIOLATION, problem))
            } else if repeated.contains(&wanted.name) {
                Err(Refusal::new(ErrorCode::INVALID_REQUEST, "the request names this topic twice"))
            } else {
                create(call.node, wanted, self.validate_only)
            };
            created.map(|topic| describe(&topic)).unwrap_or_else(|refusal| CreatedTopic {
                name: wanted.name.clone(),
                error_code: refusal.code,
                error_message: refusal.message,
                ..Default::default()
            })
        });
        CreateTopicsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn create(node: &Node, wanted: &CreatableTopic, validate_only: bool) -> Result<Arc<Topic>, Refusal> {
    let overrides = wanted.configs.iter().map(|ConfigValue { name, value }| match value {
        Some(value) => Ok((name.clone(), value.clone())),
        None => Err(Refusal::new(ErrorCode::INVALID_CONFIG, format!("the value of {name} is null"))),
    });
    let config = TopicConfig::new(overrides.collect::<Result<_, _>>()?)?;
    node.topics.create(&wanted.name, partition_count(wanted)?, config, validate_only)
}

fn partition_count(wanted: &CreatableTopic) -> Result<i32, Refusal> {
    let replicas = i32::from(wanted.replication_factor);
    if wanted.assignments.is_empty() {
        if !matches!(replicas, DEFAULT | 1) {
            let problem = format!("the replication factor must be 1, not {replicas}: there is only one broker");
            return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, problem));
        }
        return Ok(if wanted.num_partitions == DEFAULT { 1 } else { wanted.num_partitions });
    }
    if (wanted.num_partitions, replicas) != (DEFAULT, DEFAULT) {
        let problem = "a topic takes either an assignment, or a number of partitions and replicas";
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, problem));
    }
    let mut numbers: Vec<_> = wanted.assignments.iter().map(|assignment| assignment.partition).collect();
    numbers.sort_unstable();
    let count = numbers.len() as i32;
    if !numbers.into_iter().eq(0..count) || wanted.assignments.iter().any(|one| one.broker_ids != [NODE_ID]) {
        let problem = format!("partitions must be numbered from 0, and each be on broker {NODE_ID} alone");
        return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, problem));
    }
    Ok(count)
}

fn describe(topic: &Topic) -> CreatedTopic {
    let configs = topic.config.settings().map(|setting| CreatedTopicConfig {
        name: setting.key.name.into(),
        value: Some(setting.value().into()),
        config_source: setting.source(),
        ..Default::default()
    });
    CreatedTopic {
        name: topic.name.to_string(),
        topic_id: topic.id,
        num_partitions: topic.partitions.len() as i32,
        replication_factor: 1,
        configs: Some(configs.collect()),
        ..Default::default()
    }
}
