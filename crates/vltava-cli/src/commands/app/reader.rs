//! Reading partitions up to where they ended when the reading began, so that it ends whatever is written meanwhile.

use std::collections::BTreeMap;
use std::time::Duration;

use vltava::client::{Consumer, Offsets, Place, Received, TopicPartition};
use vltava::{Bytes, Config, Origin, Topic};

use super::Kafka;
use crate::failure::Result;

/// A poll does not return for a transaction's marker or a compacted gap, either of which may end a partition.
const POLL: Duration = Duration::from_millis(20);

const SETTINGS: [(&str, &str); 4] = [
    // The settings may be those of a real consumer, whose group must not be moved.
    ("consumer.enable.auto.commit", "false"),
    ("consumer.auto.offset.reset", "earliest"),
    // A fetch that waits at one partition's end holds up the next.
    ("consumer.fetch.max.wait.ms", "20"),
    ("consumer.max.partition.fetch.bytes", "262144"),
];

pub(super) type Raw = Received<Option<Bytes>, Option<Bytes>>;

pub(super) struct Reader {
    consumer: Consumer<Option<Bytes>, Option<Bytes>>,
    /// Of the partitions that have more to give.
    ends: Offsets,
}

impl Reader {
    /// It passes over aborted records, and takes a partition to end where its first open transaction begins.
    pub(super) async fn of_committed(kafka: &Kafka) -> Result<Self> {
        Self::connect(kafka.config.clone().set("consumer.isolation.level", "read_committed")).await
    }

    pub(super) async fn of_everything(kafka: &Kafka) -> Result<Self> {
        Self::connect(kafka.config.clone().set("consumer.isolation.level", "read_uncommitted")).await
    }

    pub(super) async fn connect(config: Config) -> Result<Self> {
        let config = SETTINGS.iter().fold(config, |config, (key, value)| config.set(key, value));
        Ok(Self { consumer: Consumer::connect(&config).await?, ends: Offsets::new() })
    }

    /// Begins to read from these offsets, and gives those at which it will stop.
    pub(super) async fn start(&mut self, starts: &Offsets) -> Result<Offsets> {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        starts.keys().for_each(|at| topics.entry(&*at.topic).or_default().push(at.partition));
        for (topic, partitions) in topics {
            self.consumer.assign(&Topic::new(topic), &partitions).await?;
        }
        starts.keys().try_for_each(|at| self.consumer.seek(at, Place::End))?;
        let mut ends = Offsets::new();
        for at in starts.keys() {
            ends.insert(at.clone(), self.consumer.position(at).await?);
        }
        for ((at, &start), &end) in starts.iter().zip(ends.values()) {
            self.consumer.seek(at, Place::Offset(start.min(end)))?;
        }
        self.ends.extend(ends.clone());
        Ok(ends)
    }

    /// Some more records, or `None` when every partition has reached its end.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<Raw>>> {
        loop {
            for (at, end) in self.ends.clone() {
                if self.consumer.position(&at).await? >= end {
                    self.stop(&at)?;
                }
            }
            if self.ends.is_empty() {
                return Ok(None);
            }
            let mut records = self.consumer.poll(POLL).await?;
            records.retain(|it| self.ends.get(&partition_of(&it.origin)).is_some_and(|&end| it.origin.offset() < end));
            if !records.is_empty() {
                return Ok(Some(records));
            }
        }
    }

    /// Reads no more of a partition.
    pub(super) fn stop(&mut self, at: &TopicPartition) -> Result {
        Ok(self.ends.remove(at).map_or(Ok(()), |_| self.consumer.unassign(at))?)
    }
}

pub(super) fn partition_of(origin: &Origin) -> TopicPartition {
    TopicPartition::new(origin.topic(), origin.partition())
}
