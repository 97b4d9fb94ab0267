//! The transaction coordinator.
//!
//! Two writes to its journal make a transaction whole or absent. The first says that it is open, and comes before any
//! of its records. The second says how it ends, and comes before any of its markers. Markers that a crash or a full
//! disk holds up are written later, and until then the producer cannot start another transaction.

mod ledger;
mod recovery;
mod requests;
mod transaction;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use vltava_wire::BufferPool;

pub(crate) use ledger::Ledger;
pub(crate) use transaction::{Participant, Producer, Protocol};

use crate::error::Result;
use crate::files::Files;
use crate::journal::Journal;
use crate::lock;
use crate::log::{Log, Marker};
use crate::node::Node;
use transaction::Transaction;

/// Deadlines are on the wall clock, since they outlast the process, and that clock can jump.
const LONGEST_PAUSE_MS: i64 = 10_000;

pub(crate) struct Transactions {
    state: Mutex<State>,
    journal: Journal,
    deadline_changed: Notify,
}

#[derive(Default)]
struct State {
    by_id: BTreeMap<String, Transaction>,
    /// Aborts still to be made of transactions that the journal does not know.
    strays: Vec<(Participant, Marker)>,
    /// When the deadlines are next looked at.
    next_look: i64,
}

impl Transactions {
    pub(crate) fn open(files: &Files, dir: &Path, pool: &BufferPool) -> Result<Self> {
        let mut state = State::default();
        let journal = Journal::open(files, dir, "transactions", pool, |id, transaction| {
            match transaction {
                Some(transaction) => state.by_id.insert(id, transaction),
                None => state.by_id.remove(&id),
            };
        })?;
        Ok(Self { state: Mutex::new(state), journal, deadline_changed: Notify::new() })
    }

    pub(crate) fn log(&self) -> Arc<Mutex<Log>> {
        self.journal.log()
    }
}

impl Node {
    /// No transaction ends while this is held. It is taken before any other lock.
    pub(crate) fn ledger(&self) -> Ledger<'_> {
        Ledger { node: self, state: lock(&self.transactions.state), now: self.host.unix_millis() }
    }
}

/// Acts on each deadline when it comes.
pub(crate) async fn keep_time(node: &Node) -> Infallible {
    loop {
        let pause = node.ledger().advance();
        node.host
            .within(Duration::from_millis(pause.unsigned_abs()), node.transactions.deadline_changed.notified())
            .await;
    }
}
