//! A table's rows as of one moment, and then each change since, from the server's log.
//!
//! The [position](position::Position) in Kafka says where reading goes on. The slot only keeps the log, and is told of a
//! position once that is committed, so it is never ahead.

mod emitter;
mod follower;
mod pgoutput;
mod position;
mod slot;
mod snapshot;
mod translator;

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use vltava::{Builder, Codable, Table};

use self::emitter::Emitter;
use self::position::Position;
use self::slot::Slot;
use super::address::Address;
use super::catalog::Session;
use crate::{Connect, Guarantee, Outlet, Result, SourceConnector};

/// The log has every row whatever the policies, so a snapshot must too. It takes as long as its reader does.
const SETTINGS: &str = "SET row_security = off; SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0";

/// A source of a table's rows by their primary keys, in which `None` is a delete. See [`changes`](super::Postgres::changes).
#[derive(Debug)]
pub struct Changes<K, V> {
    address: Address,
    slot: String,
    records: PhantomData<fn() -> (K, V)>,
}

/// What a key or a row is read as.
trait Captured: DeserializeOwned + Codable + Send {}

impl<T: DeserializeOwned + Codable + Send> Captured for T {}

impl<K, V> Changes<K, V> {
    pub(super) fn new(address: Address, slot: String) -> Self {
        Self { address, slot, records: PhantomData }
    }
}

impl<K: DeserializeOwned + Codable + Send, V: DeserializeOwned + Codable + Send> Changes<K, V> {
    /// The table itself, kept in the store `name`. The source is named `name-changes`.
    pub fn to_table(self, builder: &Builder, name: &str) -> Table<K, V> {
        builder.read_from(&format!("{name}-changes"), self).to_table_with_deletes(name)
    }
}

impl<K: DeserializeOwned + Codable + Send, V: DeserializeOwned + Codable + Send> SourceConnector for Changes<K, V> {
    type Key = K;
    type Value = Option<V>;
    type Position = Position;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn has_history(&self) -> bool {
        true
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        let slot = Slot::named(&self.slot)?;
        let mut session = Session::open(&self.address).await?;
        session.connection.run(SETTINGS).await?;
        let table = session.table().await?;
        slot::require_identity(&mut session.connection, &table).await?;
        let stored = outlet.position(position::NAME)?;
        if stored.is_none() {
            slot.create(&mut session.connection, &table).await?;
        }
        let mut emitter = Emitter::new(outlet, &table, stored.unwrap_or_else(|| Position::new(&table)));
        if let Err(failure) = slot.check(&mut session, &emitter.position).await {
            // An owner that has been replaced finds the slot ahead too, but cannot commit.
            if !failure.is_retriable() {
                outlet.flush().await?.await?;
            }
            return Err(failure);
        }
        if !emitter.position.has_all_rows {
            snapshot::read(&self.address, &mut session, &mut emitter).await?;
        }
        follower::follow(&self.address, slot, session, table, emitter).await
    }
}
