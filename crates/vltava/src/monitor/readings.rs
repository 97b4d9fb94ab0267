//! The metrics that are worked out when they are asked for.

use std::time::Duration;

use vltava_client::OffsetQuery;

use super::{Monitor, TaskRole};
use crate::metrics::{Metrics, catalog};
use crate::runtime::Thread;
use crate::{DropReason, MissReason, State};

/// How long the metrics wait to hear where the inputs end.
const SOUNDING_LIMIT: Duration = Duration::from_secs(1);

impl Monitor {
    /// All metrics. Those of tasks are half a second old at most.
    ///
    /// A task that is paused or stuck fetches nothing, and would not know its lag. So this asks the cluster, for a second
    /// at most. Await it on any executor, or [wait](crate::client::Wait) for it.
    pub async fn metrics(&self) -> Metrics {
        let mut metrics = Metrics::new(self.application_id());
        self.read_cluster(&mut metrics).await;
        self.board.findings.metrics.read_into(&mut metrics);
        self.read_standing(&mut metrics);
        self.read_findings(&mut metrics);
        metrics
    }

    async fn read_cluster(&self, metrics: &mut Metrics) {
        let Some(atlas) = self.board.desk.atlas() else { return };
        let client = &atlas.client;
        let inputs = Vec::from_iter(self.board.ledger().running.values().flat_map(|sheet| sheet.inputs.clone()));
        let partitions = Vec::from_iter(inputs.iter().map(|(partition, ..)| partition.clone()));
        let sounding = client.offsets(&partitions, OffsetQuery::End(self.board.settings.consumer.isolation));
        let ends = client.host().within(SOUNDING_LIMIT, sounding).await.and_then(Result::ok).unwrap_or_default();
        for (at, position, fetched_end) in inputs {
            if let Some(end) = ends.get(&at).map(|end| end.offset).or(fetched_end) {
                let labels = [("topic", &*at.topic), ("partition", &at.partition.to_string())];
                metrics.push(catalog::LAG, &labels, end.saturating_sub(position).max(0) as u64);
            }
        }
        metrics.push(catalog::MEMORY_USED, &[("pool", "buffers")], client.buffers().lent_bytes() as u64);
        metrics.push(catalog::MEMORY_USED, &[("pool", "indexes")], (atlas.index_bytes)() as u64);
        for (kind, count) in client.failures() {
            metrics.push(catalog::CLIENT_ERRORS, &[("kind", kind)], count);
        }
    }

    fn read_standing(&self, metrics: &mut Metrics) {
        let (now, tasks) = (self.state(), self.tasks());
        for state in State::ALL {
            metrics.push(catalog::STATE, &[("state", &format!("{state:?}").to_lowercase())], (state == now).into());
        }
        metrics.push(catalog::READY, &[], self.has_settled().into());
        metrics.push(catalog::LIVE, &[], self.trouble().is_none().into());
        let threads = self.board.ledger().pulses.keys().filter(|thread| matches!(thread, Thread::Stream(_))).count();
        metrics.push(catalog::THREADS, &[], threads as u64);
        metrics.push(catalog::MEMORY_BUDGET, &[], self.board.settings.memory_bytes as u64);
        for role in [TaskRole::Active, TaskRole::Restoring, TaskRole::Standby] {
            let count = tasks.iter().filter(|task| task.role == role).count();
            metrics.push(catalog::TASKS, &[("role", role.label())], count as u64);
        }
        for restore in self.restore_progress() {
            let role = if restore.is_standby { TaskRole::Standby } else { TaskRole::Restoring };
            let partition = restore.partition.to_string();
            let labels = [("store", &*restore.store), ("partition", &partition), ("role", role.label())];
            metrics.push(catalog::RESTORE_REMAINING, &labels, restore.end_offset.abs_diff(restore.offset));
        }
    }

    fn read_findings(&self, metrics: &mut Metrics) {
        for reason in DropReason::ALL {
            metrics.push(catalog::DROPPED, &[("reason", reason.label())], self.dropped(reason));
        }
        for join in self.joins() {
            metrics.push(catalog::JOIN_MATCHES, &[("join", join.name())], join.matched());
            for reason in MissReason::all() {
                let labels = [("join", join.name()), ("reason", reason.label())];
                metrics.push(catalog::JOIN_MISSES, &labels, join.missed(reason));
            }
        }
    }
}
