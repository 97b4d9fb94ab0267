//! What one record does to a table.

use serde::Serialize;

use crate::postgres::catalog::Table;
use crate::postgres::values::{Cell, key_of, row_of};

pub(super) struct Edit {
    /// Of the row that it replaces or deletes. An append has none.
    pub(super) key: Option<Vec<String>>,
    /// By column, with `None` for the column's default. A delete has none.
    pub(super) row: Option<Vec<Option<Cell>>>,
}

impl Edit {
    pub(super) fn append(table: &Table, value: &impl Serialize) -> Result<Self, String> {
        Ok(Self { key: None, row: Some(row_of(table, value)?) })
    }

    pub(super) fn mirror(table: &Table, key: &impl Serialize, value: Option<&impl Serialize>) -> Result<Self, String> {
        let mut row = value.map(|value| row_of(table, value)).transpose()?;
        let mut parts = Vec::new();
        for (place, cell) in key_of(table, key)? {
            let name = &table.columns[place].name;
            if row.as_mut().is_some_and(|row| *row[place].get_or_insert_with(|| cell.clone()) != cell) {
                return Err(format!("the key and the value differ in {name:?}"));
            }
            parts.push(cell.ok_or_else(|| format!("the key has a null for {name:?}"))?);
        }
        Ok(Self { key: Some(parts), row })
    }
}
