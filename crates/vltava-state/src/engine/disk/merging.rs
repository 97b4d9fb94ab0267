//! Keeps a store's runs few, and frees the space of what has been overwritten, deleted or forgotten.
//!
//! A run is merged with all newer ones once they are together as large as it is, or may have deleted half of it. So an
//! entry is rewritten only as its run doubles. Beside the last few checkpoints, the files take about twice the space of
//! the data, or three times during a merge.

use std::ops::Bound::Included;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use super::cursor::Merged;
use super::run::Run;
use super::tree::Tree;
use crate::scan::End;
use crate::{Error, Result};

/// How many runs gather before any are merged. Each can cost a read a little, so a store that is read keeps fewer.
const RUNS_WHILE_READ: usize = 4;
const RUNS_WHILE_UNREAD: usize = 8;
/// With this many, a checkpoint waits for the merging to catch up.
const MOST_RUNS: usize = 24;
/// Less is merged in about the time that a commit takes, and so on the caller's thread.
const LARGE_MERGE_BYTES: u64 = 8 << 20;
/// For all the stores of a state directory, but for those that have fallen far behind.
const MOST_THREADS: usize = 4;

pub(super) struct Merger {
    tree: Arc<Tree>,
    /// A short merge of new runs need not wait for a long one of old runs.
    threads: Vec<JoinHandle<()>>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    must_stop: AtomicBool,
    has_failed: AtomicBool,
}

impl Merger {
    pub(super) fn new(tree: &Arc<Tree>) -> Self {
        Self { tree: tree.clone(), threads: Vec::new(), signals: Arc::default() }
    }

    /// A merge that has failed, perhaps for want of space, is tried again only after the next write.
    pub(super) fn after_reads(&mut self) {
        if !self.signals.has_failed.load(Relaxed) {
            self.start(RUNS_WHILE_READ);
        }
    }

    pub(super) fn after_write(&mut self, is_read: bool) {
        self.signals.has_failed.store(false, Relaxed);
        self.start(if is_read { RUNS_WHILE_READ } else { RUNS_WHILE_UNREAD });
    }

    /// Does or begins the merge that is due, if one is. A failure only leaves more for [`Merger::catch_up`].
    fn start(&mut self, enough: usize) {
        self.threads.retain(|thread| !thread.is_finished());
        let Some(merge) = self.due(enough) else { return };
        let permit = self.tree.caches.merging.clone();
        if merge.runs.iter().map(|run| run.size()).sum::<u64>() < LARGE_MERGE_BYTES {
            merge.attempt();
        } else if Arc::strong_count(&permit) <= MOST_THREADS + 1 || self.tree.runs().len() > MOST_RUNS / 2 {
            let work = move || {
                let _permit = permit;
                merge.attempt();
            };
            self.threads.extend(thread::Builder::new().name("vltava-merge".into()).spawn(work));
        }
    }

    /// Fails if merging cannot keep the runs from piling up.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        while self.tree.runs().len() >= MOST_RUNS {
            match self.threads.pop() {
                Some(thread) => drop(thread.join()),
                None => return self.due(RUNS_WHILE_UNREAD).map_or(Ok(()), |mut merge| merge.run()),
            }
        }
        Ok(())
    }

    /// Abandons the merges that are under way.
    pub(super) fn stop(&mut self) {
        std::mem::take(&mut self.signals).must_stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }

    fn due(&self, enough: usize) -> Option<Merge> {
        let all = self.tree.runs();
        let free = &all[all.iter().rposition(|run| run.is_merging.load(Relaxed)).map_or(0, |last| last + 1)..];
        let is_outweighed = |&index: &usize| {
            let newer = |measure: fn(&Run) -> u64| free[index + 1..].iter().map(|run| measure(run)).sum::<u64>();
            free.len() >= enough && newer(Run::size) >= free[index].size()
                || free[index].size() >= LARGE_MERGE_BYTES
                    && newer(|run| run.listing.deletions) > free[index].listing.entries / 2
        };
        let first = (0..free.len()).find(is_outweighed)?;
        let (runs, tree, signals) = (free[first..].to_vec(), self.tree.clone(), self.signals.clone());
        runs.iter().for_each(|run| run.is_merging.store(true, Relaxed));
        Some(Merge { has_oldest: runs.len() == all.len(), runs, tree, signals })
    }
}

impl Drop for Merger {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Merge {
    runs: Vec<Arc<Run>>,
    /// If so, a deletion has nothing left to hide.
    has_oldest: bool,
    tree: Arc<Tree>,
    signals: Arc<Signals>,
}

impl Merge {
    fn attempt(mut self) {
        if let Err(error) = self.run()
            && !self.signals.must_stop.load(Relaxed)
        {
            self.signals.has_failed.store(true, Relaxed);
            tracing::warn!("the merging of a store's files is put off: {error}");
        }
    }

    fn run(&mut self) -> Result<()> {
        let mut entries = Merged::seek(&self.runs, End::Front, Included(&self.tree.floor()))?;
        let merged = self.tree.write_run(|writer| {
            while let Some((key, value)) = entries.peek() {
                if self.signals.must_stop.load(Relaxed) {
                    return Err(Error::Engine("the store is closing".into()));
                }
                if value.is_some() || !self.has_oldest {
                    writer.push(key, value)?;
                }
                entries.advance()?;
            }
            Ok(())
        })?;
        self.tree.replace(&self.runs, merged)?;
        // They stay marked, or whoever still has the old list could choose them for another merge.
        self.runs.clear();
        Ok(())
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.runs.iter().for_each(|run| run.is_merging.store(false, Relaxed));
    }
}
