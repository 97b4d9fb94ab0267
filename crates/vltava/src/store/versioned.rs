//! A store of each key's recent values.

use super::{KeyValueStore, Put, Store, StoreSet, kind};
use crate::Result;

/// One of a key's values, and the time for which it held.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version<V> {
    /// The value.
    pub value: V,
    /// Its timestamp.
    pub from: i64,
    /// The next version's timestamp, unless this is the latest.
    pub until: Option<i64>,
}

/// One task's part of a [versioned](Store::versioned) store.
///
/// The history counts back from the highest timestamp that has been written to it.
pub struct VersionedStore<K, V> {
    inner: KeyValueStore<K, V>,
}

impl<K: 'static, V: 'static> VersionedStore<K, V> {
    /// Gives `key` a value from `timestamp` on.
    pub fn put(&mut self, key: &K, value: V, timestamp: i64) -> Result<Put> {
        self.write(key, Some(value), timestamp)
    }

    /// Leaves `key` without a value from `timestamp` on.
    pub fn delete(&mut self, key: &K, timestamp: i64) -> Result<Put> {
        self.write(key, None, timestamp)
    }

    /// The latest version, unless that is a deletion.
    pub fn get(&mut self, key: &K) -> Result<Option<Version<V>>> {
        self.get_as_of(key, i64::MAX)
    }

    /// The version that held at `timestamp`. Before the history, there is none, unless the latest is that old.
    pub fn get_as_of(&mut self, key: &K, timestamp: i64) -> Result<Option<Version<V>>> {
        let (key, rows) = (self.inner.key.encode_key(key)?, self.inner.rows.borrow());
        let Some(row) = rows.bytes().get_as_of(key, timestamp)? else { return Ok(None) };
        Ok(Some(Version {
            value: rows.decode(&row)?,
            from: row.timestamp,
            until: rows.bytes().next_version(key, row.timestamp)?,
        }))
    }

    pub(super) fn open(store: &Store<K, V, kind::Versioned>, stores: &mut StoreSet) -> Result<Self> {
        KeyValueStore::open(store, stores).map(|inner| Self { inner })
    }

    fn write(&mut self, key: &K, value: Option<V>, timestamp: i64) -> Result<Put> {
        let verdict = self.inner.rows.borrow().bytes().judge(self.inner.key.encode_key(key)?, timestamp)?;
        self.inner.write(key, value, Some(timestamp)).map(|()| verdict)
    }
}
