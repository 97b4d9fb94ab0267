//! Which runs a store has. Its owner and its merging threads both change that, each time by way of the manifest.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::manifest;
use super::run::{Caches, Run};
use super::writer::Writer;
use crate::{Error, Position, Result};

/// From the oldest to the newest.
pub(super) type Runs = Arc<[Arc<Run>]>;

pub(super) struct Tree {
    dir: Arc<Path>,
    pub(super) caches: Arc<Caches>,
    next_number: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    position: Option<Position>,
    runs: Runs,
    /// The lowest key that is still wanted.
    floor: Vec<u8>,
}

impl Tree {
    /// Starts from what is on disk, or from nothing if that is damaged.
    pub(super) fn open(dir: &Path, caches: &Arc<Caches>) -> Result<Self> {
        let mut tree = Self { dir: dir.into(), caches: caches.clone(), next_number: 0.into(), state: Mutex::default() };
        match manifest::load(dir) {
            Ok(None) => {}
            Ok(Some((position, listed))) => {
                tree.next_number = listed.iter().map(|run| run.number.saturating_add(1)).max().unwrap_or(0).into();
                let runs = listed.into_iter().map(|listing| Run::new(listing, &tree.dir, caches, true)).collect();
                *tree.state() = State { position: Some(position), runs, floor: Vec::new() };
            }
            Err(damage @ Error::Corrupt { .. }) => {
                tracing::warn!("wiping a store, to be rebuilt: {damage}");
                tree.clear()?;
            }
            Err(error) => return Err(error),
        }
        Ok(tree)
    }

    pub(super) fn position(&self) -> Option<Position> {
        self.state().position
    }

    pub(super) fn runs(&self) -> Runs {
        self.state().runs.clone()
    }

    pub(super) fn floor(&self) -> Vec<u8> {
        self.state().floor.clone()
    }

    /// Writes a run that is not yet part of the store, unless `fill` has nothing for it. A failure leaves no file.
    pub(super) fn write_run(&self, fill: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<Option<Arc<Run>>> {
        fs::create_dir_all(&self.dir).map_err(Error::io(&self.dir))?;
        let number = self.next_number.fetch_add(1, Relaxed);
        let path = manifest::run_path(&self.dir, number);
        let mut writer = Writer::new(&path);
        let written = fill(&mut writer).and_then(|()| writer.finish(number).map_err(Error::io(&path)));
        let run = |listing| Run::new(listing, &self.dir, &self.caches, false);
        written.map(|listing| listing.map(run)).inspect_err(|_| _ = fs::remove_file(&path))
    }

    /// Completes a checkpoint.
    pub(super) fn add(&self, run: Option<Arc<Run>>, position: Position) -> Result<()> {
        let mut state = self.state();
        let runs = state.runs.iter().cloned().chain(run).collect();
        self.install(&mut state, runs, position)
    }

    /// Puts a run in the place of some that lie side by side.
    pub(super) fn replace(&self, old: &[Arc<Run>], mut new: Option<Arc<Run>>) -> Result<()> {
        let mut state = self.state();
        let runs = state.runs.iter().filter_map(|run| if has(old, run) { new.take() } else { Some(run.clone()) });
        let runs = runs.collect();
        state.position.map_or(Ok(()), |position| self.install(&mut state, runs, position))
    }

    /// Deletes the runs whose keys are all below `floor`, and has merges drop such keys from the others.
    pub(super) fn forget_below(&self, floor: &[u8]) -> Result<()> {
        floor.clone_into(&mut self.state().floor);
        let mut unwanted = Vec::new();
        for run in self.runs().iter().filter(|run| !run.is_merging.load(Relaxed)) {
            unwanted.extend(run.lies_below(floor)?.then(|| run.clone()));
        }
        if unwanted.is_empty() { Ok(()) } else { self.replace(&unwanted, None) }
    }

    pub(super) fn clear(&self) -> Result<()> {
        manifest::invalidate(&self.dir)?;
        *self.state() = State::default();
        manifest::remove(&self.dir)
    }

    fn install(&self, state: &mut State, runs: Runs, position: Position) -> Result<()> {
        manifest::save(&self.dir, position, runs.iter().map(|run| run.listing))?;
        runs.iter().for_each(|run| run.is_listed.store(true, Relaxed));
        // While the last manifest might come back, so must its runs.
        if manifest::settle(&self.dir).is_ok() {
            state.runs.iter().filter(|run| !has(&runs, run)).for_each(|run| run.is_listed.store(false, Relaxed));
        }
        (state.runs, state.position) = (runs, Some(position));
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn has(runs: &[Arc<Run>], wanted: &Arc<Run>) -> bool {
    runs.iter().any(|run| Arc::ptr_eq(run, wanted))
}
