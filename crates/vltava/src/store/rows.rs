//! Decoded rows over a logged store: the write-back cache.
//!
//! A row that changes stays decoded until the next flush, so a hot key is encoded, logged and forwarded once per
//! commit and not once per record. A store without a cache is the same thing, flushed after every write.

use std::collections::VecDeque;

use bytes::Bytes;
use vltava_state::Cache;

use super::{AnyStore, Logged};
use crate::coder::Coder;
use crate::task::Trigger;
use crate::{Headers, Record, Result};

/// What happened to a table's row.
#[derive(Clone, Debug)]
pub(crate) struct Change<V> {
    /// The row now, or `None` if it was deleted.
    pub(crate) new: Option<V>,
}

/// Recovers the user's key from a row's.
type DecodeKey<K> = Box<dyn Fn(&[u8]) -> Result<K>>;

struct Row<V> {
    value: Option<V>,
    timestamp: i64,
    /// The record that changed it last, and that record's headers.
    trigger: Trigger,
    headers: Headers,
    /// Whether the store had the row before, if that has been looked up.
    existed: Option<bool>,
    weight: usize,
    changes: u32,
}

pub(crate) struct Rows<K, V> {
    logged: Logged,
    coder: Coder<V>,
    cache: Cache<Row<V>>,
    cached: bool,
    cached_bytes: usize,
    /// Set if an operator forwards the store's changes.
    decode_key: Option<DecodeKey<K>>,
    changes: VecDeque<(Trigger, Record<K, Change<V>>)>,
}

impl<K: 'static, V: 'static> Rows<K, V> {
    pub(super) fn new(logged: Logged, coder: Coder<V>, cached: bool) -> Self {
        Self {
            logged,
            coder,
            cache: Cache::default(),
            cached,
            cached_bytes: 0,
            decode_key: None,
            changes: VecDeque::new(),
        }
    }

    /// From now on, each flush queues its changes for [`Rows::next_change`].
    pub(super) fn observe(&mut self, decode_key: impl Fn(&[u8]) -> Result<K> + 'static) {
        self.decode_key = Some(Box::new(decode_key));
    }

    /// The oldest change that has been flushed. The task goes back to working on behalf of the record that made it.
    #[inline]
    pub(crate) fn next_change(&mut self) -> Option<Record<K, Change<V>>> {
        let (trigger, change) = self.changes.pop_front()?;
        self.logged.scope.trigger.set(trigger);
        Some(change)
    }

    /// The timestamp of the record being processed.
    pub(super) fn current_timestamp(&self) -> i64 {
        self.logged.scope.trigger.get().timestamp
    }

    /// A row's value.
    pub(super) fn get(&self, key: &[u8]) -> Result<Option<V>>
    where
        V: Clone,
    {
        match self.cache.find(key) {
            Some(index) => Ok(self.cache[index].value.clone()),
            None => Ok(self.load(key)?.map(|(value, _)| value)),
        }
    }

    /// Sets or deletes a row without reading it.
    pub(super) fn put(&mut self, key: &[u8], value: Option<V>, timestamp: i64, headers: Headers) -> Result<()> {
        let index = self.cache.find(key).unwrap_or_else(|| self.admit(key, None, None));
        let row = self.cache.change(index);
        (row.value, row.timestamp, row.changes) = (value, timestamp, 0);
        self.changed(index, headers)
    }

    /// Changes a row in place. Its timestamp becomes the later of its own and `timestamp`.
    #[inline]
    pub(super) fn update<T>(
        &mut self,
        key: &[u8],
        timestamp: i64,
        headers: Headers,
        update: impl FnOnce(&mut Option<V>) -> T,
    ) -> Result<T> {
        let index = match self.cache.find(key) {
            Some(index) => index,
            None => {
                let stored = self.load(key)?;
                let existed = Some(stored.is_some());
                self.admit(key, stored, existed)
            }
        };
        let row = self.cache.change(index);
        row.timestamp = if row.value.is_some() { row.timestamp.max(timestamp) } else { timestamp };
        let outcome = update(&mut row.value);
        self.changed(index, headers)?;
        Ok(outcome)
    }

    fn load(&self, key: &[u8]) -> Result<Option<(V, i64)>> {
        let decode = |(bytes, timestamp): (Bytes, i64)| Ok((self.coder.decode_stored(&bytes, &bytes)?, timestamp));
        self.logged.get(key)?.map(decode).transpose()
    }

    fn admit(&mut self, key: &[u8], stored: Option<(V, i64)>, existed: Option<bool>) -> usize {
        let (value, timestamp) = stored.map_or((None, 0), |(value, timestamp)| (Some(value), timestamp));
        let (trigger, headers) = (Trigger::none(timestamp), Headers::new());
        self.charge(Cache::<Row<V>>::ENTRY_BYTES + key.len(), 0);
        self.cache.insert(key, Row { value, timestamp, trigger, headers, existed, weight: 0, changes: 0 })
    }

    #[inline]
    fn changed(&mut self, index: usize, headers: Headers) -> Result<()> {
        let row = &mut self.cache[index];
        row.value.take_if(|value| self.coder.is_absent(value));
        (row.trigger, row.headers) = (self.logged.scope.trigger.get(), headers);
        row.changes = row.changes.wrapping_add(1);
        match self.cached {
            // Weighing may mean encoding, so it is done at ever longer intervals: a row that grows steadily is never
            // more than twice as heavy as it is thought to be.
            true if row.changes.is_power_of_two() => self.weigh(index),
            true => Ok(()),
            false => self.flush(),
        }
    }

    fn weigh(&mut self, index: usize) -> Result<()> {
        let row = &mut self.cache[index];
        let weight = match row.value.as_ref().map(|value| (value, self.coder.weight(value))) {
            None => 0,
            Some((_, Some(weight))) => weight,
            Some((value, None)) => self.coder.encode(value, &mut Headers::new())?.map_or(0, <[u8]>::len),
        };
        let before = std::mem::replace(&mut row.weight, weight);
        self.charge(weight, before);
        Ok(())
    }

    fn charge(&mut self, more: usize, less: usize) {
        self.cached_bytes = self.cached_bytes + more - less;
        let total = &self.logged.scope.outbox.cached_bytes;
        total.set(total.get() + more - less);
    }
}

impl<K: 'static, V: 'static> AnyStore for Rows<K, V> {
    fn flush(&mut self) -> Result<()> {
        if self.cache.is_empty() {
            return Ok(());
        }
        self.charge(0, self.cached_bytes);
        let Self { logged, coder, cache, cached, decode_key, changes, .. } = self;
        cache.drain(|key, Row { value, timestamp, trigger, headers, existed, .. }| {
            logged.scope.trigger.set(trigger);
            // A row that came and went within the cache was never seen, so its deletion need not be.
            if *cached && value.is_none() && !existed.map_or_else(|| logged.get(key).map(|row| row.is_some()), Ok)? {
                return Ok(());
            }
            let bytes = value.as_ref().map(|value| coder.encode_internal(value, &mut Headers::new())).transpose()?;
            logged.write(key, bytes.flatten(), timestamp)?;
            if let Some(decode_key) = decode_key {
                changes.push_back((
                    trigger,
                    Record { key: decode_key(key)?, value: Change { new: value }, timestamp, headers },
                ));
            }
            Ok(())
        })
    }

    fn logged(&mut self) -> &mut Logged {
        &mut self.logged
    }
}

impl<K, V> Drop for Rows<K, V> {
    fn drop(&mut self) {
        let total = &self.logged.scope.outbox.cached_bytes;
        total.set(total.get() - self.cached_bytes);
    }
}
