//! A store of rows by key.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;
use vltava_codec::Part;

use super::{AnyStore, Change, Rows, Store};
use crate::coder::Coder;
use crate::task::Assembly;
use crate::{Context, Error, ErrorKind, Headers, Record, Result};

/// One task's part of a [`Store`], as a [`Processor`](crate::Processor) holds it.
///
/// Reads see the task's own writes at once. A key cannot be `None`, and writing a value of `None` deletes.
pub struct KeyValueStore<K, V> {
    rows: Rc<RefCell<Rows<K, V>>>,
    key: Coder<K>,
}

impl<K: 'static, V: 'static> KeyValueStore<K, V> {
    pub(crate) fn open(store: &Store<K, V>, assembly: &mut Assembly<'_>) -> Result<Self> {
        let coders = store.codecs.bind(&assembly.blueprint.name(&store.definition.changelog()));
        let cached = store.definition.cached && assembly.blueprint.settings.budget.cache > 0;
        let rows = assembly.store(&store.definition, |logged| Rows::new(logged, coders.value, cached))?;
        Ok(Self { rows, key: coders.key })
    }

    /// Opens a store whose changes an operator will forward.
    pub(crate) fn open_table(store: &Store<K, V>, assembly: &mut Assembly<'_>) -> Result<Self> {
        let opened = Self::open(store, assembly)?;
        let coder = Coder::new(&store.codecs.key, &assembly.blueprint.name(&store.definition.changelog()), Part::Key);
        opened.rows.borrow_mut().observe(move |key| coder.decode_stored(key, &Bytes::new()));
        Ok(opened)
    }

    /// The value of `key`.
    pub fn get(&mut self, key: &K) -> Result<Option<V>>
    where
        V: Clone,
    {
        self.rows.borrow().get(encode(&mut self.key, key)?)
    }

    /// Sets the value of `key`.
    pub fn put(&mut self, key: &K, value: V) -> Result<()> {
        self.write(key, Some(value))
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, key: &K) -> Result<()> {
        self.write(key, None)
    }

    /// Changes, adds or removes the value of `key` in place, which for a key in the cache encodes and copies nothing.
    pub fn update<T>(&mut self, key: &K, update: impl FnOnce(&mut Option<V>) -> T) -> Result<T> {
        let mut rows = self.rows.borrow_mut();
        let timestamp = rows.current_timestamp();
        rows.update(encode(&mut self.key, key)?, timestamp, Headers::new(), update)
    }

    /// Folds a record into its key's row. A record without a key is dropped.
    #[inline]
    pub(crate) fn fold<In>(&mut self, record: Record<K, In>, fold: impl FnOnce(&K, In, &mut Option<V>)) -> Result<()> {
        let Record { key, value, timestamp, headers } = record;
        let Some(bytes) = self.key.encode_internal(&key, &mut Headers::new())? else { return Ok(()) };
        self.rows.borrow_mut().update(bytes, timestamp, headers, |row| fold(&key, value, row))
    }

    /// Forwards the changes that have left the cache.
    #[inline]
    pub(crate) fn forward_changes(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        // The store is not borrowed while a change travels, since operators downstream may read it.
        let next_change = || self.rows.borrow_mut().next_change();
        std::iter::from_fn(next_change).try_for_each(|change| context.forward(change))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.rows.borrow_mut().flush()
    }

    fn write(&mut self, key: &K, value: Option<V>) -> Result<()> {
        let mut rows = self.rows.borrow_mut();
        let timestamp = rows.current_timestamp();
        rows.put(encode(&mut self.key, key)?, value, timestamp, Headers::new())
    }
}

fn encode<'a, K: 'static>(coder: &'a mut Coder<K>, key: &'a K) -> Result<&'a [u8]> {
    coder
        .encode_internal(key, &mut Headers::new())?
        .ok_or_else(|| Error::new(ErrorKind::Codec, "a store's key cannot be null"))
}
