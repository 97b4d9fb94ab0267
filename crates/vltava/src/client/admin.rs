//! Topics, settings, groups and offsets, from outside.

use std::collections::BTreeMap;

use vltava_client::{Group, Isolation};
use vltava_wire::ErrorCode;

use super::{
    GroupDescription, NewTopic, Offsets, Place, Replicas, Resource, Setting, TopicPartition, committed, partitions_of,
    refusal,
};
use crate::config::admin_connection;
use crate::link::{Link, system_host};
use crate::{Config, Result};

/// Administers a cluster. A call keeps trying for `default.api.timeout.ms`. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Admin {
    link: Link,
}

/// How far a group has got in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupOffset {
    /// The offset that it has committed.
    pub committed: i64,
    /// Where the partition ends.
    pub end: i64,
}

impl GroupOffset {
    /// How many offsets it has yet to commit.
    pub fn lag(self) -> i64 {
        self.end.saturating_sub(self.committed).max(0)
    }
}

impl Admin {
    /// Connects, after starting the embedded broker if `bootstrap.servers` asks for it.
    pub async fn connect(config: &Config) -> Result<Self> {
        Ok(Self { link: Link::open(&system_host()?, &admin_connection(config)?).await? })
    }

    /// Each live broker's id and address.
    pub async fn brokers(&self) -> Result<BTreeMap<i32, String>> {
        Ok(self.link.client.brokers().await?.into_iter().map(|(id, address)| (id, address.to_string())).collect())
    }

    /// The names of all topics but Kafka's own, in order.
    pub async fn topics(&self) -> Result<Vec<String>> {
        Ok(self.link.client.all_topics().await?.into_keys().collect())
    }

    /// Whether a topic exists now. The other calls wait a few seconds for one that does not.
    pub async fn has_topic(&self, topic: &str) -> Result<bool> {
        Ok(!self.link.client.topics(&[topic]).await?.is_empty())
    }

    /// The id that tells a topic from any earlier or later one of its name, if it exists now.
    pub async fn topic_id(&self, topic: &str) -> Result<Option<u128>> {
        Ok(self.link.client.topics(&[topic]).await?.into_values().next().map(|found| found.id.0))
    }

    /// A topic's partitions, in order, and where each is kept.
    pub async fn describe_topic(&self, topic: &str) -> Result<Vec<Replicas>> {
        Ok(self.link.client.replicas(topic).await?)
    }

    /// Creates a topic. One that exists is left as it is.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<()> {
        Ok(self.link.client.create_topic(topic).await.map(drop)?)
    }

    /// Deletes a topic, if it exists.
    pub async fn delete_topic(&self, topic: &str) -> Result<()> {
        Ok(self.link.client.delete_topic(topic).await?)
    }

    /// Adds partitions until a topic has `total`. Most keys then belong to another partition than before.
    pub async fn add_partitions(&self, topic: &str, total: u32) -> Result<()> {
        Ok(self.link.client.create_partitions(topic, total).await.map(drop)?)
    }

    /// All settings of a topic or a broker, defaults included.
    pub async fn settings(&self, of: Resource<'_>) -> Result<BTreeMap<String, Setting>> {
        Ok(self.link.client.settings(of).await?)
    }

    /// Changes some settings together, and leaves the others. `None` goes back to the default.
    pub async fn change_settings(&self, of: Resource<'_>, changes: &[(&str, Option<&str>)]) -> Result<()> {
        Ok(self.link.client.change_settings(of, changes).await?)
    }

    /// The ids of all groups, in order.
    pub async fn groups(&self) -> Result<Vec<String>> {
        Ok(self.link.client.groups().await?.into_iter().collect())
    }

    /// A group's state and members, if it exists.
    pub async fn describe_group(&self, group: &str) -> Result<Option<GroupDescription>> {
        Ok(self.link.client.describe_group(group).await?)
    }

    /// Deletes a group and its offsets, if it exists. It must have no members.
    pub async fn delete_group(&self, group: &str) -> Result<()> {
        Ok(self.link.client.delete_group(group).await?)
    }

    /// The offset of the same place in each of a topic's partitions.
    pub async fn offsets(&self, topic: &str, place: Place) -> Result<Offsets> {
        let client = &self.link.client;
        place.find(client, &partitions_of(client, topic).await?, Isolation::ReadUncommitted).await
    }

    /// Each offset that a group has committed, with the end of its partition.
    pub async fn group_offsets(&self, group: &str) -> Result<BTreeMap<TopicPartition, GroupOffset>> {
        let client = &self.link.client;
        let offsets = client.group_offsets(group).await?;
        let ends =
            Place::End.find(client, &Vec::from_iter(offsets.keys().cloned()), Isolation::ReadUncommitted).await?;
        let both = offsets.into_iter().zip(ends.into_values());
        Ok(both.map(|((partition, committed), end)| (partition, GroupOffset { committed, end })).collect())
    }

    /// Commits offsets on behalf of a group. It must have no members.
    pub async fn set_group_offsets(&self, group: &str, offsets: &Offsets) -> Result<()> {
        check_offsets(offsets)?;
        let offsets = offsets.iter().map(|(at, &offset)| (at.clone(), committed(offset, -1))).collect();
        match Group::new(&self.link.client, group).commit(None, &offsets).await {
            Err(error) if error.is_fenced() => {
                let subject = format!("cannot set the offsets of group `{group}`");
                Err(refusal(subject, ErrorCode::NON_EMPTY_GROUP, "stop them first").into())
            }
            outcome => Ok(outcome?),
        }
    }

    /// Deletes each partition's records below the given offset.
    pub async fn delete_records(&self, below: &Offsets) -> Result<()> {
        check_offsets(below)?;
        Ok(self.link.client.delete_records(below).await?)
    }
}

/// A broker would take a negative offset for "none" in a commit, and for "all" in a deletion.
pub(super) fn check_offsets(offsets: &Offsets) -> Result<()> {
    match offsets.iter().find(|&(_, &offset)| offset < 0) {
        Some((at, offset)) => Err(refusal(at, ErrorCode::OFFSET_OUT_OF_RANGE, &format!("{offset} is negative")).into()),
        None => Ok(()),
    }
}
