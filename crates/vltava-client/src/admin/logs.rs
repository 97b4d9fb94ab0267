//! Questions and orders for the leaders of partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::error::check;
use crate::metadata::by_topic;
use crate::{Client, Error, Isolation, Result};

/// A place in a log to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetQuery {
    /// The first offset that has not been deleted.
    Start,
    /// The offset at which a consumer with this isolation would stop for now.
    End(Isolation),
    /// The first record whose timestamp is at least this, or else the end.
    Time(i64, Isolation),
}

/// A place in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogOffset {
    /// The offset.
    pub offset: i64,
    /// The leader epoch at that offset, or -1.
    pub leader_epoch: i32,
}

/// One partition's part of a request: the partition, its leader's epoch, and what the caller gave for it.
type Question<'a, Q> = (&'a TopicPartition, i32, &'a Q);

/// One partition's part of a response.
type Answer<A> = (TopicPartition, ErrorCode, A);

impl Client {
    /// Finds the same place in each of the partitions.
    pub async fn offsets(
        &self,
        partitions: &[TopicPartition],
        query: OffsetQuery,
    ) -> Result<BTreeMap<TopicPartition, LogOffset>> {
        let list = |timestamp, isolation| self.list_offsets(partitions, timestamp, isolation);
        match query {
            OffsetQuery::Start => list(ListOffsetsPartition::EARLIEST, Isolation::ReadUncommitted).await,
            OffsetQuery::End(isolation) => list(ListOffsetsPartition::LATEST, isolation).await,
            OffsetQuery::Time(timestamp, isolation) => {
                // The ends come first, so that a record written between the two questions is not passed over.
                let mut places = list(ListOffsetsPartition::LATEST, isolation).await?;
                let found = list(timestamp.max(0), isolation).await?;
                places.extend(found.into_iter().filter(|(_, found)| found.offset >= 0));
                Ok(places)
            }
        }
    }

    async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        timestamp: i64,
        isolation: Isolation,
    ) -> Result<BTreeMap<TopicPartition, LogOffset>> {
        let ask = |questions: &[Question<'_, ()>]| {
            let entries = questions.iter().map(|&(at, current_leader_epoch, ())| {
                (at, ListOffsetsPartition { partition: at.partition, current_leader_epoch, timestamp })
            });
            let topics = by_topic(entries, |name, partitions| ListOffsetsTopic { name, partitions });
            ListOffsetsRequest { isolation_level: isolation as i8, topics, ..Default::default() }
        };
        let read = |response: ListOffsetsResponse| {
            answers(response.topics.into_iter().map(|topic| (topic.name, topic.partitions)), |found| {
                (
                    found.partition,
                    found.error_code,
                    LogOffset { offset: found.offset, leader_epoch: found.leader_epoch },
                )
            })
        };
        self.ask_leaders(&partitions.iter().map(|partition| (partition.clone(), ())).collect(), ask, read).await
    }

    /// The offset at which each of the given leader epochs ends, or -1 if the log has no such epoch. Whatever was read
    /// in that epoch beyond that offset has since been truncated.
    pub async fn epoch_ends(&self, epochs: &BTreeMap<TopicPartition, i32>) -> Result<BTreeMap<TopicPartition, i64>> {
        let ask = |questions: &[Question<'_, i32>]| {
            let entries = questions.iter().map(|&(at, current_leader_epoch, &leader_epoch)| {
                (at, EpochEndRequestPartition { partition: at.partition, current_leader_epoch, leader_epoch })
            });
            let topics = by_topic(entries, |name, partitions| EpochEndRequestTopic { name, partitions });
            EpochEndRequest { topics, ..Default::default() }
        };
        let read = |response: EpochEndResponse| {
            let topics = response.topics.into_iter().map(|topic| (topic.name, topic.partitions));
            answers(topics, |end| (end.partition, end.error_code, end.end_offset))
        };
        self.ask_leaders(epochs, ask, read).await
    }

    /// Deletes each partition's records below the given offset.
    pub async fn delete_records(&self, below: &BTreeMap<TopicPartition, i64>) -> Result<()> {
        let ask = |questions: &[Question<'_, i64>]| {
            let entries = questions
                .iter()
                .map(|&(at, _, &offset)| (at, DeleteRecordsPartition { partition: at.partition, offset }));
            let topics = by_topic(entries, |name, partitions| DeleteRecordsTopic { name, partitions });
            DeleteRecordsRequest { topics, timeout_ms: self.broker_timeout() }
        };
        let read = |response: DeleteRecordsResponse| {
            let topics = response.topics.into_iter().map(|topic| (topic.name, topic.partitions));
            answers(topics, |trimmed| (trimmed.partition, trimmed.error_code, ()))
        };
        self.ask_leaders(below, ask, read).await.map(drop)
    }

    /// Sends each leader one request about its partitions, and starts over until every one has answered.
    async fn ask_leaders<Q, R: Request, A>(
        &self,
        questions: &BTreeMap<TopicPartition, Q>,
        ask: impl Fn(&[Question<'_, Q>]) -> R,
        read: impl Fn(R::Response) -> Vec<Answer<A>>,
    ) -> Result<BTreeMap<TopicPartition, A>> {
        if questions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let topics: Vec<&str> = questions.keys().map(|partition| &*partition.topic).collect();
        self.retry(|| async {
            let metadata = self.metadata(topics.clone()).await?;
            let mut by_leader = BTreeMap::<Arc<str>, Vec<_>>::new();
            for (partition, question) in questions {
                let route = metadata.route(partition)?;
                by_leader.entry(route.address).or_default().push((partition, route.leader_epoch, question));
            }
            let responses: Vec<_> = by_leader.iter().map(|(leader, share)| self.send(leader, ask(share))).collect();
            let mut all = BTreeMap::new();
            for response in responses {
                for (partition, code, answer) in read(response.await?) {
                    check(&partition, code, None)?;
                    all.insert(partition, answer);
                }
            }
            all.retain(|partition, _| questions.contains_key(partition));
            match questions.keys().find(|partition| !all.contains_key(partition)) {
                Some(partition) => Err(Error::unanswered(partition)),
                None => Ok(all),
            }
        })
        .await
    }
}

fn answers<P, A>(
    topics: impl Iterator<Item = (String, Vec<P>)>,
    read: impl Fn(P) -> (i32, ErrorCode, A),
) -> Vec<Answer<A>> {
    let mut all = Vec::new();
    for (name, partitions) in topics {
        let topic = Arc::<str>::from(name);
        let each = partitions.into_iter().map(&read);
        all.extend(each.map(|(partition, code, answer)| (TopicPartition::new(topic.clone(), partition), code, answer)));
    }
    all
}
