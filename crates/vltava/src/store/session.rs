//! A store of rows by key and session.

use std::ops::RangeBounds;

use super::{Scan, Store, StoreSet, WindowRows, kind};
use crate::coder::Coder;
use crate::time::inclusive;
use crate::{Result, Window, Windowed};

/// One task's part of a store of [sessions](Store::sessions). A session includes both its start and its end.
///
/// A session that has expired cannot be read, and a write to it is dropped as late.
pub struct SessionStore<K, V> {
    rows: WindowRows<K, V>,
    key: Coder<K>,
}

impl<K: 'static, V: 'static> SessionStore<K, V> {
    /// Sets the value of a key's session.
    pub fn put(&mut self, key: &K, session: Window, value: V) -> Result<()> {
        self.rows.write(self.key.encode_key(key)?, session, Some(value))
    }

    /// Removes a key's session.
    pub fn delete(&mut self, key: &K, session: Window) -> Result<()> {
        self.rows.write(self.key.encode_key(key)?, session, None)
    }

    /// The value of a key's session with exactly these bounds.
    pub fn get(&mut self, key: &K, session: Window) -> Result<Option<V>>
    where
        V: Clone,
    {
        self.rows.get(self.key.encode_key(key)?, session)
    }

    /// A key's sessions that overlap `times`, and their values, in the order of their ends.
    pub fn fetch(&mut self, key: &K, times: impl RangeBounds<i64>) -> Result<Scan<(Window, V)>> {
        let (earliest_end, latest_start) = overlapping(&times);
        let spans = self.rows.key_spans(self.key.encode_key(key)?, earliest_end..=i64::MAX);
        Ok(self.rows.scan(spans, move |_, session, row, rows| {
            (session.start <= latest_start).then(|| Ok((session, rows.decode(row)?))).transpose()
        }))
    }

    /// The sessions of all `keys` that overlap `times`. Each key's come in the order of their ends.
    pub fn range(&mut self, keys: impl RangeBounds<K>, times: impl RangeBounds<i64>) -> Result<Scan<(Windowed<K>, V)>> {
        let (earliest_end, latest_start) = overlapping(&times);
        let overlaps = move |session: Window| session.start <= latest_start;
        Ok(self.rows.of_keys(&self.key.encode_range(&keys)?, earliest_end..=i64::MAX, &self.key, overlaps))
    }

    pub(super) fn open(store: &Store<K, V, kind::Sessions>, stores: &mut StoreSet) -> Result<Self> {
        WindowRows::open(store, None, stores).map(|(rows, key)| Self { rows, key })
    }
}

/// The earliest end and the latest start of a session that overlaps `times`. None overlaps an empty range.
fn overlapping(times: &impl RangeBounds<i64>) -> (i64, i64) {
    let times = inclusive(times);
    if times.is_empty() { (i64::MAX, -1) } else { times.into_inner() }
}
