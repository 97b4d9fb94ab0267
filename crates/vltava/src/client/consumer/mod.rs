//! Reading typed records.
//!
//! The [`Reader`] knows where each partition stands, and the [`Liaison`] talks to the group. What they wait for runs in
//! the background, and what they learn takes effect within a poll, so a poll can be cancelled at any point.

mod bookkeeping;
mod group;
mod listener;
mod reader;
mod starts;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use group::Assignor;
pub use group::Progress;
use group::{Interest, Liaison, Notice};
pub use listener::Listener;
use reader::Reader;
use regex_lite::Regex;
use starts::Starts;

use super::admin::check_offsets;
use super::{Offsets, Place, TopicPartition, partitions_of};
use crate::coder::Codecs;
use crate::config::ConsumerSettings;
use crate::link::{Link, system_host};
use crate::{Config, Error, ErrorKind, Origin, Record, Result, Topic};

/// A record, and where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received<K, V> {
    /// The record.
    pub record: Record<K, V>,
    /// Its topic, partition and offset.
    pub origin: Origin,
}

/// Reads topics whose keys are `K` and whose values are `V`: its share of them in a group, or partitions that it names.
///
/// [`close`](Consumer::close) it when done. One that is only dropped commits nothing more, and its group waits
/// `session.timeout.ms` for it.
pub struct Consumer<K, V> {
    settings: Arc<ConsumerSettings>,
    reader: Reader<K, V>,
    liaison: Option<Liaison>,
    is_subscribed: bool,
    /// Of each topic that was ever subscribed to by name.
    codecs: BTreeMap<Arc<str>, Codecs<K, V>>,
    pattern_codecs: Option<Codecs<K, V>>,
    listener: Box<dyn Listener>,
    committed_at: Instant,
    link: Link,
}

impl<K: 'static, V: 'static> Consumer<K, V> {
    /// Connects, with nothing to read yet.
    pub async fn connect(config: &Config) -> Result<Self> {
        let settings = Arc::new(ConsumerSettings::new(config)?);
        let link = Link::open(&system_host()?, &settings.connection).await?;
        let liaison = settings.group_id.as_ref().map(|id| Liaison::new(&link.client, &settings, id));
        let group = liaison.as_ref().map(|liaison| liaison.group.clone());
        let starts = Starts {
            client: link.client.clone(),
            group,
            isolation: settings.fetching.isolation,
            reset: settings.reset,
        };
        Ok(Self {
            reader: Reader::new(starts, settings.fetching.clone()),
            settings,
            liaison,
            is_subscribed: false,
            codecs: BTreeMap::new(),
            pattern_codecs: None,
            listener: Box::new(()),
            committed_at: link.client.host().now(),
            link,
        })
    }

    /// Has `listener` hear of every rebalance from now on.
    pub fn set_listener(&mut self, listener: impl Listener) {
        self.listener = Box::new(listener);
    }

    /// Shares these topics with the group, in place of any earlier subscription. They must exist. The consumer joins at
    /// its next poll.
    pub async fn subscribe(&mut self, topics: &[&Topic<K, V>]) -> Result<()> {
        self.check_subscribable()?;
        for topic in topics {
            self.link.client.topic(&topic.name).await?;
        }
        self.codecs.extend(topics.iter().map(|topic| (topic.name.clone(), topic.codecs.clone())));
        self.follow(Interest::Listed(topics.iter().map(|topic| topic.name.to_string()).collect()))
    }

    /// Subscribes to every topic whose whole name matches `pattern`'s, taken as a regular expression. Topics that
    /// appear later are found within `metadata.max.age.ms`.
    pub fn subscribe_matching(&mut self, pattern: &Topic<K, V>) -> Result<()> {
        self.check_subscribable()?;
        let regex = Regex::new(&pattern.name).and_then(|_| Regex::new(&format!("^(?:{})$", pattern.name)));
        let regex = regex.map_err(|cause| misuse(format!("{:?} is no regular expression: {cause}", pattern.name)))?;
        self.codecs.retain(|topic, _| !regex.is_match(topic));
        self.pattern_codecs = Some(pattern.codecs.clone());
        self.follow(Interest::Matching(regex))
    }

    /// Reads all of a topic's present partitions as well, without joining a group.
    pub async fn assign_all(&mut self, topic: &Topic<K, V>) -> Result<()> {
        let partitions = partitions_of(&self.link.client, &topic.name).await?;
        self.assign(topic, &Vec::from_iter(partitions.iter().map(|at| at.partition))).await
    }

    /// Reads these partitions as well, without joining a group. With `group.id`, offsets are still kept there.
    pub async fn assign(&mut self, topic: &Topic<K, V>, partitions: &[i32]) -> Result<()> {
        self.check_assignable()?;
        let existing = partitions_of(&self.link.client, &topic.name).await?;
        let wanted = partitions.iter().map(|&number| TopicPartition::new(topic.name.clone(), number));
        if let Some(absent) = wanted.clone().find(|partition| existing.binary_search(partition).is_err()) {
            let problem = format!("{absent} does not exist: the topic has {} partitions", existing.len());
            return Err(Error::new(ErrorKind::MissingTopic, problem));
        }
        wanted.for_each(|partition| self.reader.add(partition, topic.codecs.bind(&topic.name, &self.link.schemas)));
        Ok(())
    }

    /// Stops reading a partition that was assigned.
    pub fn unassign(&mut self, partition: &TopicPartition) -> Result<()> {
        self.check_assignable().and(self.check_read(partition)).map(|()| self.reader.remove(partition))
    }

