//! What the keeper must ask the cluster before it reads a changelog.

use std::collections::BTreeMap;
use std::time::Duration;

use vltava_state::Position;
use vltava_wire::TopicPartition;

use super::limits::{self, Limits};
use crate::Result;
use crate::runtime::changelogs::{Log, describe};
use crate::runtime::{Site, intake};
use crate::task::{self, Marks, Offsets, TaskId};

/// Expiry only frees space, so it must not hold up the keeper.
const MARKS_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Survey {
    pub(super) inputs: Offsets,
    pub(super) logs: BTreeMap<TopicPartition, Log>,
    /// For the standbys of tables that reuse their topics.
    pub(super) limits: Limits,
    /// For the standbys whose rows expire.
    pub(super) marks: BTreeMap<TaskId, Marks>,
}

impl Survey {
    /// The offsets come first. Once they are settled, all that the last owner committed lies before the logs' ends.
    pub(super) async fn take(
        site: Site,
        starting: Vec<TaskId>,
        expiring: Vec<TaskId>,
        checkpoints: BTreeMap<TopicPartition, Option<Position>>,
    ) -> Result<Self> {
        let blueprint = &site.blueprint;
        let inputs = starting.iter().flat_map(|&task| blueprint.inputs(task));
        let inputs = inputs.map(|(partition, source)| (partition, blueprint.reset_policy(source))).collect();
        let inputs = intake::starting_offsets(&site, inputs).await?;
        let is_reused = |at: &&TopicPartition| {
            blueprint
                .topology
                .stores()
                .filter_map(|store| blueprint.topology.source_log(store))
                .any(|log| log.topic == at.topic)
        };
        let followed = checkpoints.keys().filter(is_reused).filter(|at| !inputs.contains_key(at));
        let limits = limits::committed(&site, &Vec::from_iter(followed.cloned())).await?;
        let marks = if expiring.is_empty() { BTreeMap::new() } else { committed_marks(&site, &expiring).await };
        let logs = describe(&site, &checkpoints).await?;
        Ok(Self { inputs, limits, marks, logs: checkpoints.into_keys().zip(logs).collect() })
    }
}

/// The marks that each task's owner has committed, or none if they cannot be had just now.
pub(super) async fn committed_marks(site: &Site, tasks: &[TaskId]) -> BTreeMap<TaskId, Marks> {
    let inputs = |task: TaskId| site.blueprint.inputs(task).map(|(partition, _)| partition);
    let partitions: Vec<_> = tasks.iter().flat_map(|&task| inputs(task)).collect();
    let committed = site.client.host().within(MARKS_TIMEOUT, site.group.committed_so_far(&partitions)).await;
    let committed = committed.and_then(Result::ok).unwrap_or_default();
    tasks.iter().map(|&id| (id, task::marks_of(inputs(id).filter_map(|at| committed.get(&at))))).collect()
}
