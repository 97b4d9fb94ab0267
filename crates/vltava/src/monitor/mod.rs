//! What an instance says of itself, to any thread.

mod board;
mod readings;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::board::{Board, Findings, Ledger, Sheet};
use crate::client::TopicPartition;
use crate::{Description, DropReason, DroppedRecord, JoinReport, Notice, RestoreProgress, State};

/// A window on one instance, from [`App::monitor`](crate::App::monitor). It can be used before the instance starts and
/// after it has stopped, and never waits for a stream thread. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Monitor {
    pub(crate) board: Arc<Board>,
}

/// A task that the group has given to this instance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskReport {
    /// Its subtopology's place in the [`Description`].
    pub subtopology: usize,
    /// The number of its partitions.
    pub partition: i32,
    /// What the instance does for it.
    pub role: TaskRole,
    /// What it reads.
    pub inputs: Vec<TopicPartition>,
    /// The number of its stream thread, if it is active.
    pub thread: Option<usize>,
    /// The highest timestamp that it has seen, if it is active and has seen any.
    pub stream_time: Option<i64>,
}

/// What an instance does for a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskRole {
    /// It runs it.
    Active,
    /// It will run it once its stores are restored.
    Restoring,
    /// It keeps a copy of its stores.
    Standby,
}

impl TaskRole {
    /// As the metrics have it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Restoring => "restoring",
            Self::Standby => "standby",
        }
    }
}

impl Monitor {
    /// The application's id.
    pub fn application_id(&self) -> &str {
        &self.board.settings.application_id
    }

    /// Where it stands now.
    pub fn state(&self) -> State {
        *self.board.state.borrow()
    }

    /// Whether it has been given its tasks and has restored them and its standbys. Once that has held, it holds through
    /// every rebalance, until the instance begins to close. This is for a readiness probe.
    pub fn has_settled(&self) -> bool {
        self.board.ledger().has_settled && !matches!(self.state(), State::Closing | State::Closed | State::Failed)
    }

    /// Why the process should be restarted, if it should: the instance has stopped or is stopping for an error, or
    /// successive calls have found a thread in the same place for `thread.stuck.ms`. This is for a liveness probe.
    pub fn trouble(&self) -> Option<String> {
        let (now, limit) = (std::time::Instant::now(), self.board.settings.stuck_after);
        let (is_stopped, mut ledger) = (self.state().is_final(), self.board.ledger());
        let still = ledger.pulses.iter_mut().map(|(&thread, pulse)| (pulse.still_for(now), thread)).max();
        let stuck = still.filter(|&(still_for, _)| still_for >= limit).map(|(still_for, thread)| {
            format!("{thread} has been stuck for {:?}", Duration::from_secs(still_for.as_secs()))
        });
        ledger.failure.clone().or(stuck).or(is_stopped.then(|| "the instance has stopped".into()))
    }

    /// The last error that ended a stream thread, even one that was replaced.
    pub fn last_error(&self) -> Option<String> {
        self.board.ledger().last_error.clone()
    }

    /// The topology as it runs on this cluster, with its topics' real names.
    pub fn describe(&self) -> Description {
        self.board.description()
    }

    /// The tasks that it has been given.
    pub fn tasks(&self) -> Vec<TaskReport> {
        let ledger = self.board.ledger();
        let report = |(task, assigned): (_, &TaskReport)| match ledger.running.get(task) {
            Some(&Sheet { thread, stream_time, .. }) if assigned.role == TaskRole::Restoring => TaskReport {
                role: TaskRole::Active,
                thread: Some(thread),
                stream_time: (stream_time >= 0).then_some(stream_time),
                ..assigned.clone()
            },
            _ => assigned.clone(),
        };
        ledger.assigned.iter().map(report).collect()
    }

    /// The stores that are reading their changelogs: those of tasks that wait to run, and the standbys.
    pub fn restore_progress(&self) -> Vec<RestoreProgress> {
        self.board.ledger().restoring.values().cloned().collect()
    }

    /// How many records this instance has dropped for this reason since it started.
    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.board.findings.drops.count(reason)
    }

    /// A sample of the latest of those: up to eight for each reason.
    pub fn recent_drops(&self) -> Vec<DroppedRecord> {
        self.board.findings.drops.recent()
    }

    /// What this instance has found out about its topics since it started, such as keys in the wrong partitions.
    pub fn notices(&self) -> Vec<Notice> {
        self.board.findings.notices.all()
    }

    /// What each join has matched and missed in this instance since it started, as of the last commit.
    pub fn joins(&self) -> Vec<JoinReport> {
        self.board.findings.joins.all()
    }

    /// One of [`Monitor::joins`], unless this instance has had no task with a join of that name.
    pub fn join(&self, name: &str) -> Option<JoinReport> {
        self.board.findings.joins.get(name)
    }

    /// The `application.server` of each instance that has one, this one's included, as of the last rebalance.
    pub fn servers(&self) -> Vec<String> {
        self.board.desk.directory().members.iter().map(|member| member.server.to_string()).collect()
    }
}
