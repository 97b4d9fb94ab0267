//! A store of rows by key.

use std::cell::{RefCell, RefMut};
use std::ops::RangeBounds;
use std::rc::Rc;

use bytes::Bytes;
use vltava_codec::Part;

use super::layout::{Span, prefix_span};
use super::source_log::unwritable;
use super::ttl::Ttl;
use super::{AnyStore, Change, FORWARDED, Olds, Rows, Scan, Store, StoreSet};
use crate::coder::Coder;
use crate::{Context, DropReason, Error, ErrorKind, Headers, Record, Result};

/// One task's part of a [`Store`], as a [`Processor`](crate::Processor) holds it.
///
/// Reads see the task's own writes at once. A key cannot be `None`, and writing a value of `None` deletes. Every row
/// has a timestamp: that of the record being processed, unless another is given. Scans go by the keys' bytes, so
/// negative numbers come after positive ones.
pub struct KeyValueStore<K, V> {
    pub(crate) rows: Rc<RefCell<Rows<K, V>>>,
    pub(super) key: Coder<K>,
    ttl: Option<Box<Ttl>>,
}

impl<K: 'static, V: 'static> KeyValueStore<K, V> {
    /// The value of `key`.
    pub fn get(&mut self, key: &K) -> Result<Option<V>>
    where
        V: Clone,
    {
        Ok(self.get_timestamped(key)?.map(|(value, _)| value))
    }

    /// The value of `key`, and its timestamp.
    pub fn get_timestamped(&mut self, key: &K) -> Result<Option<(V, i64)>>
    where
        V: Clone,
    {
        self.read(key, i64::MAX, |row| row.map(|(value, timestamp)| (value.clone(), timestamp)))
    }

    /// Sets the value of `key`.
    pub fn put(&mut self, key: &K, value: V) -> Result<()> {
        self.write(key, Some(value), None)
    }

    /// Sets the value of `key`, and its timestamp, which cannot be negative.
    pub fn put_timestamped(&mut self, key: &K, value: V, timestamp: i64) -> Result<()> {
        if timestamp < 0 {
            return Err(Error::new(ErrorKind::Processor, format!("cannot store the negative timestamp {timestamp}")));
        }
        self.write(key, Some(value), Some(timestamp))
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, key: &K) -> Result<()> {
        self.write(key, None, None)
    }

    /// Changes, adds or removes the value of `key` in place, which for a key in the cache encodes and copies nothing.
    pub fn update<T>(&mut self, key: &K, update: impl FnOnce(&mut Option<V>) -> T) -> Result<T> {
        if self.ttl.is_some() {
            self.delete_if_expired(key, None)?;
        }
        let mut rows = writable(&self.rows)?;
        let timestamp = rows.current_timestamp();
        let key = rows.split(self.key.encode_key(key)?);
        rows.update(key, timestamp, &Headers::new(), update)
    }

    /// Every key and value.
    pub fn all(&mut self) -> Scan<(K, V)> {
        self.scan(prefix_span(&[]))
    }

    /// The keys within `keys`, and their values.
    pub fn range(&mut self, keys: impl RangeBounds<K>) -> Result<Scan<(K, V)>> {
        let span = self.key.encode_range(&keys)?;
        Ok(self.scan(span))
    }

    /// The keys whose bytes begin with `prefix`, and their values.
    pub fn prefix(&mut self, prefix: impl AsRef<[u8]>) -> Scan<(K, V)> {
        self.scan(prefix_span(prefix.as_ref()))
    }

    pub(crate) fn open<Kind>(store: &Store<K, V, Kind>, stores: &mut StoreSet) -> Result<Self> {
        let Store { definition, codecs, .. } = store;
        let rows = stores.rows(definition, &codecs.value)?;
        let ttl = Ttl::of(rows.borrow().bytes()).map(Box::new);
        Ok(Self { rows, key: stores.coder(definition, &codecs.key, Part::Key), ttl })
    }

    /// Opens a store whose changes an operator will forward.
    pub(crate) fn open_table(store: &Store<K, V>, olds: &Olds<V>, stores: &mut StoreSet) -> Result<Self> {
        let opened = Self::open(store, stores)?;
        opened.rows.borrow_mut().observe(opened.key.clone(), olds);
        Ok(opened)
    }

