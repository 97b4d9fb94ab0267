//! Creating, describing, growing and deleting topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::client::millis;
use crate::error::check;
use crate::metadata::Metadata;
use crate::{Client, Error, Result, TopicInfo};

/// A topic to create.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTopic {
    name: String,
    partitions: u32,
    replication_factor: i16,
    settings: BTreeMap<String, String>,
}

impl NewTopic {
    /// A topic with the cluster's default replication factor and settings.
    pub fn new(name: impl Into<String>, partitions: u32) -> Self {
        Self { name: name.into(), partitions, replication_factor: -1, settings: BTreeMap::new() }
    }

    /// How many brokers hold each partition; -1 leaves it to the cluster.
    pub fn replication_factor(self, replication_factor: i16) -> Self {
        Self { replication_factor, ..self }
    }

    /// Sets one of Kafka's topic settings, such as `cleanup.policy`.
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }
}

/// The brokers that keep one partition, by their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replicas {
    /// The partition.
    pub partition: TopicPartition,
    /// The one that takes writes, unless the partition is offline.
    pub leader: Option<i32>,
    /// All of them, the preferred leader first.
    pub all: Vec<i32>,
    /// Those that have kept up with the leader.
    pub in_sync: Vec<i32>,
}

impl Client {
    /// Describes those of the topics that exist.
    pub async fn topics(&self, names: &[&str]) -> Result<BTreeMap<String, TopicInfo>> {
        self.retry(|| async {
            let metadata = self.metadata(names.iter().copied()).await?;
            let found = names.iter().filter_map(|&name| match metadata.info(name) {
                Err(Error::UnknownTopic { .. }) => None,
                info => Some(info.map(|info| (name.to_owned(), info))),
            });
            found.collect()
        })
        .await
    }

    /// Describes every topic but Kafka's own.
    pub async fn all_topics(&self) -> Result<BTreeMap<String, TopicInfo>> {
        let request = MetadataRequest { topics: None, allow_auto_topic_creation: false, ..Default::default() };
        self.retry(|| async {
            let response = self.describe_cluster(request.clone()).await?;
            let names: Vec<_> =
                response.topics.iter().filter(|topic| !topic.is_internal).map(|topic| topic.name.clone()).collect();
            let metadata = Metadata::new(response);
            names.into_iter().map(|name| metadata.info(&name).map(|info| (name, info))).collect()
        })
        .await
    }

    /// Describes a topic, allowing one that was just created a few seconds to appear.
    pub async fn topic(&self, name: &str) -> Result<TopicInfo> {
        self.retry(|| async { self.metadata([name]).await?.info(name) }).await
    }

    /// Succeeds if each name still stands for the topic that was described, and not for a later one. The function that
    /// it returns gives the leader epochs that their partitions had then.
    pub async fn confirm_topics(
        &self,
        described: &BTreeMap<String, TopicInfo>,
    ) -> Result<impl Fn(&TopicPartition) -> i32 + use<>> {
        self.retry(|| async {
            let metadata = self.metadata(described.keys().map(String::as_str)).await?;
            for (name, before) in described {
                if metadata.info(name)?.id != before.id {
                    return Err(Error::TopicRecreated { topic: name.as_str().into() });
                }
            }
            Ok(move |partition: &TopicPartition| metadata.route(partition).map_or(-1, |route| route.leader_epoch))
        })
        .await
    }

