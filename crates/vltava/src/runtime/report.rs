//! How the other threads reach the supervisor.

use tokio::sync::mpsc;

use crate::task::{Start, TaskId};

/// What the other threads tell the supervisor.
pub(super) enum Report {
    Restored(Start),
    Cancelled(TaskId),
    GlobalsLoaded,
    /// A thread has ended. Its handle says why.
    Ended,
}

/// A thread's line to the supervisor. It reports the thread's end, however that comes.
pub(super) struct Reporter(pub(super) mpsc::UnboundedSender<Report>);

impl Reporter {
    pub(super) fn send(&self, report: Report) {
        // A supervisor that is gone has no more use for reports.
        let _ = self.0.send(report);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.send(Report::Ended);
    }
}
