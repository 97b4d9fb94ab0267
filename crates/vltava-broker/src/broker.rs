//! Starting and stopping.

use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;
use vltava_host::{Host, Task, block_on};

use crate::directory::{self, DirectoryLock};
use crate::error::{At, Error};
use crate::files::Files;
use crate::node::{Endpoint, Node};
use crate::stop::Stop;
use crate::{Options, cleaner, server};

/// A running broker.
///
/// Dropping it blocks until its connections are closed and its port and directory are free.
pub struct Broker {
    address: String,
    stop: watch::Sender<bool>,
    tasks: Vec<Task<()>>,
    _lock: DirectoryLock,
}

impl Broker {
    /// Recovers the directory, which blocks, and then serves on threads of its own.
    pub fn start(options: Options) -> Result<Self, Error> {
        Self::start_on(&Host::system().at(&options.dir)?, options)
    }

    /// Requests read and write files on the host's I/O thread, so give the broker a host of its own, and do not drop it in a
    /// future that runs there.
    #[doc(hidden)]
    pub fn start_on(host: &Host, options: Options) -> Result<Self, Error> {
        if !(1..=2).contains(&options.transaction_version) {
            return Err(Error::TransactionVersion { version: options.transaction_version });
        }
        let files = Files { host: host.clone(), sync: options.sync };
        let lock = directory::claim(&files, &options.dir)?;
        let listening = host.listen(&options.listen);
        let listener = listening.map_err(|source| Error::Address { address: options.listen.clone(), source })?;
        let address = reachable(listener.address());
        let advertised = Endpoint::parse(options.advertise.as_ref().unwrap_or(&address))?;
        let node = Arc::new(Node::open(&files, options, advertised)?);

        let (stop, stopping) = watch::channel(false);
        let cleaning = (node.clone(), Stop(stopping.clone()));
        let cleaner = host.spawn_thread("vltava-cleaner", || cleaner::run(cleaning.0, cleaning.1));
        let tasks = vec![cleaner.at(&node.options.dir)?, host.spawn(server::run(node, listener, Stop(stopping)))];
        Ok(Self { address, stop, tasks, _lock: lock })
    }

    /// The `host:port` at which it listens, for `bootstrap.servers`. Loopback stands in for a wildcard.
    pub fn address(&self) -> &str {
        &self.address
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop.send_replace(true);
        for task in self.tasks.drain(..) {
            block_on(task);
        }
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("address", &self.address).finish_non_exhaustive()
    }
}

fn reachable(address: &str) -> String {
    match address.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => address.into(),
    }
}