    /// Creates a topic unless it exists, and describes the one that is there.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<TopicInfo> {
        let settings = topic.settings.iter();
        let creatable = CreatableTopic {
            name: topic.name.clone(),
            num_partitions: topic.partitions.try_into().unwrap_or(i32::MAX),
            replication_factor: topic.replication_factor,
            assignments: Vec::new(),
            configs: settings
                .map(|(name, value)| ConfigValue { name: name.clone(), value: Some(value.clone()) })
                .collect(),
        };
        let request =
            CreateTopicsRequest { topics: vec![creatable], timeout_ms: self.broker_timeout(), validate_only: false };
        self.retry(|| async {
            let created = only(&topic.name, self.send_to_controller(request.clone()).await?.topics)?;
            match created.error_code {
                ErrorCode::TOPIC_ALREADY_EXISTS => Ok(()),
                code => check(format_args!("cannot create topic `{}`", topic.name), code, created.error_message),
            }
        })
        .await?;
        self.topic(&topic.name).await
    }

    /// Deletes a topic if it exists, and waits until it is gone.
    pub async fn delete_topic(&self, name: &str) -> Result<()> {
        let request = DeleteTopicsRequest { names: vec![name.into()], timeout_ms: self.broker_timeout() };
        let subject = format!("cannot delete topic `{name}`");
        self.retry(|| async {
            let deleted = only(name, self.send_to_controller(request.clone()).await?.topics)?;
            if deleted.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
                check(&subject, deleted.error_code, deleted.error_message)?;
            }
            Ok(())
        })
        .await?;
        self.retry(|| async {
            match self.metadata([name]).await?.info(name) {
                Err(Error::UnknownTopic { .. }) => Ok(()),
                _ => Err(Error::refused(&subject, ErrorCode::REQUEST_TIMED_OUT)),
            }
        })
        .await
    }

    /// Gives a topic `count` partitions in all, unless it has just that many, and waits until they show.
    pub async fn create_partitions(&self, name: &str, count: u32) -> Result<TopicInfo> {
        let growing =
            GrowingTopic { name: name.into(), count: count.try_into().unwrap_or(i32::MAX), assignments: None };
        let request =
            CreatePartitionsRequest { topics: vec![growing], timeout_ms: self.broker_timeout(), validate_only: false };
        let subject = format!("cannot add partitions to topic `{name}`");
        self.topic(name).await?;
        self.retry(|| async {
            let grown = only(name, self.send_to_controller(request.clone()).await?.topics)?;
            match grown.error_code {
                // It has that many already, perhaps from an attempt whose answer was lost.
                ErrorCode::INVALID_PARTITIONS if self.topic(name).await?.partitions.get() == count => Ok(()),
                code => check(&subject, code, grown.error_message),
            }
        })
        .await?;
        self.retry(|| async {
            let info = self.metadata([name]).await?.info(name)?;
            (info.partitions.get() >= count)
                .then_some(info)
                .ok_or_else(|| Error::refused(&subject, ErrorCode::REQUEST_TIMED_OUT))
        })
        .await
    }

    /// Where each of a topic's partitions is kept, in the order of their numbers.
    pub async fn replicas(&self, name: &str) -> Result<Vec<Replicas>> {
        self.retry(|| async {
            let mut partitions = self.metadata([name]).await?.topic(name)?.partitions.clone();
            partitions.sort_by_key(|found| found.partition);
            let describe = |found: MetadataPartition| Replicas {
                partition: TopicPartition::new(name, found.partition),
                leader: Some(found.leader_id).filter(|&id| id >= 0),
                all: found.replica_nodes,
                in_sync: found.isr_nodes,
            };
            Ok(partitions.into_iter().map(describe).collect())
        })
        .await
    }

    /// Each live broker's id and address.
    pub async fn brokers(&self) -> Result<BTreeMap<i32, Arc<str>>> {
        self.retry(|| async { Ok(self.metadata([]).await?.into_brokers()) }).await
    }

    /// How long a broker may work on a request: a little less than we wait, so that it is the broker that says why.
    pub(crate) fn broker_timeout(&self) -> i32 {
        millis(self.options().request_timeout / 10 * 9)
    }

    pub(super) async fn send_to_controller<R: Request>(&self, request: R) -> Result<R::Response> {
        self.send(self.metadata([]).await?.controller()?, request).await
    }
}

fn only<T>(topic: &str, answers: Vec<T>) -> Result<T> {
    answers.into_iter().next().ok_or_else(|| Error::unanswered(format_args!("topic `{topic}`")))
}
