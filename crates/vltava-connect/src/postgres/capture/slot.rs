//! What the server must have for a table to be captured: a replication slot, and a publication of the same name.

use serde::Deserialize;

use super::position::{Lsn, Position, print_lsn};
use crate::postgres::catalog::{Session, Table};
use crate::postgres::fault::Fault;
use crate::postgres::wire::Connection;
use crate::{Failure, Result};

/// The table, or those of its partitions, whose deletes the log would not name by the primary key.
const WITHOUT_IDENTITY: &str = "
    SELECT FROM pg_class
    WHERE (oid = $1::regclass OR oid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
        AND relreplident NOT IN ('d', 'f')
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary AND indisreplident)";

const PUBLISHES_ALL: &str = "
    SELECT FROM pg_publication JOIN pg_publication_tables USING (pubname)
    WHERE pubname = $1 AND format('%I.%I', schemaname, tablename) = $2::text
        AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND rowfilter IS NULL
        AND attnames @> ARRAY(
            SELECT attname FROM pg_attribute
            WHERE attrelid = $2::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '')";

const STATE: &str = "
    SELECT confirmed_flush_lsn - '0/0' AS confirmed, pg_current_wal_insert_lsn() - '0/0' AS log_end,
        wal_status IS NOT DISTINCT FROM 'lost' AS is_lost,
        (plugin, database) IS NOT DISTINCT FROM ('pgoutput', current_database()) AS is_ours
    FROM pg_replication_slots WHERE slot_name = $1";

#[derive(Deserialize)]
struct State {
    /// There is none while the slot is being made.
    confirmed: Option<Lsn>,
    log_end: Lsn,
    is_lost: bool,
    is_ours: bool,
}

/// Its name needs no escaping.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a>(&'a str);

impl<'a> Slot<'a> {
    pub(super) fn named(name: &'a str) -> Result<Self> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..=63).contains(&name.len()) || !name.bytes().all(is_allowed) {
            let rule = "it must have 1 to 63 lower-case letters, digits and `_`";
            return Err(Failure::fatal(format!("{name:?} cannot name a replication slot: {rule}")));
        }
        Ok(Self(name))
    }

    /// Makes what is not there. The publication comes first, since the log is read with the catalog of its own time.
    pub(super) async fn create(self, connection: &mut Connection, table: &Table) -> Result<()> {
        let (name, only) = (self.0, table.only());
        if !connection.finds("SELECT WHERE current_setting('wal_level') = 'logical'", &[]).await? {
            return Err(Failure::fatal("PostgreSQL must run with wal_level = logical for its changes to be captured"));
        }
        if !connection.finds("SELECT FROM pg_publication WHERE pubname = $1", &[Some(name)]).await? {
            let create = format!("CREATE PUBLICATION \"{name}\" FOR TABLE {only} WITH (publish_via_partition_root)");
            connection.run(&create).await.map_err(raced)?;
        }
        let create = "SELECT pg_create_logical_replication_slot($1, 'pgoutput') \
            WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)";
        connection.query(create, &[Some(name)]).await.map(drop).map_err(raced)
    }

    /// Fails unless every change after `position` will come through it.
    pub(super) async fn check(self, session: &mut Session, position: &Position) -> Result<()> {
        let (name, table) = (self.0, session.table().await?);
        if (table.id, &table.key) != (position.table_id, &position.key) {
            return Err(broken(format!(
                "{} is not the table that was captured, or has another primary key",
                table.name
            )));
        }
        if !session.connection.finds(PUBLISHES_ALL, &[Some(name), Some(&table.name)]).await? {
            let all = "every row, column and kind of change";
            let problem = format!("the publication {name} must have {all} of {}", table.name);
            return Err(if position.lsn.is_some() { broken(problem) } else { Failure::fatal(problem) });
        }
        let problem = match (session.connection.fetch::<State>(STATE, &[Some(name)]).await?, position.lsn) {
            (None, None) | (Some(State { confirmed: None, is_ours: true, is_lost: false, .. }), _) => {
                return Err(Failure::retriable(format!("the replication slot {name} is still being made")));
            }
            (Some(State { is_ours: false, .. }), _) => {
                return Err(Failure::fatal(format!("the replication slot {name} is for another database or plugin")));
            }
            (None, _) => "is gone",
            (Some(State { is_lost: true, .. }), _) => "has been invalidated, and must be dropped",
            (Some(state), Some(lsn)) if state.confirmed > Some(lsn) => "has been made anew, or read by another",
            (Some(state), Some(lsn)) if state.log_end < lsn => "is on a server that has gone back in time",
            _ => return Ok(()),
        };
        Err(broken(format!("the replication slot {name} {problem}")))
    }

    /// The command for the transactions that commit from `lsn` on.
    pub(super) fn start_at(self, lsn: Lsn) -> String {
        let options = format!("proto_version '1', publication_names '\"{}\"'", self.0);
        format!("START_REPLICATION SLOT \"{}\" LOGICAL {} ({options})", self.0, print_lsn(lsn))
    }
}

/// To publish a table that has no identity would also have the server refuse its updates and deletes.
pub(super) async fn require_identity(connection: &mut Connection, table: &Table) -> Result<()> {
    table.require_key()?;
    if table.columns.iter().any(|column| column.is_generated && table.key.contains(&column.name)) {
        return Err(Failure::fatal(format!(
            "the log leaves out generated columns, and {} has one in its key",
            table.name
        )));
    }
    if connection.finds(WITHOUT_IDENTITY, &[Some(&table.name)]).await? {
        return Err(Failure::fatal(format!("the REPLICA IDENTITY of {} must be DEFAULT or FULL", table.name)));
    }
    Ok(())
}

/// The failure of a capture that can no longer give the table as it is.
pub(super) fn broken(cause: String) -> Failure {
    let remedy = "to read the table afresh, reset the application or give the source and its store new names";
    Failure::fatal(format!("{cause}, so the capture cannot go on: {remedy}"))
}

/// What a crashed owner had begun to make may appear at any time, as a `duplicate_object` or a `unique_violation`.
fn raced(fault: Fault) -> Failure {
    if fault.is_among(&["42710", "23505"]) { Failure::retriable(fault.to_string()) } else { fault.into() }
}
