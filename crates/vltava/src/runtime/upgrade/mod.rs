//! One version of an application taking over from another.
//!
//! An instance that starts checks its manifest against the recorded one, and records its own in its place. Instances
//! that are still running with another find that out at the rebalance that follows. They are *outdated*: they keep
//! their tasks until they stop, and take no others, so no task goes back to a version that could not follow.

mod journal;
mod keys;
mod moving;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Client, Group, Isolation, OffsetQuery, TopicInfo};
use vltava_wire::TopicPartition;

use self::journal::Head;
pub(crate) use self::journal::Journal;
pub(crate) use self::moving::move_state;
use super::Site;
use crate::manifest::{self, Obstacle, Status, Waiver};
use crate::task::Blueprint;
use crate::topology::TopicName;
use crate::{ErrorKind, Manifest, Result};

/// How long to wait for a topic before asking whether it has been deleted meanwhile.
const DELETION_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// How long to wait before reading the manifest again, when another instance is changing it.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Topics by their names on the cluster.
pub(super) type Topics = BTreeMap<String, TopicInfo>;

/// A manifest that is about to replace the recorded one.
pub(super) struct Upgrade<'a> {
    client: &'a Client,
    group: &'a Group,
    blueprint: &'a Blueprint,
    journal: Journal,
    head: Head,
    own: Manifest,
}

impl<'a> Upgrade<'a> {
    /// Reads what is recorded. A topology that has nothing to record asks nothing, and gets `None`.
    pub(super) async fn begin(client: &'a Client, group: &'a Group, blueprint: &'a Blueprint) -> Result<Option<Self>> {
        let mut own = blueprint.topology.manifest();
        if own.entries.is_empty() {
            return Ok(None);
        }
        own.entries.iter_mut().for_each(|(topic, entry)| entry.partitions = blueprint.partitions.get(topic).copied());
        let journal = Journal::new(client, &blueprint.shared.settings);
        Ok(Some(Self { client, group, blueprint, head: journal.read().await?, journal, own }))
    }

    /// Those of the topics in either manifest that exist.
    pub(super) async fn topics(&self) -> Result<Topics> {
        let named = self.head.manifest.iter().chain([&self.own]).flat_map(|manifest| manifest.entries.keys());
        let names = BTreeSet::from_iter(named.map(|topic| self.blueprint.name(topic)));
        Ok(self.client.topics(&Vec::from_iter(names.iter().map(|name| &**name))).await?)
    }

    /// What is recorded of topics that are still there. One that has been deleted leaves nothing to orphan or misread.
    fn recorded(&self, topics: &Topics) -> Manifest {
        let mut recorded = self.head.manifest.clone().unwrap_or_default();
        recorded.entries.retain(|topic, entry| entry.topic_id.is_some() && entry.topic_id == self.id(topic, topics));
        recorded
    }

    /// How many partitions a store's rows are spread over, if that is on record.
    pub(super) fn spread(&self, topic: &TopicName, topics: &Topics) -> Option<NonZeroU32> {
        let entry = self.head.manifest.as_ref()?.entries.get(topic)?;
        entry
            .partitions
            .filter(|_| matches!(topic, TopicName::Changelog(_)) && entry.topic_id == self.id(topic, topics))
    }

    fn id(&self, topic: &TopicName, topics: &Topics) -> Option<u128> {
        topics.get(&*self.blueprint.name(topic)).map(|found| found.id.0)
    }

    /// Fails if the recorded state cannot be taken over as things stand. Returns `false` if it has to be read again.
    pub(super) async fn check(&self, topics: &Topics) -> Result<bool> {
        self.refuse(topics, |_| true).await
    }

    async fn refuse(&self, topics: &Topics, matters: impl Fn(&Obstacle) -> bool) -> Result<bool> {
        let mut standing = Vec::new();
        for mut obstacle in self.own.obstacles(&self.recorded(topics)).into_iter().filter(matters) {
            let name = self.blueprint.name(&obstacle.topic);
            match (obstacle.waiver, &obstacle.topic, topics.get(&*name)) {
                // The group's offsets and the topics' own sizes tell more of these than a manifest does.
                (Waiver::NoHistory, ..) | (Waiver::Moved, TopicName::Transit(_), _) => continue,
                (Waiver::StoppedAndDrained, ..) if has_members(self.client, self.group).await? => {
                    obstacle.message += " (the group still has members)";
                }
                (Waiver::StoppedAndDrained | Waiver::Drained, _, Some(found)) => {
                    let backlog = backlog(self.client, self.group, &name, found.partitions);
                    match self.client.host().within(DELETION_CHECK_INTERVAL, backlog).await.transpose()? {
                        None => return Ok(false),
                        Some(0) => continue,
                        Some(offsets) => obstacle.message += &format!(" ({offsets} offsets are yet to be processed)"),
                    }
                }
                _ => {}
            }
            standing.push(obstacle);
        }
        // The members, or the records, may be those of an instance like this one that was quicker.
        if !standing.is_empty() && self.journal.read().await?.end != self.head.end {
            return Ok(false);
        }
        manifest::refuse(standing).map(|()| true)
    }

