//! Ctrl-C and SIGTERM. The first asks the command to finish, and a second ends the process.

use std::io;

use tokio::sync::{oneshot, watch};
use vltava_host::{Host, Task};

use crate::failure::{Exit, Failure, Result};

pub(crate) struct Signals {
    has_come: watch::Receiver<bool>,
    _listener: (Task<()>, Host),
}

impl Signals {
    /// Listens on a thread of its own, so that it hears even while the command is blocked on its output.
    pub(crate) async fn catch() -> Result<Self> {
        let (host, (came, has_come), (started, start)) = (Host::system()?, watch::channel(false), oneshot::channel());
        let listener = host.spawn(async move {
            let mut next = match listen() {
                Ok(next) => next,
                Err(error) => return drop(started.send(Err(error))),
            };
            let _ = started.send(Ok(()));
            next.signal().await;
            came.send_replace(true);
            next.signal().await;
            std::process::exit(Exit::Interrupted as i32);
        });
        start.await.map_err(io::Error::other)??;
        Ok(Self { has_come, _listener: (listener, host) })
    }

    pub(crate) async fn first(&self) {
        let _ = self.has_come.clone().wait_for(|&has_come| has_come).await;
    }

    /// The outcome of `work`, unless a signal comes first.
    pub(crate) async fn interrupt<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.first() => Err(interrupted()),
            outcome = work => outcome,
        }
    }

    /// For work that may go on for long without waiting.
    pub(crate) fn check(&self) -> Result {
        if *self.has_come.borrow() { Err(interrupted()) } else { Ok(()) }
    }
}

fn interrupted() -> Failure {
    Exit::Interrupted.because("a signal stopped it")
}

#[cfg(unix)]
struct Listening(tokio::signal::unix::Signal, tokio::signal::unix::Signal);

#[cfg(unix)]
fn listen() -> io::Result<Listening> {
    use tokio::signal::unix::{SignalKind, signal};
    Ok(Listening(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
}

#[cfg(windows)]
struct Listening(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlBreak);

#[cfg(windows)]
fn listen() -> io::Result<Listening> {
    Ok(Listening(tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?))
}

impl Listening {
    async fn signal(&mut self) {
        tokio::select! {
            biased;
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
