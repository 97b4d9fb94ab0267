//! Running a topology.

mod running;
mod status;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use vltava_host::{Host, block_on};
use vltava_state::StateDir;

pub use self::running::Running;
pub use self::status::{Remedy, RestoreProgress, State};
use crate::config::Settings;
use crate::link::{Link, system_host};
use crate::metrics::Instrument;
use crate::monitor::Board;
use crate::runtime::{self, Bridge, Until};
use crate::task::Shared;
use crate::{Config, Error, ErrorKind, Monitor, Result, Topology};

/// A topology and its settings, ready to run.
///
/// An application brings its own threads. It needs no async runtime, and does not mind one.
///
/// ```no_run
/// use vltava::prelude::*;
///
/// let builder = Builder::new();
/// builder.stream(&Topic::<Text, Text>::new("visits")).group_by_key().count("visits").to(&Topic::new("counts"));
///
/// let config = Config::new("visits").set("bootstrap.servers", "localhost:9092");
/// App::new(builder.build()?, config)?.run()?;
/// # Ok::<(), vltava::Error>(())
/// ```
#[derive(Debug)]
pub struct App {
    pub(crate) topology: Topology,
    pub(crate) config: Config,
    pub(crate) board: Arc<Board>,
    pub(crate) attachments: Vec<Attachment>,
    hooks: Hooks,
}

/// What a service has asked to be kept until the application has stopped.
pub(crate) type Attachment = Box<dyn Any + Send + Sync>;

pub(crate) struct Hooks {
    pub(crate) on_state_change: Box<dyn Fn(State, State) + Send + Sync>,
    pub(crate) on_thread_failure: Box<dyn Fn(&Error) -> Remedy + Send + Sync>,
}

impl App {
    /// Checks the settings. Nothing is contacted or written yet.
    pub fn new(topology: Topology, config: Config) -> Result<Self> {
        let hooks =
            Hooks { on_state_change: Box::new(|_, _| {}), on_thread_failure: Box::new(|_| Remedy::StopInstance) };
        let board = Arc::new(Board::new(Arc::new(Settings::new(&config)?), &topology));
        Ok(Self { topology, config, board, attachments: Vec::new(), hooks })
    }

    /// A window on this instance, for probes, metrics and reports.
    pub fn monitor(&self) -> Monitor {
        Monitor { board: self.board.clone() }
    }

    /// Adds a counter, a gauge or a histogram to the metrics. One name can have several, with different labels.
    pub fn measure(&self, name: &str, help: &str, labels: &[(&str, &str)], of: impl Into<Instrument>) -> Result<()> {
        self.board.findings.metrics.add(name, help, labels, of.into())
    }

    /// Calls `listener` with the old state and the new at each change. Rebalances wait for it, so it should be quick.
    #[must_use]
    pub fn on_state_change(mut self, listener: impl Fn(State, State) + Send + Sync + 'static) -> Self {
        self.hooks.on_state_change = Box::new(listener);
        self
    }

    /// Asks `policy` what to do when an error ends a stream thread. Without one, the instance stops.
    #[must_use]
    pub fn on_thread_failure(mut self, policy: impl Fn(&Error) -> Remedy + Send + Sync + 'static) -> Self {
        self.hooks.on_thread_failure = Box::new(policy);
        self
    }

    /// Runs until an error, or until Ctrl-C or SIGTERM, at which it closes. A second signal stops the waiting. This is
    /// the only method that handles signals.
    pub fn run(self) -> Result<()> {
        let host = system_host()?;
        block_on(async {
            let (running, mut is_closing) = (self.launch(host.clone(), Until::Stopped).await?, false);
            loop {
                tokio::select! {
                    biased;
                    _ = running.reach(State::is_final) => return running.stopped().await,
                    Some(Ok(())) = host.spawn(termination_signal()) => if std::mem::replace(&mut is_closing, true) {
                        running.abandon();
                        return Err(Error::new(ErrorKind::Runtime, "interrupted before the last commit"));
                    },
                }
                running.request_close();
            }
        })
    }

    /// Runs until all that the inputs held at the start has been processed and committed, through every repartition.
    pub fn run_until_drained(self) -> Result<()> {
        block_on(self.start_draining_async())?.wait()
    }

    /// As [`App::start_async`], for an application that closes by itself where [`App::run_until_drained`] would return.
    pub async fn start_draining_async(self) -> Result<Running> {
        self.launch(system_host()?, Until::Drained).await
    }

    /// Takes the state directory, connects, checks and creates topics, and then goes on in the background.
    pub fn start(self) -> Result<Running> {
        block_on(self.start_async())
    }

    /// As [`App::start`], without blocking on the cluster.
    pub async fn start_async(self) -> Result<Running> {
        self.start_on(system_host()?).await
    }

    /// As [`App::start_async`], on a machine that may be simulated.
    #[doc(hidden)]
    pub async fn start_on(self, host: Host) -> Result<Running> {
        self.launch(host, Until::Stopped).await
    }

    /// Moves each store whose input has another number of partitions than it had, and returns. It does nothing if there
    /// is none, and otherwise needs all instances to be stopped. If it fails or is killed, it can be called again.
    pub fn move_state(self) -> Result<()> {
        block_on(async {
            let link = Link::open(&system_host()?, &self.board.settings.connection).await?;
            let shared = Arc::new(Shared::new(self.board.settings.clone(), &link.schemas, &self.topology, None)?);
            runtime::move_state(&link.client, &self.topology, &shared).await
        })
    }

    async fn launch(self, host: Host, until: Until) -> Result<Running> {
        let board = self.board.clone();
        board.desk.prepare(&host);
        self.set_off(host, until).await.inspect_err(|error| {
            board.note_end(Some(error));
            board.state.send_replace(State::Failed);
        })
    }

    async fn set_off(self, host: Host, until: Until) -> Result<Running> {
        let Self { topology, config, board, attachments, hooks } = self;
        let settings = board.settings.clone();
        if config.get("application.server").is_some() && board.desk.server().is_none() {
            tracing::warn!("`application.server` is set, but nothing serves it; that takes the crate `vltava-http`");
        }
        let state_dir = StateDir::open(&settings.state_dir, settings.budget.indexes as u64)?;
        let link = Link::open(&host, &settings.connection).await?;
        let shared = Shared::new(settings, &link.schemas, &topology, Some(&state_dir))?;
        let shared = shared.live(&board.findings, &link.client, until == Until::Drained);
        let (shared, bridge) = (Arc::new(shared), Arc::new(Bridge::new(board, hooks)));
        let supervisor = runtime::start(&link.client, topology, shared, state_dir, until, bridge.clone()).await?;
        Ok(Running::new(supervisor, bridge, attachments, link))
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hooks")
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
