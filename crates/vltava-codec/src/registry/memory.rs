//! A registry for tests, which answers at once and keeps nothing.

use std::collections::BTreeMap;

use super::error::Cause;
use super::{Error, SchemaChoice};
use crate::Schema;

/// Each schema's id is its place in the list, from 1. It holds subjects to no compatibility.
#[derive(Default)]
pub(super) struct Memory {
    schemas: Vec<Schema>,
    latest: BTreeMap<String, u32>,
}

impl Memory {
    pub(super) fn schema(&self, id: u32) -> Result<Schema, Error> {
        let schema = id.checked_sub(1).and_then(|index| self.schemas.get(index as usize));
        schema.cloned().ok_or_else(|| Error::new(Cause::NotFound, "the test's schema registry has no such schema"))
    }

    /// A test cannot register anything beforehand, so the type's own schema stands in for what would be there.
    pub(super) fn choose(&mut self, choice: SchemaChoice, subject: &str, own: &Schema) -> Result<(u32, Schema), Error> {
        if let (SchemaChoice::Latest, Some(&id)) = (choice, self.latest.get(subject)) {
            return Ok((id, self.schema(id)?));
        }
        let index = self.schemas.iter().position(|known| known == own).unwrap_or_else(|| {
            self.schemas.push(own.clone());
            self.schemas.len() - 1
        });
        let id = index as u32 + 1;
        self.latest.insert(subject.into(), id);
        Ok((id, own.clone()))
    }
}
