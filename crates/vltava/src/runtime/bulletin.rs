//! What a stream thread tells the monitor. It does so twice a second at most, and not at all while it is idle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Site, Tasks};
use crate::metrics::{Histogram, Part, catalog};
use crate::monitor::Board;
use crate::task::{Task, TaskId};

const INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Bulletin {
    board: Arc<Board>,
    thread: usize,
    commits: Histogram,
    cached: Part,
    /// Set while there is news.
    pub(super) due_at: Option<Instant>,
}

impl Bulletin {
    pub(super) fn new(site: &Site, thread: usize) -> Self {
        let board = site.bridge.board.clone();
        let commits = board.findings.metrics.histogram(catalog::COMMITS, &[], catalog::COMMIT_BOUNDS);
        let cached = board.findings.metrics.part(catalog::MEMORY_USED, &[("pool", "caches")]);
        Self { board, thread, commits, cached, due_at: None }
    }

    pub(super) fn note_news(&mut self, now: Instant) {
        self.due_at.get_or_insert(now + INTERVAL);
    }

    pub(super) fn note_commit(&mut self, began: Instant, now: Instant) {
        self.commits.observe((now - began).as_secs_f64());
        self.note_news(now);
    }

    /// Publishes these tasks, which need not be all that the thread has.
    pub(super) fn publish<'a>(&mut self, tasks: impl Iterator<Item = (&'a TaskId, &'a mut Task)>) {
        let sheets = Vec::from_iter(tasks.map(|(&id, task)| (id, task.measure(self.thread))));
        self.board.ledger().running.extend(sheets);
    }

    pub(super) fn publish_if_due(&mut self, now: Instant, tasks: &mut Tasks, cached_bytes: usize) {
        if self.due_at.take_if(|due| *due <= now).is_some() {
            self.publish(tasks.iter_mut());
            self.cached.set(cached_bytes as u64);
        }
    }

    /// Takes the last counts of tasks that are about to stop.
    pub(super) fn withdraw(&mut self, tasks: &mut Tasks) {
        tasks.values_mut().for_each(|task| drop(task.measure(self.thread)));
        self.board.ledger().running.retain(|task, _| !tasks.contains_key(task));
    }
}

impl Drop for Bulletin {
    fn drop(&mut self) {
        self.board.ledger().running.retain(|_, sheet| sheet.thread != self.thread);
    }
}
