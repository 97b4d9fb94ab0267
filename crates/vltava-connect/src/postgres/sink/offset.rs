//! A task's row in `vltava_offsets`, which is in the schema of the table that it writes.

use serde::Deserialize;

use crate::postgres::wire::Connection;
use crate::{Failure, Result};

/// Each row has its own, so sinks of two releases can share the table.
const VERSION: u32 = 1;

pub(super) struct Offset {
    table: String,
    key: String,
    /// As this owner last saw it.
    pub(super) stored: Option<i64>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
struct Row {
    next_offset: i64,
}

impl Offset {
    pub(super) async fn load(connection: &mut Connection, schema: &str, key: &str) -> Result<Self> {
        let table = format!("{schema}.vltava_offsets");
        // `IF NOT EXISTS` alone would need the right to create, and would fail in one of two tasks that start together.
        if connection.finds("SELECT WHERE to_regclass($1) IS NULL", &[Some(&table)]).await? {
            let lock = "SELECT pg_advisory_xact_lock(hashtext('vltava_offsets'))";
            let columns = "key text PRIMARY KEY, version integer NOT NULL, next_offset bigint NOT NULL";
            connection.run(&format!("{lock}; CREATE TABLE IF NOT EXISTS {table} ({columns})")).await?;
        }
        // It is asked for by itself, since a later format may have other columns.
        let query = format!("SELECT version FROM {table} WHERE key = $1 AND version <> {VERSION}");
        if let Some(Versioned { version }) = connection.fetch(&query, &[Some(key)]).await? {
            return Err(Failure::fatal(format!(
                "the row {key:?} of {table} has format {version}, and this release of Vltava knows only {VERSION}; \
                 use a newer release"
            )));
        }
        let query = format!("SELECT next_offset FROM {table} WHERE key = $1");
        let stored = connection.fetch::<Row>(&query, &[Some(key)]).await?.map(|row| row.next_offset);
        Ok(Self { table, key: key.into(), stored })
    }

    /// Sets it in the present transaction, if it still is what this owner has seen, and locks it against any other.
    pub(super) async fn advance(&self, connection: &mut Connection, end: i64) -> Result<()> {
        let statement = format!(
            "INSERT INTO {} AS stored (key, version, next_offset) VALUES ($1, {VERSION}, $2) \
             ON CONFLICT (key) DO UPDATE SET next_offset = $2 \
             WHERE stored.version = {VERSION} AND stored.next_offset = $3 RETURNING key",
            self.table
        );
        let (end, seen) = (end.to_string(), self.stored.map(|offset| offset.to_string()));
        let is_set = connection.finds(&statement, &[Some(&self.key), Some(&end), seen.as_deref()]).await?;
        if is_set { Ok(()) } else { Err(Failure::retriable("another owner has written")) }
    }
}
