//! Reads a table's rows as of a known place in the log, in the order of their keys.

use postgres_protocol::escape::escape_literal;
use serde::Deserialize;

use super::Captured;
use super::emitter::Emitter;
use super::position::{Lsn, parse_lsn};
use crate::postgres::address::Address;
use crate::postgres::catalog::{Session, placeholders, quoted};
use crate::postgres::fault::Fault;
use crate::postgres::values::Shape;
use crate::postgres::wire::Connection;
use crate::{Failure, Result};

/// The table, or those of its partitions, that `ALTER TABLE` has rewritten since the snapshot, which would find it empty.
const REWRITTEN: &str = "
    SELECT FROM pg_class
    WHERE (oid = $1::regclass OR oid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
        AND relfilenode <> pg_relation_filenode(oid)";

#[derive(Deserialize)]
struct Backend {
    process: u32,
    time_ms: i64,
}

/// Reads the rows that the position does not have yet.
pub(super) async fn read<K: Captured, V: Captured>(
    address: &Address,
    session: &mut Session,
    emitter: &mut Emitter<'_, K, V>,
) -> Result<()> {
    let query = "SELECT pg_backend_pid() AS process, floor(1000 * extract(epoch FROM now())) AS time_ms";
    let backend = session.connection.fetch::<Backend>(query, &[]).await?.ok_or_else(Fault::garbled)?;
    emitter.timestamp = backend.time_ms;
    emitter.position.begin_snapshot(begin(address, &mut session.connection, backend.process).await?);

    let shape = select(session, emitter.position.last_key.as_deref()).await?;
    while let Some(row) = session.connection.row().await? {
        let row = row.cells()?;
        emitter.put(&shape, &row);
        if emitter.holds(1) {
            emitter.position.last_key = Some(shape.key(&row).flatten().map(String::from).collect());
            emitter.flush().await?;
        }
    }
    emitter.has_all_rows();
    emitter.flush().await?;
    session.connection.run("COMMIT").await?;
    Ok(())
}

/// Begins a transaction that sees just what committed before the place that this gives. Only a new slot can tell of such
/// a place, so one is made for the moment.
async fn begin(address: &Address, connection: &mut Connection, process: u32) -> Result<Lsn, Fault> {
    let mut exporter = Connection::open_for_replication(address).await?;
    let create =
        format!("CREATE_REPLICATION_SLOT vltava_snapshot_{process} TEMPORARY LOGICAL pgoutput (SNAPSHOT export)");
    let slot = exporter.run(&create).await?.pop().ok_or_else(Fault::garbled)?;
    let [_, Some(lsn), Some(snapshot), ..] = slot.cells()?[..] else { return Err(Fault::garbled()) };
    let snapshot = escape_literal(snapshot);
    connection
        .run(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {snapshot}"))
        .await?;
    parse_lsn(lsn).ok_or_else(Fault::garbled)
}

/// Asks for the rows after a key, with the columns that the log has.
async fn select(session: &mut Session, after: Option<&[String]>) -> Result<Shape> {
    let mut table = session.table().await?;
    let (connection, name, key) = (&mut session.connection, &table.name, table.key_list());
    connection.run(&format!("LOCK {name} IN ACCESS SHARE MODE")).await?;
    if connection.finds(REWRITTEN, &[Some(name)]).await? {
        return Err(Failure::retriable(format!("{name} was rewritten as its snapshot began")));
    }
    table.columns.retain(|column| !column.is_generated);
    let columns = quoted(table.columns.iter().map(|column| &column.name));
    let only = table.only();
    let rest = after.map_or_else(|| "true".into(), |after| format!("({key}) > ({})", placeholders(0, after.len())));
    let after = Vec::from_iter(after.into_iter().flatten().map(|part| Some(part.as_str())));
    connection.queue(&format!("SELECT {columns} FROM {only} WHERE {rest} ORDER BY {key}"), &after)?;
    connection.submit().await?;
    Shape::new(table.columns, &table.key)
}
