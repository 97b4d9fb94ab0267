//! What an application says of itself, and what it can be told about a failure.

use std::time::Duration;

/// Where an instance stands.
///
/// ```text
///  Starting ──▶ Restoring ◀──▶ Running ◀──▶ Paused        any ──▶ Closing ──▶ Closed or Failed
///                   ▲             ▲
///                   └─ Rebalancing ┘
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It is loading its global stores, or joining its group for the first time.
    Starting,
    /// The group is sharing out the tasks anew. Those that it has keep processing.
    Rebalancing,
    /// Some of its tasks are not running yet. The others are.
    Restoring,
    /// All of its tasks are running, if it has any.
    Running,
    /// As `Running`, but no record is processed and no schedule fires.
    Paused,
    /// It is committing, saving its stores and leaving the group.
    Closing,
    /// It has stopped, as it was asked to.
    Closed,
    /// It has stopped because of an error.
    Failed,
}

impl State {
    pub(crate) const ALL: [Self; 8] = [
        Self::Starting,
        Self::Rebalancing,
        Self::Restoring,
        Self::Running,
        Self::Paused,
        Self::Closing,
        Self::Closed,
        Self::Failed,
    ];

    /// Whether all its tasks are restored: it is running or paused. A rebalance ends that, so a readiness probe should ask
    /// [`Monitor::has_settled`](crate::Monitor::has_settled).
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }

    /// Whether it has stopped.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Closed | Self::Failed)
    }
}

/// What to do about an error that has ended a stream thread; see [`App::on_thread_failure`](crate::App).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Start another thread after a second. The tasks go back to their last commit, and so meet the same record again.
    ReplaceThread,
    /// Close this instance, with the error. The others take its tasks.
    StopInstance,
    /// Close this instance, and have all the others close too.
    StopApplication,
}

/// How far one partition of a store has got in its changelog.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RestoreProgress {
    /// The store's name.
    pub store: String,
    /// Which of its partitions.
    pub partition: i32,
    /// Whether this is a copy of a task that runs elsewhere. If not, its task is waiting for it.
    pub is_standby: bool,
    /// Where the reading began.
    pub start_offset: i64,
    /// The next offset to read.
    pub offset: i64,
    /// Where the changelog ends, as far as is known.
    pub end_offset: i64,
    /// How long the rest would take at the pace so far, once there is a pace.
    pub time_left: Option<Duration>,
}
