//! The handle to an application at work.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use vltava_host::{Task, block_on};

use super::Attachment;
use crate::config::Settings;
use crate::link::Link;
use crate::runtime::{Bridge, CLOSE_TIMEOUT};
use crate::{Error, ErrorKind, Monitor, Result, State};

/// Longer waits are as good as endless, and a clock could not add them.
const LONGEST_WAIT: Duration = Duration::from_secs(u32::MAX as u64);

/// An application at work. Dropping the handle closes it, and blocks until that is done.
///
/// The async methods run on any executor. Of the others, only those that say so wait. It also has the methods of its
/// [`Monitor`].
#[derive(Debug)]
#[must_use = "dropping the handle closes the application"]
pub struct Running {
    supervisor: Option<Task<Result<()>>>,
    bridge: Arc<Bridge>,
    monitor: Monitor,
    _attachments: Vec<Attachment>,
    link: Link,
}

impl Running {
    pub(super) fn new(
        supervisor: Task<Result<()>>,
        bridge: Arc<Bridge>,
        attachments: Vec<Attachment>,
        link: Link,
    ) -> Self {
        let monitor = Monitor { board: bridge.board.clone() };
        Self { supervisor: Some(supervisor), bridge, monitor, _attachments: attachments, link }
    }

    /// Whether it is still at work. If not, [`Running::close`] says why.
    pub fn is_running(&self) -> bool {
        !self.state().is_final()
    }

    /// Completes once all its tasks are restored and running, or with an error if it stops first.
    pub async fn ready(&self) -> Result<()> {
        match self.reach(|state| state.is_ready() || state.is_final()).await.is_ready() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Runtime, "the application has stopped; closing it says why")),
        }
    }

    /// Waits for [`Running::ready`], for `limit` at most.
    pub fn wait_ready(&self, limit: Duration) -> Result<()> {
        block_on(self.link.client.host().within(limit.min(LONGEST_WAIT), self.ready())).unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Timeout, format!("the application is still {:?} after {limit:?}", self.state())))
        })
    }

    /// Has processing stop, which it has once the state is [`State::Paused`]. The instance still commits what it has
    /// done, keeps its tasks, and restores.
    pub fn pause(&self) {
        self.bridge.wishes.send_modify(|wishes| wishes.is_paused = true);
    }

    /// Undoes [`Running::pause`].
    pub fn resume(&self) {
        self.bridge.wishes.send_modify(|wishes| wishes.is_paused = false);
    }

    /// How many stream threads it has, or is about to have.
    pub fn threads(&self) -> usize {
        self.bridge.wished().threads
    }

    /// Adds a stream thread, which takes tasks from the others without a rebalance. Returns how many there will be.
    pub fn add_thread(&self) -> usize {
        self.bridge.wishes.send_modify(|wishes| wishes.threads = (wishes.threads + 1).min(Settings::MOST_THREADS));
        self.threads()
    }

    /// Has a stream thread commit and pass its tasks on, unless it is the last. Returns how many there will be.
    pub fn remove_thread(&self) -> usize {
        self.bridge.wishes.send_modify(|wishes| wishes.threads = (wishes.threads - 1).max(1));
        self.threads()
    }

    /// Commits, saves the stores and leaves the group, and waits for that for 30 seconds at most. A static member
    /// keeps its place. If the application has failed, this is why.
    pub fn close(self) -> Result<()> {
        self.close_within(CLOSE_TIMEOUT)
    }

    /// As [`Running::close`], with another limit. If the last commit has not ended by then, that is an error, and the work
    /// since the commit before is left for the next owner to repeat.
    pub fn close_within(self, limit: Duration) -> Result<()> {
        self.request_close_within(limit);
        self.wait()
    }

    /// As [`Running::close`], for an instance that will not come back: even a static member leaves the group.
    pub fn retire(self) -> Result<()> {
        self.retire_at_close();
        self.close()
    }

    /// Has the instance [retire](Running::retire) whenever it closes, as when it is drained.
    #[doc(hidden)]
    pub fn retire_at_close(&self) {
        self.bridge.wishes.send_modify(|wishes| wishes.is_for_good = true);
    }

    /// Begins a [`Running::close`]. [`Running::stopped`] gives the outcome.
    pub fn request_close(&self) {
        self.request_close_within(CLOSE_TIMEOUT);
    }

    /// Begins a [`Running::close_within`].
    pub fn request_close_within(&self, limit: Duration) {
        let deadline = self.link.client.host().now() + limit.min(LONGEST_WAIT);
        self.bridge.wishes.send_modify(|wishes| wishes.close_by = wishes.close_by.into_iter().chain([deadline]).min());
    }

    /// Completes once it is no longer at work, and leaves the handle, so that [`Running::close`] can say why.
    #[doc(hidden)]
    pub async fn ended(&self) {
        self.reach(State::is_final).await;
    }

    /// Completes once the application has stopped, with its error if it failed.
    pub async fn stopped(mut self) -> Result<()> {
        self.outcome().await
    }

    /// Waits for [`Running::stopped`].
    pub fn wait(self) -> Result<()> {
        block_on(self.stopped())
    }

    pub(super) async fn reach(&self, wanted: impl Fn(State) -> bool) -> State {
        self.bridge.board.state.subscribe().wait_for(|&state| wanted(state)).await.map_or(State::Failed, |state| *state)
    }

    /// Stops without a commit, and without waiting.
    pub(super) fn abandon(mut self) {
        self.supervisor = None;
    }

    async fn outcome(&mut self) -> Result<()> {
        let (host, Some(supervisor)) = (self.link.client.host(), &mut self.supervisor) else { return Ok(()) };
        // The supervisor keeps to the deadline by itself, unless a later call has brought it forward.
        let mut wishes = self.bridge.wishes.subscribe();
        let outcome = loop {
            let close_by = wishes.borrow_and_update().close_by;
            tokio::select! {
                biased;
                outcome = &mut *supervisor => break outcome.unwrap_or_else(|| Err(Error::internal("the supervisor panicked"))),
                _ = wishes.changed() => {}
                () = host.sleep_until_some(close_by.map(|deadline| deadline + Duration::from_secs(1))) => {
                    break Err(Error::new(ErrorKind::Timeout, "the time to close ran out"));
                }
            }
        };
        self.supervisor = None;
        outcome
    }
}

impl Deref for Running {
    type Target = Monitor;

    fn deref(&self) -> &Monitor {
        &self.monitor
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.request_close();
        if let Err(error) = block_on(self.outcome()) {
            tracing::error!("{error}");
        }
    }
}
