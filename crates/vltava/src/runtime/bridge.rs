//! What an application's handle and its threads both see.

use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use tokio::sync::watch;

use crate::app::Hooks;
use crate::error::catching;
use crate::monitor::{Board, Ledger};
use crate::{Error, Remedy, State};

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
    pub(crate) board: Arc<Board>,
    hooks: Hooks,
}

impl Bridge {
    pub(crate) fn new(board: Arc<Board>, hooks: Hooks) -> Self {
        let wishes = Wishes { threads: board.settings.threads, is_paused: false, close_by: None, is_for_good: false };
        Self { wishes: watch::Sender::new(wishes), board, hooks }
    }

    pub(crate) fn wished(&self) -> Wishes {
        *self.wishes.borrow()
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.board.ledger()
    }

    /// The listener hears first, so whoever waits for a state finds that it has been told.
    pub(super) fn enter(&self, new: State) {
        let old = *self.board.state.borrow();
        if old != new {
            tracing::info!("{old:?} -> {new:?}");
            let tell = || {
                (self.hooks.on_state_change)(old, new);
                Ok(())
            };
            if let Err(error) = catching(tell) {
                tracing::error!("in the state listener: {error}");
            }
            self.board.state.send_replace(new);
        }
    }

    pub(super) fn remedy(&self, error: &Error) -> Remedy {
        catching(|| Ok((self.hooks.on_thread_failure)(error))).unwrap_or(Remedy::StopInstance)
    }
}
