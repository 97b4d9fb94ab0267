//! A durable single-node broker that speaks Apache Kafka's protocol, to embed in a process.
//!
//! ```
//! use vltava_broker::{Broker, Options};
//!
//! # let dir = tempfile::tempdir()?;
//! let broker = Broker::start(Options::new(dir.path()))?;
//! println!("bootstrap.servers={}", broker.address());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `server` reads frames and `requests` answers them, one file for each kind, out of the `node`: its `topics`, whose
//! partitions are `log`s, and its `groups` and `transactions`, which keep `journal`s. All of that runs on the host's
//! I/O thread. The `cleaner` has a thread of its own for whatever is slow: syncing, retention and compaction.

#![deny(clippy::indexing_slicing)]

mod broker;
mod cleaner;
mod directory;
mod error;
mod files;
mod groups;
mod identity;
mod journal;
mod limits;
mod log;
mod node;
mod options;
mod refusal;
mod requests;
mod server;
mod stop;
mod topics;
mod transactions;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use broker::Broker;
pub use error::Error;
pub use options::Options;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