    /// The partitions that it reads at present.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.reader.partitions()
    }

    /// Waits up to `timeout` for records, and returns at most `max.poll.records`. Cancelling the call loses nothing.
    ///
    /// It may be called again after an error. A partition stays at a record that will not decode, or at an offset that is gone while
    /// `auto.offset.reset` is `none`, and fails again until it is moved: the error's [`origin`](Error::origin) says where.
    pub async fn poll(&mut self, timeout: Duration) -> Result<Vec<Received<K, V>>> {
        if !self.is_subscribed && self.reader.partitions().is_empty() {
            return Err(misuse("the consumer has nothing to read: subscribe or assign first"));
        }
        let (host, _polling) = (self.link.client.host().clone(), self.liaison.as_ref().map(Liaison::polling));
        let deadline = host.now() + timeout.min(36_500 * crate::time::DAY);
        loop {
            while let Some(notice) = self.liaison.as_mut().and_then(Liaison::try_next) {
                self.heed(notice)?;
            }
            let commit_at = self.commit_if_due(host.now());
            let records = self.reader.take(self.settings.max_poll_records)?;
            if !records.is_empty() {
                return Ok(records);
            }
            let liaison = self.liaison.as_mut();
            tokio::select! {
                biased;
                Some(()) = async { liaison?.news().await; Some(()) } => {}
                event = self.reader.next() => self.reader.handle(event)?,
                () = async { if host.now() < deadline { host.sleep_until(deadline).await } } => return Ok(Vec::new()),
                () = host.sleep_until_some(commit_at) => {}
            }
        }
    }

    /// Moves a partition. A place other than an offset is looked up by the next poll or [`position`](Self::position).
    pub fn seek(&mut self, partition: &TopicPartition, place: Place) -> Result<()> {
        if let Place::Offset(offset) = place {
            check_offsets(&[(partition.clone(), offset)].into())?;
        }
        self.check_read(partition).map(|()| self.reader.seek(partition, Some(place)))
    }

    /// Moves every partition back to the group's offset, as is needed after a transaction is aborted.
    pub fn rewind(&mut self) {
        self.assignment().iter().for_each(|partition| self.reader.seek(partition, None));
    }

    /// The offset of the next record that a poll would return from a partition.
    pub async fn position(&mut self, partition: &TopicPartition) -> Result<i64> {
        self.check_read(partition)?;
        self.reader.settle().await?;
        self.reader
            .position(partition)
            .map(|(offset, _)| offset)
            .ok_or_else(|| Error::internal("a partition has no position"))
    }

    /// Returns none of a partition's records until it is resumed, or revoked and assigned again.
    pub fn pause(&mut self, partition: &TopicPartition) -> Result<()> {
        self.check_read(partition).map(|()| self.reader.set_paused(partition, true))
    }

    /// Ends a pause.
    pub fn resume(&mut self, partition: &TopicPartition) -> Result<()> {
        self.check_read(partition).map(|()| self.reader.set_paused(partition, false))
    }

    /// Commits all that polls have returned. During a rebalance it waits for the outcome. If the group has gone on
    /// without this consumer, the error is [`ErrorKind::Fenced`].
    pub async fn commit(&mut self) -> Result<()> {
        let commit = self.liaison()?.claim(self.positions(&self.assignment()), true);
        commit.await.map(drop)
    }

    /// Commits all that polls have returned, without waiting. A failure is logged. Commits never overtake each other.
    pub fn commit_in_background(&mut self) -> Result<()> {
        let positions = self.liaison().map(|_| self.positions(&self.assignment()))?;
        self.liaison.iter_mut().for_each(|liaison| liaison.commit_in_background(positions.clone()));
        Ok(())
    }

    /// Commits these offsets, of partitions that it reads.
    pub async fn commit_offsets(&mut self, offsets: &Offsets) -> Result<()> {
        let commit = self.liaison()?.claim(self.commits(offsets)?, true);
        commit.await.map(drop)
    }

    /// All that polls have returned, for a producer to commit in its transaction.
    pub async fn progress(&mut self) -> Result<Progress> {
        if self.settings.auto_commit_interval.is_some() {
            return Err(misuse("offsets that are committed in transactions need `enable.auto.commit=false`"));
        }
        let progress = self.liaison()?.claim(self.positions(&self.assignment()), false);
        progress.await
    }

    /// Gives up its partitions as in a rebalance, and leaves the group unless it has a `group.instance.id`.
    pub async fn close(mut self) -> Result<()> {
        // Of what it has not heard yet, only a loss matters: no record of a new partition has been returned.
        let mut heard = Ok(());
        while let Some(notice) = self.liaison.as_mut().and_then(Liaison::try_next) {
            if let Notice::Revoked(_) | Notice::Lost = notice {
                heard = heard.and(self.heed(notice));
            }
        }
        let last = self.give_up(&self.assignment());
        let Some(liaison) = self.liaison.take() else { return Ok(()) };
        let committed = match last {
            Ok(offsets) if offsets.is_empty() => Ok(()),
            Ok(offsets) => liaison.claim(offsets, true).await.map(drop),
            Err(error) => Err(error),
        };
        liaison.leave().await;
        heard.and(committed)
    }
}

impl<K, V> fmt::Debug for Consumer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("group", &self.settings.group_id).finish_non_exhaustive()
    }
}

fn misuse(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, problem.into())
}
