//! Matches a record's fields with a table's columns.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::Kind;
use super::fit::fit;
use crate::postgres::catalog::Table;

/// A value as the server reads it, or a null.
pub(in crate::postgres) type Cell = Option<String>;

/// For each of the table's columns, what the value has for it, if anything.
pub(in crate::postgres) fn row_of(table: &Table, value: &impl Serialize) -> Result<Vec<Option<Cell>>, String> {
    let json = to_raw_value(value).map_err(|cause| format!("the value cannot be JSON: {cause}"))?;
    let fields = json.deserialize_map(Fields).map_err(|_| "the value is no object, so it names no columns")?;
    let mut row = vec![None; table.columns.len()];
    for (name, json) in fields {
        let (index, cell) = cell(table, &name, json)?;
        if row[index].replace(cell).is_some() {
            return Err(format!("the field {name:?} is there twice"));
        }
    }
    Ok(row)
}

/// For each of the primary key's columns, its place in the table and what the key has for it.
pub(in crate::postgres) fn key_of(table: &Table, key: &impl Serialize) -> Result<Vec<(usize, Cell)>, String> {
    let json = to_raw_value(key).map_err(|cause| format!("the key cannot be JSON: {cause}"))?;
    let is_json = |name: &String| table.columns.iter().any(|it| it.name == *name && matches!(it.kind, Kind::Json));
    if let [name] = &table.key[..]
        && (!json.get().starts_with('{') || is_json(name))
    {
        return Ok(vec![cell(table, name, &json)?]);
    }
    let misfit = || format!("the key must be an object of just {}, but is {json}", table.key_list());
    let fields = json.deserialize_map(Fields).ok().filter(|it| it.len() == table.key.len()).ok_or_else(misfit)?;
    let field = |name| fields.iter().find(|(field, _)| field == name).ok_or_else(misfit);
    table.key.iter().map(|name| cell(table, name, field(name)?.1)).collect()
}

fn cell(table: &Table, name: &str, json: &RawValue) -> Result<(usize, Cell), String> {
    let found = table.columns.iter().enumerate().find(|(_, column)| column.name == name);
    let (index, column) = found.ok_or_else(|| format!("{} has no column {name:?}", table.name))?;
    let misfit = |problem| format!("the value for column {name:?} of {} {problem}", table.name);
    Ok((index, fit(&column.kind, json).map_err(misfit)?))
}

/// Gives all of an object's fields, where a map would keep one of each name.
struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
