//! Turns rows into records, and flushes them with their position.

use vltava::Record;

use super::position::{self, Position};
use super::{Captured, Changes};
use crate::postgres::catalog::Table;
use crate::postgres::values::Shape;
use crate::{Outlet, Receipt, Result};

/// A flush is due at this weight: 1,000 small rows, or half a megabyte of large ones.
const FULL_WEIGHT: usize = 1000 * LEAST_WEIGHT;
const LEAST_WEIGHT: usize = 512;

pub(super) struct Emitter<'a, K: Captured, V: Captured> {
    outlet: &'a mut Outlet<Changes<K, V>>,
    table: String,
    pub(super) position: Position,
    /// That of the next records.
    pub(super) timestamp: i64,
    /// Of what has not been flushed.
    weight: usize,
    key: String,
    row: String,
}

impl<'a, K: Captured, V: Captured> Emitter<'a, K, V> {
    pub(super) fn new(outlet: &'a mut Outlet<Changes<K, V>>, table: &Table, position: Position) -> Self {
        let (key, row) = Default::default();
        Self { outlet, table: table.name.clone(), position, timestamp: 0, weight: 0, key, row }
    }

    pub(super) fn put(&mut self, shape: &Shape, row: &[Option<&str>]) {
        self.begin(shape, row);
        shape.write_row(row, &mut self.row);
        self.push(serde_json::from_str(&self.row).map(Some));
    }

    pub(super) fn delete(&mut self, shape: &Shape, row: &[Option<&str>]) {
        self.begin(shape, row);
        self.push(Ok(None));
    }

    /// Gives a row that cannot be made whole to the policy for bad records.
    pub(super) fn reject(&mut self, shape: &Shape, row: &[Option<&str>], problem: &str) {
        self.begin(shape, row);
        shape.write_row(row, &mut self.row);
        self.refuse(problem);
    }

    /// Notes that the snapshot has been read to its end.
    pub(super) fn has_all_rows(&mut self) {
        (self.position.last_key, self.position.has_all_rows) = (None, true);
        self.outlet.caught_up();
    }

    pub(super) fn is_draining(&self) -> bool {
        self.outlet.part().is_draining
    }

    pub(super) fn is_empty(&self) -> bool {
        self.weight == 0
    }

    /// Whether so many flushes' worth have gathered.
    pub(super) fn holds(&self, flushes: usize) -> bool {
        self.weight >= flushes * FULL_WEIGHT
    }

    pub(super) async fn flush(&mut self) -> Result<Receipt> {
        self.weight = 0;
        self.outlet.note(position::NAME, &self.position)?;
        self.outlet.flush().await
    }

    /// Begins a record, with its key.
    fn begin(&mut self, shape: &Shape, row: &[Option<&str>]) {
        self.key.clear();
        self.row.clear();
        shape.write_key(row, &mut self.key);
    }

    fn push(&mut self, value: serde_json::Result<Option<V>>) {
        match (serde_json::from_str(&self.key), value) {
            (Ok(key), Ok(value)) => {
                self.weight += self.row.len().max(LEAST_WEIGHT);
                self.outlet.push(Record::new(key, value, self.timestamp));
            }
            (Err(cause), _) => self.refuse(&format!("has a key that does not fit its type: {cause}")),
            (_, Err(cause)) => self.refuse(&format!("does not fit its type: {cause}")),
        }
    }

    fn refuse(&mut self, problem: &str) {
        self.weight += self.row.len().max(LEAST_WEIGHT);
        let letter = if self.row.is_empty() { &self.key } else { &self.row };
        self.outlet.reject(letter.clone(), format!("row {} of {} {problem}", self.key, self.table));
    }
}
