//! A row of CSV as an entry.

use std::fmt;
use std::sync::OnceLock;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::cells::Fields;
use super::entry::{Entry, Recipe, key_of, lacks_key};
use crate::failure::Result;
use crate::records::encode::Datum;

/// The form of an entry that is cells under a header.
pub(super) struct Row;

impl<'de> Deserialize<'de> for Entry<Row> {
    fn deserialize<D: Deserializer<'de>>(row: D) -> Result<Self, D::Error> {
        static FIELDS: OnceLock<Fields> = OnceLock::new();
        let recipe = Recipe::adopted();
        match &recipe.schema {
            None => as_text(&row.deserialize_map(Cells)?, recipe),
            Some(schema) => {
                // The source finds the header by these names, and gives each column that of its field.
                let fields = FIELDS.get_or_init(|| Fields::of(schema));
                as_typed(&row.deserialize_struct("Row", fields.names(), Cells)?, fields, recipe)
            }
        }
        .map_err(de::Error::custom)
    }
}

fn as_typed(cells: &[(&str, &str)], fields: &Fields, recipe: &Recipe) -> Result<Entry<Row>> {
    let value = fields.value(cells)?;
    let key = recipe.key.as_deref().map(|field| match &value.json()[column(field, cells)?.0] {
        Value::Null => key_of("", field),
        Value::String(text) => key_of(text, field),
        other => key_of(&other.to_string(), field),
    });
    Ok(Entry::new(key.transpose()?, Datum::Typed(value.into())))
}

/// An object of strings, in the order of the columns.
fn as_text(cells: &[(&str, &str)], recipe: &Recipe) -> Result<Entry<Row>> {
    let key = recipe.key.as_deref().map(|field| key_of(column(field, cells)?.1, field)).transpose()?;
    let mut json = Vec::with_capacity(2 + cells.iter().map(|(name, cell)| name.len() + cell.len() + 6).sum::<usize>());
    let object = serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut json), cells.iter().copied());
    object.map_err(std::io::Error::from)?;
    Ok(Entry::new(key, Datum::Bytes(json)))
}

/// The column with that very name, or else the only one that has it in another case.
fn column<'a>(field: &str, cells: &[(&'a str, &'a str)]) -> Result<(&'a str, &'a str)> {
    if let Some(exact) = cells.iter().find(|(name, _)| *name == field) {
        return Ok(*exact);
    }
    let mut alike = cells.iter().filter(|(name, _)| name.to_lowercase() == field.to_lowercase());
    if let (Some(only), None) = (alike.next(), alike.next()) {
        return Ok(*only);
    }
    let names = Vec::from_iter(cells.iter().map(|(name, _)| name));
    Err(lacks_key(field).and(format_args!("its columns are {names:?}")))
}

/// Gives each cell with its column's name.
struct Cells;

impl<'de> Visitor<'de> for Cells {
    type Value = Vec<(&'de str, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| row.next_entry().transpose()).collect()
    }
}
