//! The handle to `Relay.java`, which writes lines to Kafka and gives back what is committed as lines.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::ChildStdin;

use anyhow::{Context, Result, ensure};

use super::{PATIENCE, Run};
use crate::java;
use crate::process::{self, Process};

const TRANSCRIPT: &str = "committed-records.txt";
const READY: &str = "ready\n";

/// Their names, after the application's.
pub(super) struct Topics {
    pub(super) input: &'static str,
    pub(super) followed: &'static [&'static str],
    /// These are read at the end.
    pub(super) changelogs: &'static [&'static str],
}

pub(super) struct Relay {
    process: Process,
    input: Option<ChildStdin>,
    output: BufReader<File>,
    /// The part of a line that the relay has written so far.
    line: String,
}

impl Relay {
    /// Returns once the topics are created.
    pub(super) fn start(run: &Run, bootstrap: &str, class_path: &OsStr, topics: &Topics) -> Result<Self> {
        let mut command = java::jvm(class_path, "128m", "warn");
        command.args(java::LIGHT).args(["chaos.Relay", bootstrap, &run.application, topics.input]);
        command.args([topics.followed.join(","), topics.changelogs.join(",")]);
        let (mut process, input) =
            Process::spawn_piped(command.stdout(run.log(TRANSCRIPT)?).stderr(run.log("relay.log")?))?;
        let (mut output, mut first) = (BufReader::new(File::open(run.dir.join(TRANSCRIPT))?), String::new());
        process::wait_for("the topics", PATIENCE, || {
            ensure!(process.exit_status()?.is_none(), "the relay failed");
            output.read_line(&mut first)?;
            Ok(first == READY)
        })?;
        Ok(Self { process, input: Some(input), output, line: String::new() })
    }

    /// Takes `KEY VALUE`.
    pub(super) fn send(&mut self, record: &str) -> Result<()> {
        let input = self.input.as_mut().context("the input is closed")?;
        input.write_all(format!("{record}\n").as_bytes()).context("the relay failed")
    }

    /// Gives `take` each new record, as `TOPIC PARTITION OFFSET KEY VALUE`.
    pub(super) fn follow(&mut self, take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        ensure!(self.process.exit_status()?.is_none(), "the relay failed");
        self.read(take)
    }

    /// Ends the input, and gives `take` the rest of the topics and the changelogs.
    pub(super) fn finish(&mut self, take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.input = None;
        process::wait_for("the last transaction to end", PATIENCE, || Ok(self.process.exit_status()?.is_some()))?;
        ensure!(self.process.exit_status()?.is_some_and(|status| status.success()), "the relay failed");
        self.read(take)
    }

    fn read(&mut self, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        while self.output.read_line(&mut self.line)? > 0 && self.line.ends_with('\n') {
            take(self.line.trim_end())?;
            self.line.clear();
        }
        Ok(())
    }
}
