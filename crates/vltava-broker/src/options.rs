//! What can be chosen about a broker.

use std::path::PathBuf;
use std::time::Duration;

/// Where a [`Broker`](crate::Broker) keeps its data, where it listens, and how it behaves.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) dir: PathBuf,
    pub(crate) listen: String,
    pub(crate) advertise: Option<String>,
    pub(crate) sync: bool,
    pub(crate) auto_create_topics: bool,
    pub(crate) cleanup_interval: Duration,
    pub(crate) transaction_version: i16,
}

impl Options {
    /// The defaults, with the data in `dir`, which is created if need be.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            listen: "127.0.0.1:0".into(),
            advertise: None,
            sync: false,
            auto_create_topics: false,
            cleanup_interval: Duration::from_secs(5),
            transaction_version: 2,
        }
    }

    /// The `host:port` to listen at. By default it is a free port on loopback, since anyone who can connect may do
    /// anything.
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.listen = address.into();
        self
    }

    /// The `host:port` that clients are told to connect to, if it is not [`Broker::address`](crate::Broker::address).
    pub fn advertise(mut self, address: impl Into<String>) -> Self {
        self.advertise = Some(address.into());
        self
    }

    /// Whether to wait for the device before acknowledging a write, so that it survives a loss of power. Off by
    /// default: an acknowledged write then survives a killed process.
    pub fn sync(mut self, sync: bool) -> Self {
        self.sync = sync;
        self
    }

    /// Whether a client that asks about a missing topic may have it created, with one partition. Off by default.
    pub fn auto_create_topics(mut self, create: bool) -> Self {
        self.auto_create_topics = create;
        self
    }

    /// How often retention and compaction run, after a first time at the start. Every five seconds by default.
    pub fn cleanup_interval(mut self, interval: Duration) -> Self {
        self.cleanup_interval = interval;
        self
    }

    /// The `transaction.version` that clients are offered: 2, the default, as in Kafka 4, or 1 as before it.
    pub fn transaction_version(mut self, version: i16) -> Self {
        self.transaction_version = version;
        self
    }
}