    /// Shows a row and its timestamp to `read`; a key of `None` has none. A versioned store is read as of `as_of`.
    #[inline]
    pub(crate) fn read<T>(&mut self, key: &K, as_of: i64, read: impl FnOnce(Option<(&V, i64)>) -> T) -> Result<T> {
        // A row that has expired is there for the operators downstream until its deletion reaches them.
        let horizon =
            if as_of == FORWARDED { i64::MIN } else { self.horizon(Some(as_of).filter(|&time| time < i64::MAX)) };
        let read = |row: Option<(&V, i64)>| read(row.filter(|&(_, timestamp)| timestamp >= horizon));
        match self.key.encode_internal(key, &mut Headers::new())? {
            Some(key) => Rows::recall(&self.rows, key).and_then(|()| self.rows.borrow().read(key, as_of, read)),
            None => Ok(read(None)),
        }
    }

    /// Folds a record into its key's row. A record without a key is dropped.
    #[inline]
    pub(crate) fn fold<In>(&mut self, record: Record<K, In>, fold: impl FnOnce(&K, In, &mut Option<V>)) -> Result<()> {
        if self.ttl.is_some() {
            self.delete_if_expired(&record.key, Some(record.timestamp))?;
        }
        let (Record { key, value, timestamp, headers }, mut rows) = (record, self.rows.borrow_mut());
        match self.key.encode_internal(&key, &mut Headers::new())?.map(|bytes| rows.split(bytes)) {
            Some(row_key) => rows.update(row_key, timestamp, &headers, |row| fold(&key, value, row)),
            None => rows.logged().scope.dropped(DropReason::NullKey),
        }
    }

    /// Makes a record its key's row. A record without a key is dropped.
    #[inline]
    pub(crate) fn replace(&mut self, record: Record<K, Option<V>>) -> Result<()> {
        self.now(Some(record.timestamp));
        let (Record { key, value, timestamp, headers }, mut rows) = (record, self.rows.borrow_mut());
        match self.key.encode_internal(&key, &mut Headers::new())?.map(|bytes| rows.split(bytes)) {
            Some(key) => rows.put(key, value, timestamp, &headers),
            None => rows.logged().scope.dropped(DropReason::NullKey),
        }
    }

    /// Forwards the changes that have left the cache.
    #[inline]
    pub(crate) fn forward_changes(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        Rows::forward_changes(&self.rows, context)
    }

    /// Empties the cache, and forwards its changes.
    pub(crate) fn flush(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        self.rows.borrow_mut().flush()?;
        self.forward_changes(context)
    }

    pub(super) fn write(&mut self, key: &K, value: Option<V>, timestamp: Option<i64>) -> Result<()> {
        self.now(None);
        let mut rows = writable(&self.rows)?;
        let timestamp = timestamp.unwrap_or_else(|| rows.current_timestamp());
        let key = rows.split(self.key.encode_key(key)?);
        rows.put(key, value, timestamp, &Headers::new())
    }

    fn scan(&self, span: Span) -> Scan<(K, V)> {
        let coder = self.key.clone();
        self.scan_with(span, move |key, value| Ok((coder.decode_stored(&key, &key)?, value)))
    }

    /// Makes an item of each unexpired row's key and value.
    pub(super) fn scan_with<T>(&self, span: Span, item: impl Fn(Bytes, V) -> Result<T> + 'static) -> Scan<T> {
        let horizon = self.horizon(None);
        Scan::of_rows(&self.rows, vec![span], move |key, row, rows| {
            (row.timestamp >= horizon).then(|| item(key, rows.decode(row)?)).transpose()
        })
    }

    /// Moves the clock of a store with a time to live up to a record's time, or else the input's, and gives it.
    #[inline]
    pub(crate) fn now(&self, time: Option<i64>) -> i64 {
        self.ttl.as_ref().map_or(-1, |ttl| ttl.now(time))
    }

    /// The earliest timestamp that has not expired.
    #[inline]
    fn horizon(&self, time: Option<i64>) -> i64 {
        self.ttl.as_ref().map_or(i64::MIN, |ttl| ttl.horizon(time))
    }

    /// For a row that is about to be changed in place.
    #[inline(never)]
    fn delete_if_expired(&mut self, key: &K, time: Option<i64>) -> Result<()> {
        let (now, horizon) = (self.now(time), self.horizon(time));
        let Some(key) = self.key.encode_internal(key, &mut Headers::new())? else { return Ok(()) };
        Rows::recall(&self.rows, key)?;
        let mut rows = self.rows.borrow_mut();
        if rows.read(key, i64::MAX, |row| row.is_some_and(|(_, timestamp)| timestamp < horizon))? {
            let key = rows.split(key);
            rows.put(key, None, now, &Headers::new())?;
        }
        Ok(())
    }
}

#[inline]
fn writable<K: 'static, V: 'static>(rows: &RefCell<Rows<K, V>>) -> Result<RefMut<'_, Rows<K, V>>> {
    let rows = rows.borrow_mut();
    if rows.bytes().definition.reuses_source { Err(unwritable(&rows.bytes().definition)) } else { Ok(rows) }
}
