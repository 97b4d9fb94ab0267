//! How the other threads reach the supervisor.

use std::collections::BTreeMap;
use std::fmt;

use tokio::sync::mpsc;

use super::keeper::Tenure;
use crate::task::{Start, Stores, TaskId};
use crate::{Error, Result};

/// The stores of tasks that have stopped, as of their last commit.
pub(super) type Returned = BTreeMap<TaskId, Stores>;

pub(super) enum Report {
    /// The global stores are loaded, or the keeper knows what is on disk. The process joins its group after both.
    Loaded,
    Restored(Tenure, Start),
    /// A standby is near enough to the end to be given its task.
    Warm,
    /// A standby has got to where its changelogs ended when it began.
    CaughtUp,
    /// A stream thread has committed, and will not again until it is told a generation.
    Prepared(usize),
    Paused(usize, bool),
    Released(usize, Returned),
    Ended(Thread, Returned, Result<()>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Thread {
    Stream(usize),
    Keeper,
    Globals,
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stream(number) => write!(f, "stream thread {number}"),
            Self::Keeper => f.write_str("the thread that restores stores"),
            Self::Globals => f.write_str("the thread that fills global stores"),
        }
    }
}

/// A thread's line to the supervisor. It reports the thread's end, however that comes.
pub(super) struct Reporter {
    /// `None` once the end has been reported.
    thread: Option<Thread>,
    line: mpsc::UnboundedSender<Report>,
}

impl Reporter {
    pub(super) fn new(thread: Thread, line: &mpsc::UnboundedSender<Report>) -> Self {
        Self { thread: Some(thread), line: line.clone() }
    }

    pub(super) fn send(&self, report: Report) {
        // A supervisor that is gone has no more use for reports.
        let _ = self.line.send(report);
    }

    pub(super) fn end(&mut self, returned: Returned, outcome: Result<()>) {
        if let Some(thread) = self.thread.take() {
            self.send(Report::Ended(thread, returned, outcome));
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.end(Returned::new(), Err(Error::internal("a thread panicked")));
    }
}
