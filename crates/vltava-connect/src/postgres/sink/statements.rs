//! The few statements that make many edits.

use std::collections::HashSet;

use postgres_protocol::escape::escape_identifier;

use super::edit::Edit;
use crate::postgres::catalog::{Table, list, quoted};
use crate::postgres::fault::Fault;
use crate::postgres::values::Cell;
use crate::postgres::wire::Connection;

/// Only the last edit of each key is made. Those keep their order, with one statement for each run of rows or of deletes.
pub(super) fn queue(connection: &mut Connection, table: &Table, edits: &[&Edit]) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    let mut last = Vec::from_iter(edits.iter().rev().filter(|it| it.key.as_ref().is_none_or(|key| seen.insert(key))));
    last.reverse();
    for run in last.chunk_by(|one, other| one.row.is_some() == other.row.is_some()) {
        let rows = Vec::from_iter(run.iter().filter_map(|edit| edit.row.as_deref()));
        if rows.is_empty() {
            let keys = run.iter().flat_map(|edit| edit.key.iter().flatten()).map(|part| Some(part.as_str()));
            connection.queue(&delete(table, run.len()), &Vec::from_iter(keys))?;
        } else {
            let cells = rows.iter().copied().flatten().flatten().map(Option::as_deref);
            let replaces = run.iter().any(|edit| edit.key.is_some());
            connection.queue(&insert(table, &rows, replaces), &Vec::from_iter(cells))?;
        }
    }
    Ok(())
}

fn delete(table: &Table, count: usize) -> String {
    format!("DELETE FROM {} WHERE ({}) IN ({})", table.name, table.key_list(), table.given_keys(count))
}

/// Each cell that the rows have is a parameter, in their order.
fn insert(table: &Table, rows: &[&[Option<Cell>]], replaces: bool) -> String {
    let mut count = 0;
    let mut placeholder = |cell: &Option<Cell>| {
        count += usize::from(cell.is_some());
        if cell.is_some() { format!("${count}") } else { "DEFAULT".into() }
    };
    let values = list(rows.iter().map(|row| format!("({})", list(row.iter().map(&mut placeholder)))));
    let into = format!("INSERT INTO {} ({})", table.name, quoted(table.columns.iter().map(|column| &column.name)));
    if !replaces {
        return format!("{into} VALUES {values}");
    }
    let is_given = |place: usize| rows.iter().any(|row| row[place].is_some());
    let replaced = table.columns.iter().enumerate().filter(|&(place, column)| {
        !table.key.contains(&column.name) && !column.is_generated && (!column.is_identity || is_given(place))
    });
    let settings = list(replaced.map(|(_, column)| format!("{0} = EXCLUDED.{0}", escape_identifier(&column.name))));
    let action = if settings.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {settings}") };
    format!("{into} OVERRIDING SYSTEM VALUE VALUES {values} ON CONFLICT ({}) DO {action}", table.key_list())
}
