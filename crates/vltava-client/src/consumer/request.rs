//! What a consumer asks one broker, and each partition's part of the response.

use std::collections::BTreeMap;
use std::time::Duration;

use vltava_host::BoxFuture;
use vltava_wire::messages::{
    EpochEnd, EpochEndRequest, EpochEndRequestPartition, EpochEndRequestTopic, EpochEndResponse, FetchPartition,
    FetchRequest, FetchResponse, FetchTopic, FetchedPartition,
};
use vltava_wire::{ErrorCode, TopicPartition, Uuid};

use super::ConsumerOptions;
use super::cursor::Cursor;
use crate::client::millis;
use crate::connection::{Connection, Terms};
use crate::error::check;
use crate::metadata::by_topic;
use crate::{Error, Result};

/// A partition cannot join a fetch that is under way. It waits for one this short, and has a longer one abandoned.
const SHORT_WAIT: Duration = Duration::from_millis(10);

/// The last version of Fetch that names topics, for clusters that give them no ids.
const FETCH_BY_NAME: i16 = 12;

type Wanted<'a> = Vec<(&'a TopicPartition, &'a Cursor)>;

pub(super) struct Request {
    pub(super) asked: Vec<TopicPartition>,
    /// Whether the broker may sit on it for long.
    pub(super) is_held: bool,
    pub(super) response: BoxFuture<'static, Result<Response>>,
}

pub(super) enum Response {
    Fetch(FetchResponse),
    EpochEnds(EpochEndResponse),
}

pub(super) enum Answer<'a> {
    Fetched(&'a FetchedPartition),
    /// The id of the replica to fetch from.
    Elsewhere(i32),
    EpochEnd(&'a EpochEnd),
}

impl Request {
    /// Fetches the partitions, unless some must be verified first. `expects_more` says that others may soon join them.
    pub(super) fn send(to: &Connection, options: &ConsumerOptions, mut wanted: Wanted<'_>, expects_more: bool) -> Self {
        if wanted.iter().any(|(_, cursor)| cursor.needs_verifying()) {
            wanted.retain(|(_, cursor)| cursor.needs_verifying());
            return Self::epoch_ends(to, &wanted);
        }
        // A broker fills its response in the order asked, so whoever has waited longest goes first.
        wanted.sort_by_key(|(_, cursor)| cursor.served_at);
        let wait = match wanted.iter().all(|(_, cursor)| cursor.knows_end()) {
            false => Duration::ZERO,
            true if expects_more => options.max_wait.min(SHORT_WAIT),
            true => options.max_wait,
        };
        Self::fetch(to, options, &wanted, wait)
    }

    fn fetch(to: &Connection, options: &ConsumerOptions, wanted: &Wanted<'_>, wait: Duration) -> Self {
        let ids: BTreeMap<&str, Uuid> = wanted.iter().map(|(at, cursor)| (&*at.topic, cursor.topic_id)).collect();
        let entries = wanted.iter().map(|&(at, cursor)| {
            let entry = FetchPartition {
                partition: at.partition,
                current_leader_epoch: cursor.leader_epoch(),
                fetch_offset: cursor.position,
                partition_max_bytes: clamp(options.partition_bytes),
                ..Default::default()
            };
            (at, entry)
        });
        let request = FetchRequest {
            max_wait_ms: millis(wait),
            min_bytes: clamp(options.min_bytes),
            max_bytes: clamp(options.max_bytes),
            isolation_level: options.isolation as i8,
            topics: by_topic(entries, |name, partitions| FetchTopic {
                topic_id: ids.get(&*name).copied().unwrap_or_default(),
                name,
                partitions,
            }),
            rack_id: options.rack.clone().unwrap_or_default(),
            ..Default::default()
        };
        let highest_version = if ids.values().any(|&id| id == Uuid::ZERO) { FETCH_BY_NAME } else { i16::MAX };
        let response = to.send(request, Terms { held_for: wait, highest_version, ..Terms::USUAL });
        let response = Box::pin(async { response.await.map(Response::Fetch) });
        Self { asked: names(wanted), is_held: wait > SHORT_WAIT, response }
    }

    fn epoch_ends(to: &Connection, wanted: &Wanted<'_>) -> Self {
        let entries = wanted.iter().map(|&(at, cursor)| {
            let (current_leader_epoch, leader_epoch) = (cursor.leader_epoch(), cursor.epoch);
            (at, EpochEndRequestPartition { partition: at.partition, current_leader_epoch, leader_epoch })
        });
        let topics = by_topic(entries, |name, partitions| EpochEndRequestTopic { name, partitions });
        let response = to.send(EpochEndRequest { topics, ..Default::default() }, Terms::USUAL);
        Self {
            asked: names(wanted),
            is_held: false,
            response: Box::pin(async { response.await.map(Response::EpochEnds) }),
        }
    }
}

impl Response {
    pub(super) fn answer(&self, partition: &TopicPartition, topic_id: Uuid) -> Result<Answer<'_>> {
        let answer = match self {
            Self::Fetch(response) => {
                check(format_args!("cannot read {partition}"), response.error_code, None)?;
                let topics = response.topics.iter().filter(|topic| match topic.topic_id {
                    Uuid::ZERO => topic.name == *partition.topic,
                    id => id == topic_id,
                });
                let found = topics.flat_map(|topic| &topic.partitions).find(|it| it.partition == partition.partition);
                found.map(|fetched| match (fetched.error_code, fetched.preferred_read_replica) {
                    (ErrorCode::NONE, replica @ 0..) => Answer::Elsewhere(replica),
                    _ => Answer::Fetched(fetched),
                })
            }
            Self::EpochEnds(response) => {
                let topics = response.topics.iter().filter(|topic| topic.name == *partition.topic);
                let found = topics.flat_map(|topic| &topic.partitions).find(|it| it.partition == partition.partition);
                found.map(Answer::EpochEnd)
            }
        };
        answer.ok_or_else(|| Error::unanswered(partition))
    }
}

fn names(wanted: &Wanted<'_>) -> Vec<TopicPartition> {
    wanted.iter().map(|&(at, _)| at.clone()).collect()
}

fn clamp(bytes: usize) -> i32 {
    bytes.try_into().unwrap_or(i32::MAX)
}
