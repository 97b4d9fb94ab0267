//! Looking at groups from outside, and deleting them.

use std::collections::{BTreeMap, BTreeSet};

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::connection::Terms;
use crate::coordinator::{Charge, Coordinator};
use crate::error::check;
use crate::{Client, Error, Result};

/// A group as its coordinator sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupDescription {
    /// Kafka's word for it: `Stable`, `Empty`, `PreparingRebalance` or `CompletingRebalance`.
    pub state: String,
    /// The name of the assignor that the members agreed on. Empty unless the group is stable.
    pub assignor: String,
    /// The members, in the order of their ids.
    pub members: Vec<GroupMember>,
}

/// One member of a group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupMember {
    /// The id that the coordinator gave it.
    pub id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// Where it connects from.
    pub host: String,
    /// What it reads, if it is a consumer.
    pub partitions: Vec<TopicPartition>,
}

impl Client {
    /// The ids of all groups.
    pub async fn groups(&self) -> Result<BTreeSet<String>> {
        self.retry(|| async {
            let metadata = self.metadata([]).await?;
            let asked: Vec<_> =
                metadata.brokers().map(|at| (at, self.send(at, ListGroupsRequest::default()))).collect();
            let mut ids = BTreeSet::new();
            for (broker, response) in asked {
                let response = response.await?;
                check(format_args!("the groups of the broker at {broker}"), response.error_code, None)?;
                ids.extend(response.groups.into_iter().map(|group| group.group_id));
            }
            Ok(ids)
        })
        .await
    }

    /// Describes a group, if it exists.
    pub async fn describe_group(&self, id: &str) -> Result<Option<GroupDescription>> {
        let request = DescribeGroupsRequest { group_ids: vec![id.into()], ..Default::default() };
        self.retry(|| async {
            let groups = self.send_to_coordinator(id, request.clone()).await?.groups;
            let group = groups.into_iter().next().ok_or_else(|| Error::unanswered(subject(id)))?;
            if group.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
                return Ok(None);
            }
            check(subject(id), group.error_code, group.error_message)?;
            let is_consumer = group.protocol_type == "consumer";
            let mut members: Vec<_> = group.members.into_iter().map(|member| describe(member, is_consumer)).collect();
            members.sort_by(|a, b| a.id.cmp(&b.id));
            // Before Kafka 4.0, a group that does not exist is called dead.
            Ok((group.state != "Dead").then_some(GroupDescription {
                state: group.state,
                assignor: group.protocol_name,
                members,
            }))
        })
        .await
    }

    /// Deletes a group and its offsets, if it exists. It must have no members.
    pub async fn delete_group(&self, id: &str) -> Result<()> {
        self.retry(|| async {
            let groups = self.send_to_coordinator(id, DeleteGroupsRequest { group_ids: vec![id.into()] }).await?.groups;
            match groups.first().ok_or_else(|| Error::unanswered(subject(id)))?.error_code {
                ErrorCode::GROUP_ID_NOT_FOUND => Ok(()),
                code => check(format_args!("cannot delete group `{id}`"), code, None),
            }
        })
        .await
    }

    /// Every offset that a group has committed. It does not wait for open transactions.
    pub async fn group_offsets(&self, id: &str) -> Result<BTreeMap<TopicPartition, i64>> {
        let request = OffsetFetchRequest { group_id: id.into(), topics: None, require_stable: false };
        self.retry(|| async {
            let response = self.send_to_coordinator(id, request.clone()).await?;
            check(subject(id), response.error_code, None)?;
            let mut offsets = BTreeMap::new();
            for CommittedTopic { name, partitions } in response.topics {
                for CommittedPartition { partition, offset, error_code, .. } in partitions {
                    check(subject(id), error_code, None)?;
                    offsets.extend((offset >= 0).then(|| (TopicPartition::new(name.as_str(), partition), offset)));
                }
            }
            Ok(offsets)
        })
        .await
    }

    async fn send_to_coordinator<R: Request>(&self, id: &str, request: R) -> Result<R::Response> {
        Coordinator::new(self, Charge::Group, id).call(request, Terms::USUAL, Ok).await
    }
}

fn subject(id: &str) -> String {
    format!("group `{id}`")
}

fn describe(member: DescribedMember, is_consumer: bool) -> GroupMember {
    // A member has no assignment while the group rebalances.
    let assignment = ConsumerAssignment::from_bytes(member.assignment).ok().filter(|_| is_consumer).unwrap_or_default();
    GroupMember {
        id: member.member_id,
        instance_id: member.group_instance_id,
        client_id: member.client_id,
        host: member.client_host,
        partitions: TopicPartitions::flatten(&assignment.partitions).collect(),
    }
}
