//! The hooks by which another crate, such as `vltava-http` or `vltava-connect`, attaches to an application. They
//! are no part of the public API, and can change in any release.

pub(crate) mod connector;
pub(crate) mod drain;

use std::any::Any;
use std::io;
use std::pin::Pin;

use bytes::Bytes;

pub use self::connector::{Consignment, Post, Receipt, Supply};
pub use self::drain::{Drain, Portion};
pub use crate::dsl::connectors::{Run, export, export_stream, stream_from};
use crate::{App, Config, Error, ErrorKind, Monitor, Result};

/// Carries queries to the other instances.
pub trait Peers: Send + Sync + 'static {
    /// Has the instance that announced `server` pass `request` to [`Service::answer`], and gives what that returns.
    /// The future may be polled on any executor, and dropped at any time.
    fn send(&self, server: &str, request: Bytes) -> Pin<Box<dyn Future<Output = io::Result<Bytes>> + Send>>;
}

/// What a service may do to an application that has yet to start.
#[derive(Debug)]
pub struct Service<'a>(&'a mut App);

impl<'a> Service<'a> {
    /// The hooks of this application.
    pub fn of(app: &'a mut App) -> Self {
        Self(app)
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Announces to the group that this instance answers queries at `server`, and has its own go through `peers`.
    pub fn connect(&mut self, server: &str, peers: impl Peers) -> Result<()> {
        let connected = self.0.board.desk.line.set((server.into(), Box::new(peers)));
        connected.map_err(|_| Error::new(ErrorKind::Config, "the application is being served already"))
    }

    /// Keeps a value, such as a server, until the application has stopped and its handle is gone.
    pub fn keep(&mut self, value: impl Any + Send + Sync) {
        self.0.attachments.push(Box::new(value));
    }

    /// Answers what another instance has [sent](Peers::send). It refuses anyone who is not a member of the group, and
    /// may read the disk.
    pub fn answer(monitor: &Monitor, request: Bytes) -> Result<Bytes> {
        monitor.board.answer_peer(request)
    }
}

/// An error of the kind [`ErrorKind::Config`], for a service's own settings.
pub fn misconfigured(problem: String) -> Error {
    Error::new(ErrorKind::Config, problem)
}

/// An error of the kind [`ErrorKind::BadRecord`], for what a source could not read.
pub fn unreadable(problem: crate::BoxError) -> Error {
    Error::new(ErrorKind::BadRecord, problem)
}
