//! Work that needs only what the cluster knows: its topics, and the offsets that any instance has committed.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::Notify;
use vltava_client::{Committed, Isolation, OffsetQuery};
use vltava_wire::TopicPartition;

use super::Site;
use crate::task::{ENDED, Hold, marks_of, queued_since};
use crate::topology::{End, SourceDef};
use crate::{ErrorKind, Result};

const DRAIN_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Purging only frees space, so it must not hold up a shutdown.
const PURGE_TIMEOUT: Duration = Duration::from_secs(5);

/// Completes once all that the inputs hold now has been committed, and so has all that follows from it.
///
/// An offset is committed only after its outputs are written. So each round finds, in the topics that the application
/// itself feeds, everything that the round before caused.
pub(super) async fn await_drained(site: &Site) -> Result<()> {
    let topology = &site.blueprint.topology;
    let stages = topology.subtopologies.len();
    let cyclic = (0..stages).any(|stage| topology.upstream(stage).contains(&stage));
    let fed = inputs(site, |source| topology.subtopologies.iter().any(|part| part.may_feed(source)));
    await_sources(site).await?;
    await_ends(site, &inputs(site, |_| true), site.settings().consumer.isolation).await?;
    for _ in 1..if cyclic { usize::MAX } else { stages } {
        // A transaction's offsets can show a moment before its records do.
        if await_ends(site, &fed, Isolation::ReadUncommitted).await? {
            break;
        }
    }
    Ok(())
}

/// Waits until each source connector has committed that it has come to its end, since this was called.
async fn await_sources(site: &Site) -> Result<()> {
    let (began, blueprint) = (site.client.host().unix_millis(), &site.blueprint);
    let sources =
        blueprint.tasks().flat_map(|task| blueprint.inputs(task)).filter_map(|(at, source)| match &source.end {
            Some(End::Source { name, .. }) => Some((at, format!("{name}{ENDED}"))),
            _ => None,
        });
    for (partition, mark) in Vec::from_iter(sources) {
        while marks_of(site.group.committed_so_far(std::slice::from_ref(&partition)).await?.values()).get(&mark)
            < Some(&began)
        {
            site.client.host().sleep(DRAIN_CHECK_INTERVAL).await;
        }
    }
    Ok(())
}

/// Waits until the partitions' present ends are committed, and says whether they already were.
async fn await_ends(site: &Site, partitions: &[TopicPartition], isolation: Isolation) -> Result<bool> {
    // In this order, finding the offsets at the ends proves that nothing was in flight.
    let at_first = site.group.committed_so_far(partitions).await?;
    let ends = site.client.offsets(partitions, OffsetQuery::End(isolation)).await?;
    let log_ends = site.client.offsets(partitions, OffsetQuery::End(Isolation::ReadUncommitted)).await?;
    // For each partition whose end has been reached, the time up to which its task was then holding records back.
    let mut held = BTreeMap::new();
    let mut reached = |committed: &BTreeMap<TopicPartition, Committed>| {
        ends.iter().zip(log_ends.values()).all(|((partition, end), log_end)| {
            let offset = committed.get(partition).map_or(0, |committed| committed.offset);
            // An offset that was beyond the end all along is from a truncated log. Its task will report or reset it.
            let stranded = offset > log_end.offset && committed.get(partition) == at_first.get(partition);
            let metadata = committed.get(partition).map_or("", |it| &it.metadata);
            let ((highest, released), is_calling) = (Hold::committed(metadata), queued_since(metadata).is_some());
            offset >= end.offset && !stranded && !is_calling && released >= *held.entry(partition).or_insert(highest)
        })
    };
    if reached(&at_first) {
        return Ok(true);
    }
    while !reached(&site.group.committed_so_far(partitions).await?) {
        site.client.host().sleep(DRAIN_CHECK_INTERVAL).await;
    }
    Ok(false)
}

/// Completes when a topic has grown, or a pattern matches other topics than it did at the start.
pub(super) async fn await_other_topics(site: &Site, look_now: &Notify) {
    let blueprint = &site.blueprint;
    loop {
        site.client.host().within(site.settings().producer.metadata_max_age, look_now.notified()).await;
        match super::fit(&site.client, &blueprint.topology, &blueprint.shared).await {
            Ok(now) if now.partitions == blueprint.partitions => {}
            Err(error) if error.kind() != ErrorKind::Topology => {
                tracing::warn!("could not look at the topics: {error}")
            }
            _ => return,
        }
    }
}

pub(super) async fn keep_purging(site: &Site) -> Infallible {
    loop {
        site.client.host().sleep(site.settings().purge_interval).await;
        purge(site).await;
    }
}

/// Deletes what has been committed from the repartition topics, which have no retention of their own.
pub(super) async fn purge(site: &Site) {
    let partitions = inputs(site, |source| source.is_internal());
    let purge = async {
        let committed = site.group.committed_so_far(&partitions).await?;
        site.client.delete_records(&committed.into_iter().map(|(at, committed)| (at, committed.offset)).collect()).await
    };
    if let Some(Err(error)) = site.client.host().within(PURGE_TIMEOUT, purge).await {
        tracing::warn!("could not purge the repartition topics: {error}");
    }
}

fn inputs(site: &Site, wanted: impl Fn(&SourceDef) -> bool) -> Vec<TopicPartition> {
    let all = site.blueprint.tasks().flat_map(|task| site.blueprint.inputs(task));
    let mut inputs: Vec<_> = all.filter(|(_, source)| wanted(source)).map(|(partition, _)| partition).collect();
    inputs.sort();
    inputs
}
