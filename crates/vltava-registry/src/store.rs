//! The state, shared between requests and kept on disk.
//!
//! Each request works on a snapshot, on a worker's thread and under no lock, so a slow one holds up no reader. Changes
//! take turns: each is planned on the latest snapshot, reaches the device, and only then becomes visible.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;
use vltava_host::Disk;

use crate::disk::Journal;
use crate::refusal::{Code, Result};
use crate::state::{Change, State};
use crate::{Error, limits};

/// A handle. The directory is free once every clone is gone.
#[derive(Clone)]
pub(crate) struct Store {
    state: Arc<Mutex<Arc<State>>>,
    journal: Arc<tokio::sync::Mutex<Journal>>,
    checkers: Arc<Semaphore>,
}

impl Store {
    pub(crate) fn open(disk: &dyn Disk, dir: &Path) -> Result<Self, Error> {
        let mut state = State::default();
        let journal = Journal::open(disk, dir, |entry| {
            let change = serde_json::from_str(entry).map_err(|error| error.to_string())?;
            state.apply(change).map_err(|refusal| refusal.message)
        })?;
        Ok(Self {
            state: Arc::new(Mutex::new(Arc::new(state))),
            journal: Arc::new(journal.into()),
            checkers: Arc::new(Semaphore::new(limits::CHECKERS)),
        })
    }

    /// Answers a question.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        question: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let snapshot = self.latest().clone();
        on_a_worker(move || question(&snapshot)).await
    }

    /// Answers a question that may take long. Only a few of these have a worker at a time.
    pub(crate) async fn check<T: Send + 'static>(
        &self,
        question: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.checkers.clone().acquire_owned().await;
        self.read(move |state| {
            let _turn = turn;
            question(state)
        })
        .await
    }

    /// Makes the change that `plan` gives, if any. Once begun, it is finished even if its client hangs up.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        plan: impl FnOnce(&State) -> Result<(T, Option<Change>)> + Send + 'static,
    ) -> Result<T> {
        let (mut journal, store) = (self.journal.clone().lock_owned().await, self.clone());
        on_a_worker(move || {
            let snapshot = store.latest().clone();
            let (answer, change) = plan(&snapshot)?;
            // The state is copied only if someone still holds a snapshot.
            drop(snapshot);
            if let Some(change) = change {
                let entry = serde_json::to_string(&change).map_err(|error| Code::Internal.because(error))?;
                journal.append(&entry).map_err(|error| {
                    tracing::warn!("the registry refuses a change: {error}");
                    Code::Storage.because(format_args!("The change was not made: {error}"))
                })?;
                Arc::make_mut(&mut store.latest()).apply(change)?;
            }
            Ok(answer)
        })
        .await
    }

    fn latest(&self) -> MutexGuard<'_, Arc<State>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn on_a_worker<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Code::Internal.because(error))?
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;
    use std::time::Duration;

    use super::*;
    use crate::disk::MemoryDisk;
    use crate::state::Level;

    fn set(level: Level) -> Result<((), Option<Change>)> {
        Ok(((), Some(Change::Configure { subject: None, level: Some(level) })))
    }

    async fn level(store: &Store) -> Level {
        store.read(|state| Ok(state.level(None))).await.unwrap()
    }

    #[test]
    fn slow_checks_and_changes_hold_up_no_reader() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().max_blocking_threads(limits::WORKERS).build().unwrap();
        let store = Store::open(&MemoryDisk::default(), Path::new("/data")).unwrap();
        let gate = Arc::new(RwLock::new(()));
        let closed = gate.write().unwrap();
        let mut slow = tokio::task::JoinSet::new();
        let _inside = runtime.enter();
        for _ in 0..limits::WORKERS {
            let gate = gate.clone();
            let slowly = move |_: &State| {
                drop(gate.read());
                set(Level::Full)
            };
            let (checker, changer, check) = (store.clone(), store.clone(), slowly.clone());
            slow.spawn(async move { checker.check(check).await.map(drop) });
            slow.spawn(async move { changer.change(slowly).await });
        }
        // Tasks are first polled in order, so the others have taken what they can by the time that this one reads.
        let reader = store.clone();
        let read = runtime.spawn(async move { tokio::time::timeout(Duration::from_secs(30), level(&reader)).await });
        let seen = runtime.block_on(read).unwrap();
        drop(closed);
        assert_eq!(seen, Ok(Level::Backward));
        assert!(runtime.block_on(slow.join_all()).iter().all(Result::is_ok));
        assert_eq!(runtime.block_on(level(&store)), Level::Full);
    }

    #[tokio::test]
    async fn a_change_that_cannot_be_written_is_not_made() {
        let disk = MemoryDisk::default();
        let store = Store::open(&disk, Path::new("/data")).unwrap();
        disk.fail(0..usize::MAX);
        let refusal = store.change(|_| set(Level::Full)).await.unwrap_err();
        assert_eq!(refusal.code, Code::Storage);
        assert!(refusal.message.contains("journal"), "{}", refusal.message);
        assert_eq!(level(&store).await, Level::Backward);

        disk.fail(0..0);
        store.change(|_| set(Level::Forward)).await.unwrap();
        assert_eq!(level(&store).await, Level::Forward);
    }
}
