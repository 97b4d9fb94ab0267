//! Reading a table by key, whether it has a store or is computed from tables that do.

use crate::store::Attached;
use crate::{Error, Result};

/// Is shown a row and its timestamp, or that there is none.
pub(super) type Show<'a, V> = &'a mut dyn FnMut(Option<(&V, i64)>);

type LookUp<K, V> = Box<dyn FnMut(&K, i64, Show<'_, V>) -> Result<()>>;

/// One task's way into a table. Rows are lent, so reading a table needs no `Clone`.
pub(super) struct Lookup<K, V>(LookUp<K, V>);

/// The stores behind a table, and how a task opens a [`Lookup`] over them.
pub(super) type View<K, V> = Attached<Lookup<K, V>>;

/// In place of a time: the row as it is now.
pub(super) const LATEST: i64 = i64::MAX;

impl<K, V> Lookup<K, V> {
    /// `look_up` must show exactly once, unless it fails.
    pub(super) fn new(look_up: impl FnMut(&K, i64, Show<'_, V>) -> Result<()> + 'static) -> Self {
        Self(Box::new(look_up))
    }

    /// Shows a key's row to `read`. Only a versioned table heeds a time; every table heeds
    /// [`FORWARDED`](crate::store::FORWARDED).
    #[inline]
    pub(super) fn with<T>(&mut self, key: &K, as_of: i64, read: impl FnOnce(Option<(&V, i64)>) -> T) -> Result<T> {
        let (mut read, mut outcome) = (Some(read), None);
        (self.0)(key, as_of, &mut |row| outcome = read.take().map(|read| read(row)))?;
        outcome.ok_or_else(|| Error::internal("a table did not answer"))
    }
}
