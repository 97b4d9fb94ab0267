//! What an application's handle and its threads both see.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::watch;
use vltava_wire::TopicPartition;

use super::assignor::Holding;
use crate::app::Hooks;
use crate::error::catching;
use crate::task::TaskId;
use crate::{Error, Remedy, RestoreProgress, State};

/// What the handle has asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wishes {
    pub(crate) threads: usize,
    pub(crate) is_paused: bool,
    /// If set, the application is to stop, by then at the latest.
    pub(crate) close_by: Option<Instant>,
    /// Whether even a static member leaves its group.
    pub(crate) is_for_good: bool,
}

#[derive(Debug)]
pub(crate) struct Bridge {
    pub(crate) wishes: watch::Sender<Wishes>,
    pub(crate) state: watch::Sender<State>,
    hooks: Hooks,
    ledger: Mutex<Ledger>,
}

/// How far the state on this instance has got.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(super) holdings: BTreeMap<TaskId, Holding>,
    /// By changelog.
    pub(crate) restoring: BTreeMap<TopicPartition, RestoreProgress>,
}

impl Bridge {
    pub(crate) fn new(threads: usize, hooks: Hooks) -> Self {
        let wishes = Wishes { threads, is_paused: false, close_by: None, is_for_good: false };
        Self {
            wishes: watch::Sender::new(wishes),
            state: watch::Sender::new(State::Starting),
            hooks,
            ledger: Mutex::default(),
        }
    }

    pub(crate) fn wished(&self) -> Wishes {
        *self.wishes.borrow()
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The listener hears first, so whoever waits for a state finds that it has been told.
    pub(super) fn enter(&self, new: State) {
        let old = *self.state.borrow();
        if old != new {
            tracing::info!("{old:?} -> {new:?}");
            let tell = || {
                (self.hooks.on_state_change)(old, new);
                Ok(())
            };
            if let Err(error) = catching(tell) {
                tracing::error!("in the state listener: {error}");
            }
            self.state.send_replace(new);
        }
    }

    pub(super) fn remedy(&self, error: &Error) -> Remedy {
        catching(|| Ok((self.hooks.on_thread_failure)(error))).unwrap_or(Remedy::StopInstance)
    }
}
