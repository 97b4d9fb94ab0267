//! Running a topology.

use std::sync::Arc;

use tokio::sync::oneshot;
use vltava_host::{Host, Task, block_on};
use vltava_state::StateDir;

use crate::config::Settings;
use crate::drops::Drops;
use crate::link::{Link, system_host};
use crate::runtime::{self, Until};
use crate::task::Shared;
use crate::{Config, DropReason, Error, ErrorKind, Result, Topology};

/// A topology and its settings, ready to run.
///
/// An application brings its own threads. It needs no async runtime, and does not mind one.
#[derive(Debug)]
pub struct App {
    topology: Topology,
    settings: Arc<Settings>,
}

impl App {
    /// Checks the settings. Nothing is contacted or written yet.
    pub fn new(topology: Topology, config: Config) -> Result<Self> {
        Ok(Self { topology, settings: Arc::new(Settings::new(&config)?) })
    }

    /// Runs until an error, or until Ctrl-C or SIGTERM, at which it commits and leaves the group. A second signal
    /// stops the waiting. This is the only method that handles signals.
    pub fn run(self) -> Result<()> {
        let mut running = self.start()?;
        let host = running.link.client.host().clone();
        block_on(async {
            loop {
                tokio::select! {
                    biased;
                    outcome = running.outcome() => return outcome,
                    Some(Ok(())) = host.spawn(termination_signal()) => if running.stop.take().is_none() {
                        running.supervisor = None;
                        return Err(Error::new(ErrorKind::Runtime, "interrupted before the last commit"));
                    },
                }
            }
        })
    }

    /// Runs until all that the inputs held at the start has been processed and committed, through every repartition.
    pub fn run_until_drained(self) -> Result<()> {
        self.start_until(Until::Drained)?.wait()
    }

    /// Takes the state directory, connects, checks and creates topics, and then goes on in the background.
    pub fn start(self) -> Result<Running> {
        self.start_until(Until::Stopped)
    }

    /// As [`App::start`], on a machine that may be simulated.
    #[doc(hidden)]
    pub async fn start_on(self, host: Host) -> Result<Running> {
        self.launch(host, Until::Stopped).await
    }

    fn start_until(self, until: Until) -> Result<Running> {
        block_on(self.launch(system_host()?, until))
    }

    async fn launch(self, host: Host, until: Until) -> Result<Running> {
        let state_dir = StateDir::open(&self.settings.state_dir, self.settings.budget.block_cache as u64)?;
        let shared = Arc::new(Shared::new(self.settings.clone(), &self.topology, Some(&state_dir))?);
        let link = Link::open(&host, &self.settings.connection).await?;
        let (stop, stopped) = oneshot::channel();
        let supervisor = runtime::start(&link.client, self.topology, shared.clone(), state_dir, until, stopped).await?;
        Ok(Running { stop: Some(stop), supervisor: Some(supervisor), drops: shared.drops.clone(), link })
    }
}

/// An application at work. Dropping the handle closes it.
#[derive(Debug)]
#[must_use = "dropping the handle closes the application"]
pub struct Running {
    stop: Option<oneshot::Sender<()>>,
    supervisor: Option<Task<Result<()>>>,
    drops: Arc<Drops>,
    link: Link,
}

impl Running {
    /// Commits, saves the stores and leaves the group. If the application has failed, this is why.
    pub fn close(mut self) -> Result<()> {
        self.stop = None;
        self.wait()
    }

    /// Waits until the application fails.
    pub fn wait(mut self) -> Result<()> {
        block_on(self.outcome())
    }

    /// Whether it is still at work. If not, [`Running::close`] says why.
    pub fn is_running(&self) -> bool {
        self.supervisor.as_ref().is_some_and(|supervisor| !supervisor.is_finished())
    }

    /// How many records this instance has dropped for this reason since it started.
    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.drops.count(reason)
    }

    async fn outcome(&mut self) -> Result<()> {
        let Some(supervisor) = &mut self.supervisor else { return Ok(()) };
        let outcome = supervisor.await;
        self.supervisor = None;
        outcome.unwrap_or_else(|| Err(Error::internal("the supervisor panicked")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop = None;
        if let Err(error) = block_on(self.outcome()) {
            tracing::error!("{error}");
        }
    }
}

#[cfg(unix)]
async fn termination_signal() -> std::io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn termination_signal() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
