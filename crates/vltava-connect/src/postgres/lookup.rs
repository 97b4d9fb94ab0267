//! Finds rows by their keys, over a few connections that an instance's tasks share.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore};

use super::address::Address;
use super::catalog::{Session, Table, quoted};
use super::values::{Shape, key_of};
use crate::{Failure, Result};

const MOST_CONNECTIONS: usize = 8;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    address: Address,
    turns: Semaphore,
    idle: Mutex<Vec<Finder>>,
}

impl Pool {
    pub(super) fn new(address: Address) -> Self {
        Self { address, turns: Semaphore::new(MOST_CONNECTIONS), idle: Mutex::default() }
    }

    /// It waits out an outage, until its step's timeout drops it.
    pub(super) async fn find<V: DeserializeOwned>(&self, key: &impl Serialize) -> Result<Option<V>> {
        let _turn = self.turns.acquire().await?;
        loop {
            match self.attempt(key).await {
                Err(failure) if failure.is_retriable() => {
                    tracing::warn!("a look-up will try again in {PAUSE:?}: {failure}");
                    self.idle.lock().await.clear();
                    tokio::time::sleep(PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Only a connection that has answered in full goes back.
    async fn attempt<V: DeserializeOwned>(&self, key: &impl Serialize) -> Result<Option<V>> {
        let idle = self.idle.lock().await.pop();
        let mut finder = match idle {
            Some(finder) => finder,
            None => Finder::open(&self.address).await?,
        };
        let row = finder.find(key).await?;
        self.idle.lock().await.push(finder);
        Ok(row)
    }
}

struct Finder {
    session: Session,
    table: Table,
    shape: Shape,
    query: String,
}

impl Finder {
    async fn open(address: &Address) -> Result<Self> {
        let mut session = Session::open(address).await?;
        let table = session.table().await?;
        table.require_key()?;
        let columns = quoted(table.columns.iter().map(|column| &column.name));
        let query = format!("SELECT {columns} FROM {} WHERE {}", table.name, table.key_is_given());
        Ok(Self { session, shape: Shape::new(table.columns.clone(), &table.key)?, table, query })
    }

    async fn find<V: DeserializeOwned>(&mut self, key: &impl Serialize) -> Result<Option<V>> {
        let key = key_of(&self.table, key).map_err(Failure::fatal)?;
        let key = Vec::from_iter(key.iter().map(|(_, cell)| cell.as_deref()));
        let Some(row) = self.session.connection.query(&self.query, &key).await?.pop() else { return Ok(None) };
        let mut json = String::new();
        self.shape.write_row(&row.cells()?, &mut json);
        let misfit = |cause| Failure::fatal(format!("a row of {} does not fit its type: {cause}", self.table.name));
        serde_json::from_str(&json).map(Some).map_err(misfit)
    }
}
