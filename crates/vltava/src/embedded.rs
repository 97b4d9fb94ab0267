//! The brokers behind `embedded:DIR`.
//!
//! A directory can have one broker, and all of a process's applications that name it must reach the same one. That
//! is the reason for this crate's only global.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use vltava_broker::{Broker, Options};
use vltava_host::Host;

use crate::config::Embedded;
use crate::{Error, ErrorKind, Result};

static BROKERS: Mutex<BTreeMap<PathBuf, Shared>> = Mutex::new(BTreeMap::new());

struct Shared {
    broker: Broker,
    leases: usize,
}

/// Keeps a directory's broker running.
#[derive(Debug)]
pub(crate) struct Lease {
    dir: PathBuf,
    pub(crate) address: String,
}

impl Lease {
    /// Starts the broker, unless this process runs it already.
    pub(crate) fn take(settings: &Embedded) -> Result<Self> {
        let unusable = |cause| {
            Error::new(ErrorKind::EmbeddedBroker, format!("cannot run a broker in {}: {cause}", settings.dir.display()))
        };
        let dir =
            std::fs::create_dir_all(&settings.dir).and_then(|()| settings.dir.canonicalize()).map_err(unusable)?;
        let mut brokers = brokers();
        let shared = match brokers.entry(dir.clone()) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(vacancy) => {
                // A host of its own, so that its disk never delays an application's heartbeats.
                let host = Host::system().map_err(unusable)?;
                let options = Options::new(&dir).listen(&settings.listen).sync(settings.sync);
                let broker =
                    Broker::start_on(&host, options).map_err(|cause| Error::new(ErrorKind::EmbeddedBroker, cause))?;
                vacancy.insert(Shared { broker, leases: 0 })
            }
        };
        shared.leases += 1;
        Ok(Self { dir, address: shared.broker.address().into() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut brokers = brokers();
        if let Entry::Occupied(mut running) = brokers.entry(self.dir.clone()) {
            running.get_mut().leases -= 1;
            if running.get().leases == 0 {
                // Still under the lock, so the next lease finds the directory free.
                running.remove();
            }
        }
    }
}

fn brokers() -> MutexGuard<'static, BTreeMap<PathBuf, Shared>> {
    BROKERS.lock().unwrap_or_else(PoisonError::into_inner)
}
