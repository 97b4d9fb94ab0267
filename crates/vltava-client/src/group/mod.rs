//! Consumer groups: their committed offsets, and membership by the classic protocol.

mod member;
mod membership;

use std::collections::BTreeMap;

pub use member::Member;
pub use membership::{Generation, MemberEvent, MemberOptions, Round};
use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::connection::Terms;
use crate::coordinator::{Charge, Coordinator};
use crate::error::check;
use crate::metadata::by_topic;
use crate::{Client, Error, Result};

/// How far a group has got in one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    /// The next offset to process.
    pub offset: i64,
    /// The epoch in which the record before it was written, or -1.
    pub leader_epoch: i32,
    /// Whatever the committer wants its successor to know.
    pub metadata: String,
}

/// A group, through a connection to its coordinator that clones share.
#[derive(Clone, Debug)]
pub struct Group {
    coordinator: Coordinator,
}

/// Offsets for a transaction to commit.
#[derive(Clone, Copy, Debug)]
pub struct GroupOffsets<'a> {
    /// Whose they are.
    pub group: &'a Group,
    /// The standing of the member that read the records. Without it, nothing stops one that has been replaced.
    pub generation: Option<&'a Generation>,
    /// The offsets.
    pub offsets: &'a BTreeMap<TopicPartition, Committed>,
}

impl Group {
    /// The group called `id`. It connects when it is first used.
    pub fn new(client: &Client, id: &str) -> Self {
        Self { coordinator: Coordinator::new(client, Charge::Group, id) }
    }

    /// Its name.
    pub fn id(&self) -> &str {
        &self.coordinator.key
    }

    /// The offsets of those partitions that have one. It waits for transactions that are committing offsets.
    pub async fn committed(&self, partitions: &[TopicPartition]) -> Result<BTreeMap<TopicPartition, Committed>> {
        self.fetch(partitions, true).await
    }

    /// As [`Group::committed`], without the wait. A transaction may be about to replace these, so resume from none.
    pub async fn committed_so_far(&self, partitions: &[TopicPartition]) -> Result<BTreeMap<TopicPartition, Committed>> {
        self.fetch(partitions, false).await
    }

    async fn fetch(
        &self,
        partitions: &[TopicPartition],
        require_stable: bool,
    ) -> Result<BTreeMap<TopicPartition, Committed>> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let entries = partitions.iter().map(|at| (at, at.partition));
        let topics = by_topic(entries, |name, partitions| TopicPartitions { name, partitions });
        let request = OffsetFetchRequest { group_id: self.id().into(), topics: Some(topics), require_stable };
        let read = |response: OffsetFetchResponse| {
            self.check(response.error_code)?;
            let mut offsets = BTreeMap::new();
            for CommittedTopic { name, partitions } in response.topics {
                for CommittedPartition { partition, offset, leader_epoch, metadata, error_code } in partitions {
                    let partition = TopicPartition::new(name.as_str(), partition);
                    self.check_partition(&partition, error_code)?;
                    offsets.insert(partition, Committed { offset, leader_epoch, metadata });
                }
            }
            // A partition that is left out must not be taken for one that has no offset.
            if let Some(partition) = partitions.iter().find(|partition| !offsets.contains_key(partition)) {
                return Err(Error::unanswered(partition));
            }
            offsets.retain(|_, committed| committed.offset >= 0);
            Ok(offsets)
        };
        self.ask(request, read).await
    }

    /// Commits offsets as a member of `generation`, or with `None` on behalf of a group that has no members.
    pub async fn commit(
        &self,
        generation: Option<&Generation>,
        offsets: &BTreeMap<TopicPartition, Committed>,
    ) -> Result<()> {
        let entries = offsets.iter().map(|(at, Committed { offset, leader_epoch, metadata })| {
            let (partition, offset, leader_epoch) = (at.partition, *offset, *leader_epoch);
            (at, OffsetCommitPartition { partition, offset, leader_epoch, metadata: metadata.clone() })
        });
        let request = OffsetCommitRequest {
            group_id: self.id().into(),
            generation_id: generation.map_or(-1, |generation| generation.number),
            member_id: generation.map(|generation| generation.member_id.clone()).unwrap_or_default(),
            group_instance_id: generation.and_then(|generation| generation.instance_id.clone()),
            topics: by_topic(entries, |name, partitions| OffsetCommitTopic { name, partitions }),
            ..Default::default()
        };
        self.ask(request, |response| self.check_outcomes(&response.topics)).await
    }

    /// Succeeds if the coordinator still counts the member in `generation`, so that nobody else has its partitions.
    pub async fn confirm(&self, generation: &Generation) -> Result<()> {
        let read = |response: HeartbeatResponse| match response.error_code {
            ErrorCode::REBALANCE_IN_PROGRESS => Ok(()),
            code => self.check(code),
        };
        self.ask(generation.heartbeat(self.id()), read).await
    }

    /// Removes a member, unless it is gone already, so that the others need not wait for its session to end.
    pub async fn evict(&self, member_id: &str) -> Result<()> {
        let members = vec![LeavingMember { member_id: member_id.into(), group_instance_id: None }];
        let request = LeaveGroupRequest { group_id: self.id().into(), member_id: member_id.into(), members };
        let read = |response: LeaveGroupResponse| match response.error_code {
            ErrorCode::UNKNOWN_MEMBER_ID => Ok(()),
            code => self.check(code),
        };
        self.ask(request, read).await
    }

    async fn ask<R: Request + Clone, T>(&self, request: R, read: impl Fn(R::Response) -> Result<T>) -> Result<T> {
        self.coordinator.insist(request, Terms::USUAL, &mut false, read).await
    }

    fn check(&self, code: ErrorCode) -> Result<()> {
        self.coordinator.check(code)
    }

    fn check_outcomes(&self, topics: &[TopicOutcomes]) -> Result<()> {
        topics.iter().try_for_each(|TopicOutcomes { name, partitions }| {
            partitions.iter().try_for_each(|outcome| {
                self.check_partition(&TopicPartition::new(name.as_str(), outcome.partition), outcome.error_code)
            })
        })
    }

    fn check_partition(&self, partition: &TopicPartition, code: ErrorCode) -> Result<()> {
        match code {
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Err(Error::UnknownTopic { topic: partition.topic.clone() }),
            code => check(format_args!("the offset of group `{}` in {partition}", self.id()), code, None),
        }
    }
}

impl GroupOffsets<'_> {
    /// Sends them in `request`, which names the transaction.
    pub(crate) async fn send(self, request: TxnOffsetCommitRequest, terms: Terms, strays: &mut bool) -> Result<()> {
        let Self { group, generation, offsets } = self;
        let entries = offsets.iter().map(|(at, Committed { offset, leader_epoch, metadata })| {
            let (partition, offset, leader_epoch) = (at.partition, *offset, *leader_epoch);
            (at, TxnOffsetCommitPartition { partition, offset, leader_epoch, metadata: metadata.clone() })
        });
        let request = TxnOffsetCommitRequest {
            group_id: group.id().into(),
            generation_id: generation.map_or(-1, |generation| generation.number),
            member_id: generation.map(|generation| generation.member_id.clone()).unwrap_or_default(),
            group_instance_id: generation.and_then(|generation| generation.instance_id.clone()),
            topics: by_topic(entries, |name, partitions| TxnOffsetCommitTopic { name, partitions }),
            ..request
        };
        group.coordinator.insist(request, terms, strays, |response| group.check_outcomes(&response.topics)).await
    }
}
