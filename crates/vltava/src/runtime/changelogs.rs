//! Whether a store's checkpoint still agrees with the log that it was taken from.

use std::collections::BTreeMap;
use std::time::Duration;

use vltava_client::{Chunk, Client, Isolation, OffsetQuery};
use vltava_state::Position;
use vltava_wire::TopicPartition;

use super::Site;
use crate::{Error, Result};

/// What is known about a changelog's partition now.
pub(super) struct Log {
    pub(super) id: u128,
    pub(super) start: i64,
    pub(super) end: i64,
    /// Where the leader epoch of the store's checkpoint ends.
    epoch_end: Option<i64>,
    tombstones_kept_ms: i64,
    /// How many offsets follow a running store's position even if it has missed nothing: its transaction's marker.
    markers: i64,
}

impl Log {
    /// The part of a table's own topic that counts as its changelog.
    pub(super) fn up_to(self, limit: i64) -> Self {
        Self { end: self.end.min(limit), markers: 0, ..self }
    }
}

/// Each changelog, in the order given.
pub(super) async fn describe(
    site: &Site,
    checkpoints: &BTreeMap<TopicPartition, Option<Position>>,
) -> Result<Vec<Log>> {
    let (client, partitions) = (&site.client, Vec::from_iter(checkpoints.keys().cloned()));
    let markers = site.settings().transaction_timeout.is_some().into();
    let mut topics = BTreeMap::new();
    for topic in partitions.iter().map(|partition| &partition.topic) {
        if !topics.contains_key(topic) {
            let settings = client.topic_settings(topic).await?;
            let kept = settings.get("delete.retention.ms").and_then(|ms| ms.parse().ok()).unwrap_or(0);
            topics.insert(topic, (client.topic(topic).await?.id.0, kept));
        }
    }
    let starts = client.offsets(&partitions, OffsetQuery::Start).await?;
    // The very end, so that committed records behind an open transaction are waited for and not missed.
    let ends = client.offsets(&partitions, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
    let epochs = checkpoints.iter().filter_map(|(at, checkpoint)| Some((at.clone(), checkpoint.as_ref()?.epoch)));
    let epoch_ends = client.epoch_ends(&epochs.filter(|&(_, epoch)| epoch >= 0).collect()).await?;
    let log = |at: &TopicPartition| {
        let (&(id, tombstones_kept_ms), epoch_end) = (topics.get(&at.topic)?, epoch_ends.get(at).copied());
        Some(Log {
            id,
            start: starts.get(at)?.offset,
            end: ends.get(at)?.offset,
            epoch_end,
            tombstones_kept_ms,
            markers,
        })
    };
    partitions.iter().map(log).collect::<Option<_>>().ok_or_else(|| Error::internal("a changelog was not described"))
}

/// The offset to read up to, in view of a chunk that has just arrived.
///
/// A reader that runs dry short of its target is waiting for an open transaction, or else for records that a
/// truncation has removed. Only the log's present end tells which.
pub(super) async fn reachable(client: &Client, chunk: &Chunk, target: i64) -> Result<i64> {
    if !(chunk.end_offset()..target).contains(&chunk.next_offset()) {
        return Ok(target);
    }
    let ends = client.offsets(std::slice::from_ref(chunk.partition()), OffsetQuery::End(Isolation::ReadUncommitted));
    // Other logs are waiting to be read. If this one's leader has gone, the next will have news.
    let ends = client.host().within(Duration::from_secs(5), ends).await.transpose()?.unwrap_or_default();
    Ok(ends.values().fold(target, |target, end| target.min(end.offset)))
}

/// Why a checkpoint cannot be continued from, if it cannot.
pub(super) fn staleness(checkpoint: Position, log: &Log, now_ms: i64) -> Option<&'static str> {
    if checkpoint.log_id != log.id {
        Some(
            "since the checkpoint, the topic was deleted and created again, or the store's kind, retention or formats changed",
        )
    } else if checkpoint.offset > log.end.min(log.epoch_end.unwrap_or(i64::MAX)) {
        Some("the log was truncated below the checkpoint")
    } else if checkpoint.offset < log.start {
        Some("the log was trimmed past the checkpoint")
    } else if checkpoint.offset < log.end.saturating_sub(log.markers)
        && now_ms.saturating_sub(checkpoint.time_ms) >= log.tombstones_kept_ms
    {
        Some("the checkpoint is older than `delete.retention.ms`, so deletions since then may have been compacted away")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_continued_only_while_the_log_still_agrees_with_it() {
        let log = || Log { id: 1, start: 10, end: 50, epoch_end: Some(50), tombstones_kept_ms: 1000, markers: 0 };
        let at = |offset| Position { log_id: 1, offset, epoch: 0, time_ms: 0 };
        let reason = |checkpoint, log, now_ms| staleness(checkpoint, &log, now_ms).unwrap_or("fresh");
        assert_eq!([reason(at(10), log(), 999), reason(at(50), log(), 5000)], ["fresh", "fresh"]);
        assert!(reason(at(20), Log { id: 2, ..log() }, 0).contains("created again"));
        assert!(reason(at(51), log(), 0).contains("truncated"));
        assert!(reason(at(40), Log { epoch_end: Some(30), ..log() }, 0).contains("truncated"));
        assert!(reason(at(9), log(), 0).contains("trimmed"));
        assert!(reason(at(49), log(), 1000).contains("delete.retention.ms"));
        assert_eq!(reason(at(49), Log { markers: 1, ..log() }, 1000), "fresh");
    }
}
