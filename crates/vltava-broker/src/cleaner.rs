//! The thread that tends the logs, so that no request waits for slow work on the disk.
//!
//! Only this thread ever removes or rewrites a segment. It can therefore read closed segments without a lock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::error::Result;
use crate::limits;
use crate::log::{self, Compactor, Log, LogConfig};
use crate::node::Node;
use crate::stop::Stop;

/// Checkpoints keep the next start short, so they do not wait for a long cleanup interval.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

pub(crate) async fn run(node: Arc<Node>, mut stop: Stop) {
    let interval = node.options.cleanup_interval;
    let mut last_cleanup = None;
    loop {
        let now = node.host.now();
        let cleanup = last_cleanup.is_none_or(|last| now - last >= interval);
        if cleanup {
            last_cleanup = Some(now);
        }
        Round { node: &node, stop: &stop, cleanup }.run();
        if node.host.within(interval.clamp(SHORTEST_PAUSE, LONGEST_PAUSE), stop.due()).await.is_some() {
            return;
        }
    }
}

/// One visit to every log.
struct Round<'a> {
    node: &'a Node,
    stop: &'a Stop,
    /// Whether retention and compaction are due, and not only checkpoints.
    cleanup: bool,
}

impl Round<'_> {
    fn run(&self) {
        report(self.node.topics.remove_deleted());
        for topic in self.node.topics.all() {
            for partition in &topic.partitions {
                self.tend(&partition.log, &topic.config.log);
            }
        }
        let [offsets, groups] = self.node.coordinator.lock().logs();
        for journal in [offsets, groups, self.node.transactions.log()] {
            self.tend(&journal, &LogConfig::COMPACT);
        }
    }

    /// A step that fails does not hold up the next: on a full disk, it is retention that makes room.
    fn tend(&self, log: &Mutex<Log>, config: &LogConfig) {
        if self.stop.is_due() {
            return;
        }
        report(log::checkpoint_if_due(log));
        if self.cleanup {
            let now = self.node.host.unix_millis();
            report(log::apply_retention(log, config, now));
            let (pool, stopping) = (&self.node.pool, &|| self.stop.is_due());
            report(Compactor { log, config, now, pool, stopping, key_limit: limits::COMPACTION_KEYS }.run());
        }
    }
}

fn report(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::error!("the broker's cleanup failed, and will be tried again: {error}");
    }
}
