//! A store of rows by key and window.

use std::ops::RangeBounds;

use super::{Scan, Store, StoreSet, WindowRows, kind};
use crate::coder::Coder;
use crate::time::inclusive;
use crate::{Result, Window, Windowed};

/// One task's part of a store of [windows](Store::windows), each known by its start.
///
/// A window that has expired cannot be read, and a write to it is dropped as late.
pub struct WindowStore<K, V> {
    rows: WindowRows<K, V>,
    key: Coder<K>,
}

impl<K: 'static, V: 'static> WindowStore<K, V> {
    /// Sets the value of a key's window, or in a store with duplicates, adds one.
    pub fn put(&mut self, key: &K, start: i64, value: V) -> Result<()> {
        self.rows.write(self.key.encode_key(key)?, Window::new(start, start), Some(value))
    }

    /// Removes the value of a key's window. Duplicates cannot be removed; they expire.
    pub fn delete(&mut self, key: &K, start: i64) -> Result<()> {
        match self.rows.segments.duplicates {
            true => Ok(()),
            false => self.rows.write(self.key.encode_key(key)?, Window::new(start, start), None),
        }
    }

    /// The value of a key's window; in a store with duplicates, the first.
    pub fn get(&mut self, key: &K, start: i64) -> Result<Option<V>>
    where
        V: Clone,
    {
        match self.rows.segments.duplicates {
            true => Ok(self.fetch(key, start..=start)?.next().transpose()?.map(|(_, value)| value)),
            false => self.rows.get(self.key.encode_key(key)?, Window::new(start, start)),
        }
    }

    /// A key's windows that start within `starts`, and their values, oldest first.
    pub fn fetch(&mut self, key: &K, starts: impl RangeBounds<i64>) -> Result<Scan<(Window, V)>> {
        let spans = self.rows.key_spans(self.key.encode_key(key)?, inclusive(&starts));
        Ok(self.rows.scan(spans, |_, window, row, rows| Ok(Some((window, rows.decode(row)?)))))
    }

    /// The windows of all `keys` that start within `starts`. Each key's come oldest first.
    pub fn range(
        &mut self,
        keys: impl RangeBounds<K>,
        starts: impl RangeBounds<i64>,
    ) -> Result<Scan<(Windowed<K>, V)>> {
        Ok(self.rows.of_keys(&self.key.encode_range(&keys)?, inclusive(&starts), &self.key, |_| true))
    }

    pub(super) fn open(store: &Store<K, V, kind::Windows>, stores: &mut StoreSet) -> Result<Self> {
        WindowRows::open(store, None, stores).map(|(rows, key)| Self { rows, key })
    }
}
