//! What every connection and the cleaner share.

use std::io;

use vltava_host::Host;
use vltava_wire::BufferPool;

use crate::Options;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::groups::Coordinator;
use crate::identity::Identity;
use crate::topics::Topics;
use crate::transactions::Transactions;

/// The id of the only broker in the cluster.
pub(crate) const NODE_ID: i32 = 1;

const IDLE_BUFFER_BYTES: usize = 8 << 20;

pub(crate) struct Node {
    pub(crate) host: Host,
    pub(crate) options: Options,
    pub(crate) advertised: Endpoint,
    pub(crate) identity: Identity,
    pub(crate) topics: Topics,
    pub(crate) coordinator: Coordinator,
    pub(crate) transactions: Transactions,
    pub(crate) pool: BufferPool,
}

impl Node {
    /// Recovers a directory that has been claimed.
    pub(crate) fn open(files: &Files, options: Options, advertised: Endpoint) -> Result<Self> {
        let pool = BufferPool::new(IDLE_BUFFER_BYTES);
        let topics = Topics::open(files, options.dir.join("topics"))?;
        let identity = Identity::open(files, &options.dir, !topics.all().is_empty())?;
        let coordinator = Coordinator::open(files, &options.dir, &pool)?;
        coordinator.lock().offsets.retain_topics(|id| topics.by_id(id).is_some());
        let transactions = Transactions::open(files, &options.dir, &pool)?;
        let host = files.host.clone();
        let node = Self { host, options, advertised, identity, topics, coordinator, transactions, pool };
        node.ledger().recover();
        Ok(node)
    }
}

/// Where clients are told to find the broker.
pub(crate) struct Endpoint {
    pub(crate) host: String,
    pub(crate) port: i32,
}

impl Endpoint {
    pub(crate) fn parse(address: &str) -> Result<Self> {
        let parse = || {
            let (host, port) = address.rsplit_once(':').filter(|(host, _)| !host.is_empty())?;
            let port = port.parse::<u16>().ok().filter(|&port| port > 0)?;
            Some(Self { host: host.trim_matches(['[', ']']).into(), port: port.into() })
        };
        parse().ok_or_else(|| Error::Address {
            address: address.into(),
            source: io::Error::new(io::ErrorKind::InvalidInput, "expected host:port, with a port from 1 to 65535"),
        })
    }
}
