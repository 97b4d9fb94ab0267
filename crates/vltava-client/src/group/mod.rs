//! Consumer groups: their committed offsets, and membership by the classic protocol.

mod member;
mod membership;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use member::Member;
pub use membership::{Generation, MemberEvent, MemberOptions, Round};
use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::connection::{Connection, Terms};
use crate::error::check;
use crate::metadata::{address, by_topic};
use crate::{Client, Error, Result};

/// How far a group has got in one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    /// The next offset to process.
    pub offset: i64,
    /// Whatever the committer wants its successor to know.
    pub metadata: String,
}

/// A group, through a connection to its coordinator that clones share.
#[derive(Clone, Debug)]
pub struct Group {
    client: Client,
    id: String,
    coordinator: Arc<Mutex<Option<Connection>>>,
}

impl Group {
    /// The group called `id`. It connects when it is first used.
    pub fn new(client: &Client, id: &str) -> Self {
        Self { client: client.clone(), id: id.into(), coordinator: Arc::default() }
    }

    /// The offsets of those partitions that have one. It waits for transactions that are committing offsets.
    pub async fn committed(&self, partitions: &[TopicPartition]) -> Result<BTreeMap<TopicPartition, Committed>> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let entries = partitions.iter().map(|at| (at, at.partition));
        let topics = by_topic(entries, |name, partitions| TopicPartitions { name, partitions });
        let request = OffsetFetchRequest { group_id: self.id.clone(), topics: Some(topics), require_stable: true };
        let read = |response: OffsetFetchResponse| {
            self.check(response.error_code)?;
            let mut offsets = BTreeMap::new();
            for CommittedTopic { name, partitions } in response.topics {
                for CommittedPartition { partition, offset, metadata, error_code, .. } in partitions {
                    let partition = TopicPartition::new(name.as_str(), partition);
                    self.check_partition(&partition, error_code)?;
                    offsets.insert(partition, Committed { offset, metadata });
                }
            }
            // A partition that is left out must not be taken for one that has no offset.
            if let Some(partition) = partitions.iter().find(|partition| !offsets.contains_key(partition)) {
                return Err(Error::unanswered(partition));
            }
            offsets.retain(|_, committed| committed.offset >= 0);
            Ok(offsets)
        };
        self.client.retry(|| self.call(request.clone(), Terms::USUAL, read)).await
    }

    /// Commits offsets as a member of `generation`, or with `None` on behalf of a group that has no members.
    pub async fn commit(
        &self,
        generation: Option<&Generation>,
        offsets: &BTreeMap<TopicPartition, Committed>,
    ) -> Result<()> {
        let entries = offsets.iter().map(|(at, Committed { offset, metadata })| {
            let (partition, offset, metadata) = (at.partition, *offset, metadata.clone());
            (at, OffsetCommitPartition { partition, offset, metadata, ..Default::default() })
        });
        let request = OffsetCommitRequest {
            group_id: self.id.clone(),
            generation_id: generation.map_or(-1, |generation| generation.number),
            member_id: generation.map(|generation| generation.member_id.clone()).unwrap_or_default(),
            topics: by_topic(entries, |name, partitions| OffsetCommitTopic { name, partitions }),
            ..Default::default()
        };
        let read = |response: OffsetCommitResponse| {
            response.topics.iter().try_for_each(|TopicOutcomes { name, partitions }| {
                partitions.iter().try_for_each(|outcome| {
                    self.check_partition(&TopicPartition::new(name.as_str(), outcome.partition), outcome.error_code)
                })
            })
        };
        self.client.retry(|| self.call(request.clone(), Terms::USUAL, read)).await
    }

    /// Succeeds if the coordinator still counts the member in `generation`, so that nobody else has its partitions.
    pub async fn confirm(&self, generation: &Generation) -> Result<()> {
        let read = |response: HeartbeatResponse| match response.error_code {
            ErrorCode::REBALANCE_IN_PROGRESS => Ok(()),
            code => self.check(code),
        };
        self.client.retry(|| self.call(generation.heartbeat(&self.id), Terms::USUAL, read)).await
    }

    /// Asks the coordinator once. After a failure that may pass, the next call looks for the coordinator again.
    async fn call<R: Request, T>(
        &self,
        request: R,
        terms: Terms,
        read: impl FnOnce(R::Response) -> Result<T>,
    ) -> Result<T> {
        let connection = self.connect().await?;
        let outcome = connection.send(request, terms).await.and_then(read);
        if outcome.as_ref().is_err_and(Error::is_retriable) {
            *self.coordinator() = None;
        }
        outcome
    }

    async fn connect(&self) -> Result<Connection> {
        if let Some(connection) = self.coordinator().clone() {
            return Ok(connection);
        }
        let found = self.client.send_to_any(FindCoordinatorRequest { key: self.id.clone(), key_type: 0 }).await?;
        self.check(found.error_code)?;
        let connection = Connection::open(&self.client.dialer, address(&found.host, found.port));
        Ok(self.coordinator().insert(connection).clone())
    }

    fn coordinator(&self) -> MutexGuard<'_, Option<Connection>> {
        self.coordinator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check(&self, code: ErrorCode) -> Result<()> {
        check(format_args!("group `{}`", self.id), code, None)
    }

    fn check_partition(&self, partition: &TopicPartition, code: ErrorCode) -> Result<()> {
        match code {
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => Err(Error::UnknownTopic { topic: partition.topic.clone() }),
            code => check(format_args!("the offset of group `{}` in {partition}", self.id), code, None),
        }
    }
}
