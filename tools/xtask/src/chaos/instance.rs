//! One instance of the application, through all its lives.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::plan::{Fault, Step};
use super::traffic::Progress;
use super::{PATIENCE, Run};
use crate::process::{self, Process, Signal};

pub(super) struct Instance<'a> {
    run: &'a Run<'a>,
    name: String,
    process: Option<Process>,
}

impl<'a> Instance<'a> {
    pub(super) fn start(run: &'a Run<'a>, number: usize, bootstrap: &str, settings: &str) -> Result<Self> {
        let mut instance = Self { run, name: format!("instance-{number}"), process: None };
        let (application, name) = (&run.application, &instance.name);
        let own = format!("application.id={application}\nbootstrap.servers={bootstrap}\nstate.dir={name}.state\n");
        fs::write(instance.file("properties"), own + settings)?;
        instance.spawn()?;
        Ok(instance)
    }

    pub(super) fn suffer(&mut self, step: &Step, progress: &Progress) -> Result<()> {
        if step.awaits_output {
            let before = progress.outputs();
            process::wait_for("output between faults", PATIENCE, || {
                self.check().map(|()| progress.outputs() > before)
            })?;
        }
        process::watch(step.after, || self.check())?;
        let event = format!("{:?} for {:.1?}", step.fault, step.lasts);
        self.run.note(&format!("{}: {event}", self.name));
        self.mark_log(&event)?;

        match step.fault {
            Fault::Kill => self.kill(),
            Fault::LoseDisk => self.lose_disk()?,
            Fault::Stop => self.stop()?,
            Fault::PausePastSession | Fault::PausePastTransaction => self.running()?.signal(Signal::Stop)?,
        }
        process::watch(step.lasts, || Ok(()))?;
        match &mut self.process {
            Some(paused) => paused.signal(Signal::Continue),
            None => self.spawn(),
        }
    }

    pub(super) fn kill(&mut self) {
        self.process = None;
    }

    /// Kills it, and deletes its state directory.
    pub(super) fn lose_disk(&mut self) -> Result<()> {
        self.kill();
        // It may have been killed before it made one.
        if self.state_dir().exists() {
            fs::remove_dir_all(self.state_dir())?;
        }
        Ok(())
    }

    pub(super) fn mark_log(&self, event: &str) -> Result<()> {
        Ok(writeln!(self.log()?, "==== {event}")?)
    }

    pub(super) fn is_up(&self) -> bool {
        self.process.is_some()
    }

    pub(super) fn process_id(&mut self) -> Result<u32> {
        Ok(self.running()?.id())
    }

    pub(super) fn state_dir(&self) -> PathBuf {
        self.file("state")
    }

    /// Fails if it has exited, which no fault gives it reason to do.
    pub(super) fn check(&mut self) -> Result<()> {
        match self.running()?.exit_status()? {
            Some(status) => bail!("{} exited by itself ({status}): {}", self.name, self.last_words()?),
            None => Ok(()),
        }
    }

    /// Asks it to stop, and fails unless it does so cleanly.
    pub(super) fn stop(&mut self) -> Result<()> {
        self.check()?;
        let mut process = self.process.take().context("the instance is not running")?;
        process.signal(Signal::Terminate)?;
        process::wait_for(&format!("{} to stop", self.name), PATIENCE, || Ok(process.exit_status()?.is_some()))?;
        let status = process.exit_status()?.context("the instance is still running")?;
        // The signal itself ends an instance that has not finished starting.
        #[cfg(unix)]
        if std::os::unix::process::ExitStatusExt::signal(&status) == Some(signal_hook::consts::SIGTERM) {
            return Ok(());
        }
        ensure!(status.success(), "{} did not stop cleanly ({status}): {}", self.name, self.last_words()?);
        Ok(())
    }

    pub(super) fn spawn(&mut self) -> Result<()> {
        let mut command = Command::new(self.run.program);
        command.arg(self.run.topology).arg(self.file("properties")).current_dir(self.run.dir).stderr(self.log()?);
        self.process = Some(Process::spawn(&mut command)?);
        Ok(())
    }

    fn running(&mut self) -> Result<&mut Process> {
        self.process.as_mut().context("the instance is not running")
    }

    fn last_words(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.file("log"))?).lines().last().unwrap_or_default().to_owned())
    }

    fn log(&self) -> Result<fs::File> {
        self.run.log(&format!("{}.log", self.name))
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.run.dir.join(&self.name).with_extension(extension)
    }
}
