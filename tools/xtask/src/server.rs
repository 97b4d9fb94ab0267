//! A process in the background whose log is shown if it lets us down.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::NamedTempFile;

use crate::cluster::read_lossy;
use crate::process::{self, Process, Signal};

const PATIENCE: Duration = Duration::from_secs(180);
const LINES_SHOWN: usize = 20;

/// Dropping it kills it.
pub(crate) struct Server {
    name: String,
    process: Process,
    log: NamedTempFile,
}

impl Server {
    pub(crate) fn start(name: &str, command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let output = log.reopen()?;
        let process = Process::spawn(command.stdout(output.try_clone()?).stderr(output))?;
        Ok(Self { name: name.into(), process, log })
    }

    /// Repeats `attempt` until it succeeds. Fails with its last error if the process ends or the time runs out.
    pub(crate) fn wait_until<T>(&mut self, goal: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        let outcome = process::poll(|| match (attempt(), self.process.exit_status()?) {
            (Ok(answer), _) => Ok(Some(answer)),
            (Err(_), Some(status)) => bail!("it stopped ({status})"),
            (Err(error), None) if Instant::now() >= deadline => Err(error),
            (Err(_), None) => Ok(None),
        });
        outcome.map_err(|error| self.with_log(&error)).with_context(|| format!("waiting for {} to {goal}", self.name))
    }

    pub(crate) fn wait_for_line(&mut self, line: &str) -> Result<()> {
        let log = self.log.path().to_owned();
        self.wait_until("start", || read_lossy(&log)?.find(line).map(drop).context("it is still starting"))
    }

    /// Sends SIGTERM, and fails unless the process exits with 0 within `grace`.
    pub(crate) fn terminate(mut self, grace: Duration) -> Result<()> {
        self.process.signal(Signal::Terminate)?;
        let goal = format!("{} to close on SIGTERM", self.name);
        let outcome = process::wait_for(&goal, grace, || {
            let Some(status) = self.process.exit_status()? else { return Ok(false) };
            ensure!(status.success(), "{} ended with {status} on SIGTERM", self.name);
            Ok(true)
        });
        outcome.map_err(|error| self.with_log(&error))
    }

    fn with_log(&self, error: &anyhow::Error) -> anyhow::Error {
        let log = read_lossy(self.log.path()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        anyhow!("{error:#}\nIts log ends:\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"))
    }
}
