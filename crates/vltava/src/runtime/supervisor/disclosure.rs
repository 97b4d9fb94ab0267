//! What the supervisor tells the monitor and the queries.

use std::collections::BTreeSet;

use super::Supervisor;
use crate::query::{Directory, Member};
use crate::runtime::protocol::{Peer, Verdict};
use crate::{TaskReport, TaskRole};

impl Supervisor {
    pub(super) fn disclose_peers(&self, verdict: &Verdict) {
        let tasks =
            |indexes: &BTreeSet<usize>| indexes.iter().filter_map(|&index| self.tasks.get(index)).copied().collect();
        let member = |Peer { server, active, standby }: &Peer| Member {
            server: server[..].into(),
            active: tasks(active),
            standby: tasks(standby),
        };
        let members = verdict.peers.iter().map(member).collect();
        self.site.bridge.board.desk.learn(Directory { password: verdict.password.clone(), members });
    }

    pub(super) fn disclose_tasks(&self) {
        let share = &self.verdict.share;
        let roles = [(&share.standby, TaskRole::Standby), (&share.active, TaskRole::Restoring)];
        let tasks =
            roles.into_iter().flat_map(|(indexes, role)| indexes.iter().map(move |&index| (self.tasks[index], role)));
        let reports = tasks.map(|(task, role)| {
            let inputs = self.site.blueprint.inputs(task).map(|(input, _)| input).collect();
            let (subtopology, partition) = (task.subtopology, task.partition);
            (task, TaskReport { subtopology, partition, role, inputs, thread: None, stream_time: None })
        });
        let reports = reports.collect();
        self.site.bridge.ledger().assigned = reports;
    }

    /// A new instance first gets its tasks as standbys. A deploy that went on before those had caught up would stop the only
    /// copy that has.
    pub(super) fn note_if_settled(&self) {
        let is_running = self.state().is_ready();
        let ledger = &mut *self.site.bridge.ledger();
        let has_caught_up = |&index: &usize| ledger.caught_up.contains(&self.tasks[index]);
        ledger.has_settled = ledger.has_settled || is_running && self.verdict.share.standby.iter().all(has_caught_up);
    }
}
