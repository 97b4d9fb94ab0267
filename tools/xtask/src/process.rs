//! Child processes that do not outlive the chore.
//!
//! A child is killed when its handle is dropped. Ctrl-C and SIGTERM become an error in whatever is being waited for,
//! so handles are dropped, and temporary directories removed, on that way out too.

use std::io::ErrorKind;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub(crate) fn catch_signals() -> Result<()> {
    for &signal in signal_hook::consts::TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

/// Calls `check` until it gives an answer or fails, or the user interrupts.
pub(crate) fn poll<T>(mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    loop {
        ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
        if let Some(answer) = check()? {
            return Ok(answer);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// Calls `check` until it holds, and fails with `goal` in the message if that takes longer than `limit`.
pub(crate) fn wait_for(goal: &str, limit: Duration, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + limit;
    poll(|| {
        let done = check()?;
        ensure!(done || Instant::now() < deadline, "waited {limit:?} in vain for {goal}");
        Ok(done.then_some(()))
    })
}

/// Lets `time` pass, and calls `check` meanwhile.
pub(crate) fn watch(time: Duration, mut check: impl FnMut() -> Result<()>) -> Result<()> {
    let end = Instant::now() + time;
    poll(|| check().map(|()| (Instant::now() >= end).then_some(())))
}

/// Fails, saying what to install, unless `program` can be started.
pub(crate) fn require(program: &str, debian_package: &str) -> Result<()> {
    match Command::new(program).arg("-h").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` is not on the PATH; on Debian or Ubuntu, `apt-get install {debian_package}`")
        }
        outcome => outcome.map(drop).with_context(|| format!("cannot start `{program}`")),
    }
}

/// Runs `command` to its end, kills whatever it left running, and fails with `goal` in the message if it failed.
pub(crate) fn run(goal: &str, command: &mut Command) -> Result<()> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut process = Process::spawn(command)?;
    let status = poll(|| process.exit_status());
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        // This fails if the group is empty, as it usually is.
        let _ = kill_process_group(Pid::from_child(&process.0), Signal::KILL);
    }
    let status = status?;
    ensure!(status.success(), "failed to {goal} ({status})");
    Ok(())
}

/// As [`run`], and gives the standard output.
pub(crate) fn output(goal: &str, command: &mut Command) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    run(goal, command.stdout(file.reopen()?))?;
    Ok(std::fs::read_to_string(file.path())?)
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signal {
    Stop,
    Continue,
    Terminate,
}

/// A running child. Dropping it is `kill -9`.
pub(crate) struct Process(Child);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        Self::start(command.stdin(Stdio::null()))
    }

    /// Also gives the child's standard input.
    pub(crate) fn spawn_piped(command: &mut Command) -> Result<(Self, ChildStdin)> {
        let mut process = Self::start(command.stdin(Stdio::piped()))?;
        let input = process.0.stdin.take().context("the child has no standard input")?;
        Ok((process, input))
    }

    fn start(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        child.map(Self).with_context(|| format!("cannot start `{}`", command.get_program().display()))
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    /// `None` while it runs.
    pub(crate) fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.0.try_wait()?)
    }

    #[cfg(unix)]
    pub(crate) fn signal(&mut self, signal: Signal) -> Result<()> {
        use rustix::process as os;
        // Once its exit has been seen, its id may be another's.
        ensure!(self.exit_status()?.is_none(), "cannot send {signal:?} to a process that has exited");
        let signal = match signal {
            Signal::Stop => os::Signal::STOP,
            Signal::Continue => os::Signal::CONT,
            Signal::Terminate => os::Signal::TERM,
        };
        Ok(os::kill_process(os::Pid::from_child(&self.0), signal)?)
    }

    #[cfg(not(unix))]
    pub(crate) fn signal(&mut self, signal: Signal) -> Result<()> {
        bail!("cannot send {signal:?} on this system")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
