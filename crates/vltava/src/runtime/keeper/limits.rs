//! Keeps the standbys of tables that reuse their topics up with the offsets that their owners commit.
//!
//! Such a topic runs on past what the table has processed, so a standby reads it only as far as it has been told.

use std::collections::BTreeMap;
use std::time::Duration;

use vltava_host::Task;
use vltava_wire::TopicPartition;

use super::{Keeper, Role};
use crate::Result;
use crate::runtime::Site;

/// There is news only after a commit, so it asks at the commit interval, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) type Limits = BTreeMap<TopicPartition, i64>;

/// The group's offsets, which a transaction may be about to move on.
pub(super) async fn committed(site: &Site, partitions: &[TopicPartition]) -> Result<Limits> {
    let committed = site.group.committed_so_far(partitions).await?;
    Ok(committed.into_iter().map(|(partition, committed)| (partition, committed.offset)).collect())
}

/// Completes only if there is a question.
pub(super) async fn answer(question: &mut Option<Task<Result<Limits>>>) -> Limits {
    let Some(asked) = question else { return std::future::pending().await };
    let answer = asked.await.transpose();
    *question = None;
    answer
        .inspect_err(|error| tracing::warn!("could not learn how far standbys may read: {error}"))
        .ok()
        .flatten()
        .unwrap_or_default()
}

impl Keeper<'_> {
    pub(super) fn ask_for_limits(&mut self) {
        let standbys = self.kept.values().filter(|kept| kept.role == Some(Role::Standby));
        let followers = standbys.flat_map(|kept| &kept.followers).filter(|follower| follower.reuses_source());
        let (partitions, site) = (Vec::from_iter(followers.map(|it| it.changelog.clone())), self.site.clone());
        if self.limits.is_none() && !partitions.is_empty() {
            self.limits = Some(self.site.client.host().spawn(async move {
                site.client.host().sleep(site.settings().commit_interval.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                committed(&site, &partitions).await
            }));
        }
    }

    pub(super) fn raise_limits(&mut self, limits: &Limits) {
        let now = self.site.client.host().now();
        let standbys = self.kept.values_mut().filter(|kept| kept.role == Some(Role::Standby));
        for follower in standbys.flat_map(|kept| &mut kept.followers) {
            if let Some(offset) = limits.get(&follower.changelog).and_then(|&limit| follower.raise_limit(limit, now)) {
                self.consumer.assign(follower.changelog.clone(), offset);
            }
        }
        self.ask_for_limits();
    }
}
