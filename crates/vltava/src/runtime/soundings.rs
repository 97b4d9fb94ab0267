//! Asks the cluster how far the tasks before each followed repartition have got, beside a worker's work.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use vltava_client::{Isolation, OffsetQuery};
use vltava_host::Task;

use super::Site;
use crate::Result;
use crate::task::Sounding;

/// There is news only after a commit, so it asks at the commit interval, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Sounder {
    pub(super) news: mpsc::Receiver<Vec<Arc<Sounding>>>,
    _asking: Task<()>,
}

impl Sounder {
    pub(super) fn start(site: &Site) -> Self {
        let ((sender, news), host, site) = (mpsc::channel(1), site.client.host(), site.clone());
        let ask = async move {
            loop {
                match sound(&site).await {
                    Ok(soundings) => drop(sender.send(soundings).await),
                    Err(error) => tracing::warn!("could not learn the upstream tasks' times: {error}"),
                }
                site.client.host().sleep(site.settings().commit_interval.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            }
        };
        Self { news, _asking: host.spawn(ask) }
    }
}

async fn sound(site: &Site) -> Result<Vec<Arc<Sounding>>> {
    let (partitions, wall_time) = (Sounding::partitions(&site.blueprint), site.client.host().unix_millis());
    let committed = site.group.committed_so_far(&Vec::from_iter(partitions.keys().cloned())).await?;
    let mut ends = BTreeMap::new();
    // A transaction's offsets can show a moment before its records do, so our own topics count with all they hold.
    for (is_internal, isolation) in [(false, site.settings().consumer.isolation), (true, Isolation::ReadUncommitted)] {
        let chosen: Vec<_> =
            partitions.iter().filter(|(_, is)| **is == is_internal).map(|(at, _)| at.clone()).collect();
        let found = site.client.offsets(&chosen, OffsetQuery::End(isolation)).await?;
        ends.extend(found.into_iter().map(|(partition, end)| (partition, end.offset)));
    }
    Ok(Sounding::all(&site.blueprint, &committed, &ends, wall_time))
}
