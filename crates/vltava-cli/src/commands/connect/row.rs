//! A row of CSV as an entry.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::entry::{Entry, Recipe, key_of, lacks_key};
use crate::failure::Result;
use crate::records::encode::Datum;

/// The form of an entry that is cells under a header.
pub(super) struct Row;

impl<'de> Deserialize<'de> for Entry<Row> {
    fn deserialize<D: Deserializer<'de>>(row: D) -> Result<Self, D::Error> {
        let cells = row.deserialize_map(Cells)?;
        as_text(&cells, Recipe::adopted()).map_err(de::Error::custom)
    }
}

/// An object of strings, in the order of the columns.
fn as_text(cells: &[(&str, &str)], recipe: &Recipe) -> Result<Entry<Row>> {
    let key = recipe.key.as_deref().map(|field| key_of(cell_under(field, cells)?, field)).transpose()?;
    let mut json = Vec::with_capacity(2 + cells.iter().map(|(name, cell)| name.len() + cell.len() + 6).sum::<usize>());
    let object = serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut json), cells.iter().copied());
    object.map_err(std::io::Error::from)?;
    Ok(Entry::new(key, Datum::Bytes(json)))
}

/// The cell in the column with that very name, or else in the only one that has it in another case.
fn cell_under<'a>(field: &str, cells: &[(&str, &'a str)]) -> Result<&'a str> {
    if let Some((_, cell)) = cells.iter().find(|(name, _)| *name == field) {
        return Ok(cell);
    }
    let mut alike = cells.iter().filter(|(name, _)| name.to_lowercase() == field.to_lowercase());
    match (alike.next(), alike.next()) {
        (Some((_, cell)), None) => Ok(cell),
        _ => {
            Err(lacks_key(field).and(format_args!("its columns are {:?}", Vec::from_iter(cells.iter().map(|it| it.0)))))
        }
    }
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