    pub(super) async fn open_journal(&self) -> Result<()> {
        self.journal.open(&self.head).await
    }

    /// Records the manifest for these topics, unless it is recorded already. `None` if another instance was quicker.
    pub(super) async fn record(&self, topics: &Topics) -> Result<Option<Manifest>> {
        let next = self.next(topics);
        let is_recorded = self.head.manifest.as_ref() == Some(&next) || self.journal.replace(&self.head, &next).await?;
        Ok(is_recorded.then_some(next))
    }

    fn next(&self, topics: &Topics) -> Manifest {
        let mut next = self.own.clone().after(&self.recorded(topics));
        next.entries.iter_mut().for_each(|(topic, entry)| entry.topic_id = self.id(topic, topics));
        next.entries.retain(|_, entry| entry.status != Status::Dropped || entry.topic_id.is_some());
        next
    }
}

/// Whether another version has recorded its manifest in place of this instance's.
pub(super) async fn is_outdated(site: Site, own: Arc<Manifest>) -> Result<bool> {
    match Journal::new(&site.client, &site.blueprint.shared.settings).read().await {
        Ok(head) => Ok(head.manifest.is_some_and(|recorded| !recorded.is_interchangeable(&own))),
        Err(error) if error.kind() == ErrorKind::Incompatible => Ok(true),
        Err(error) => Err(error),
    }
}

/// Deletes the topics that have been dropped. It is for the leader of a group in which no member is outdated.
pub(super) async fn sweep(site: Site, own: Arc<Manifest>) {
    let sweep = async {
        let recorded = Journal::new(&site.client, &site.blueprint.shared.settings).read().await?.manifest;
        let entries = recorded.filter(|recorded| recorded.is_interchangeable(&own)).unwrap_or_default().entries;
        for (topic, entry) in
            entries.iter().filter(|(topic, entry)| topic.is_internal() && entry.status == Status::Dropped)
        {
            let name = site.blueprint.name(topic);
            let found = site.client.topics(&[&name]).await?.into_values().next();
            let Some(found) = found.filter(|found| entry.topic_id == Some(found.id.0)) else { continue };
            let is_transit = matches!(topic, TopicName::Transit(_));
            if is_transit && backlog(&site.client, &site.group, &name, found.partitions).await? > 0 {
                tracing::warn!("topic `{name}` is kept, since it holds records; `Builder::leftovers` would read them");
            } else {
                tracing::info!("deleting topic `{name}`, which the topology has dropped");
                site.client.delete_topic(&name).await?;
            }
        }
        Result::<()>::Ok(())
    };
    if let Err(error) = sweep.await {
        tracing::warn!("could not delete the topics that the topology has dropped: {error}");
    }
}

async fn has_members(client: &Client, group: &Group) -> Result<bool> {
    Ok(client.describe_group(group.id()).await?.is_some_and(|group| !group.members.is_empty()))
}

/// How many offsets lie between what the group has committed and the ends of a topic.
async fn backlog(client: &Client, group: &Group, topic: &str, partitions: NonZeroU32) -> Result<i64> {
    Ok(unprocessed(client, group, topic, partitions).await?.values().map(|offsets| offsets.end - offsets.start).sum())
}

/// The offsets of each of a topic's partitions that the group has yet to commit.
async fn unprocessed(
    client: &Client,
    group: &Group,
    topic: &str,
    partitions: NonZeroU32,
) -> Result<BTreeMap<TopicPartition, Range<i64>>> {
    let mut spans = spans(client, topic, partitions).await?;
    for (partition, committed) in group.committed(&Vec::from_iter(spans.keys().cloned())).await? {
        spans.entry(partition).and_modify(|span| span.start = committed.offset.max(span.start).min(span.end));
    }
    Ok(spans)
}

/// The offsets that each of a topic's first `partitions` has.
async fn spans(client: &Client, topic: &str, partitions: NonZeroU32) -> Result<BTreeMap<TopicPartition, Range<i64>>> {
    let all = Vec::from_iter((0..partitions.get() as i32).map(|number| TopicPartition::new(topic, number)));
    let starts = client.offsets(&all, OffsetQuery::Start).await?;
    let ends = client.offsets(&all, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
    Ok(starts.into_iter().zip(ends.into_values()).map(|((at, start), end)| (at, start.offset..end.offset)).collect())
}
