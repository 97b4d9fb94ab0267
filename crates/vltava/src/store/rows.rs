//! Decoded rows over a logged store: the write-back cache.
//!
//! A row that changes stays decoded until the next flush, so a hot key is encoded, logged and forwarded once per
//! commit and not once per record. A store without a cache is the same thing, flushed after every write.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

use vltava_state::Cache;

use super::layout::Stored;
use super::{AnyStore, Change, Initial, Layout, Logged, Olds, Put};
use crate::coder::Coder;
use crate::task::Trigger;
use crate::{Context, DropReason, Headers, Record, Result};

/// In place of a time: a table's row as the operators downstream know it, without the change that its cache holds.
pub(crate) const FORWARDED: i64 = i64::MIN;

/// An operator that forwards the store's changes.
struct Observer<K, V> {
    key: Coder<K>,
    wants_old: bool,
    initial: Option<Initial<V>>,
}

struct Row<V> {
    value: Option<V>,
    timestamp: i64,
    /// The record that changed it last, and that record's headers.
    trigger: Trigger,
    headers: Headers,
    before: Before,
    /// Whether the bytes have this value already.
    settled: bool,
    weight: usize,
    changes: u32,
}

/// What the store held before a row came into the cache.
enum Before {
    Unknown,
    Nothing,
    /// It is kept only if old values are wanted.
    Row(Option<Box<Stored>>),
}

pub(crate) struct Rows<K, V> {
    logged: Logged,
    coder: Coder<V>,
    cache: Cache<Row<V>>,
    unsettled: Vec<usize>,
    cached: bool,
    cached_bytes: usize,
    observer: Option<Observer<K, V>>,
    changes: VecDeque<(Trigger, Record<K, Change<V>>)>,
}

impl<K: 'static, V: 'static> Rows<K, V> {
    pub(super) fn new(logged: Logged, coder: Coder<V>) -> Self {
        let cached = logged.definition.cached && logged.scope.shared.settings.budget.cache > 0;
        let (cache, changes) = (Cache::default(), VecDeque::new());
        Self { logged, coder, cache, unsettled: Vec::new(), cached, cached_bytes: 0, observer: None, changes }
    }

    /// From now on, each flush queues its changes for [`Rows::forward_changes`].
    pub(super) fn observe(&mut self, key: Coder<K>, olds: &Olds<V>) {
        let wants_old = olds.demand.is_raised();
        let initial = olds.initial.clone().filter(|_| wants_old && !self.cached);
        self.observer = Some(Observer { key, wants_old, initial });
    }

    /// Forwards the changes that have left the cache, each on behalf of the record that made it.
    #[inline]
    pub(crate) fn forward_changes(this: &RefCell<Self>, context: &mut Context<K, Change<V>>) -> Result<()> {
        // The store is not borrowed while a change travels, since operators downstream may read it.
        let next = || this.borrow_mut().changes.pop_front();
        std::iter::from_fn(next).try_for_each(|(trigger, change)| context.forward_for(trigger, change))
    }

    /// In a store without a cache, gives the change that has just been made another old value.
    pub(crate) fn report_as_old(&mut self, old: Option<V>) {
        if let Some((_, change)) = self.changes.back_mut().filter(|_| !self.cached) {
            change.value.old = old;
        }
    }

    pub(crate) fn is_cached(&self) -> bool {
        self.cached
    }

    pub(super) fn bytes(&self) -> &Logged {
        &self.logged
    }

    /// The timestamp of the record being processed.
    pub(super) fn current_timestamp(&self) -> i64 {
        self.logged.scope.trigger.get().timestamp
    }

    pub(super) fn decode(&self, stored: &Stored) -> Result<V> {
        self.coder.decode_stored(&stored.value, &stored.value)
    }

    /// Shows a row and its timestamp to `read`. A versioned store shows it as it was at `as_of`, which may
    /// also be [`FORWARDED`].
    #[inline]
    pub(super) fn read<T>(&self, key: &[u8], as_of: i64, read: impl FnOnce(Option<(&V, i64)>) -> T) -> Result<T> {
        // What a cache holds back is forwarded late, and must still find the windows of its own time.
        let horizon = if as_of == FORWARDED && self.cached { self.logged.kept_from } else { self.logged.horizon() };
        let stored = match self.cache.find(key) {
            _ if self.logged.is_before(key, horizon)? => None,
            Some(index) if as_of == FORWARDED && self.observer.is_some() => match &self.cache[index].before {
                Before::Nothing => None,
                Before::Row(Some(stored)) => Some(Stored::clone(stored)),
                Before::Unknown | Before::Row(None) => return self.read_bytes(key, read),
            },
            Some(index) => return Ok(read(self.cache[index].value.as_ref().zip(Some(self.cache[index].timestamp)))),
            None if as_of != FORWARDED && matches!(self.logged.definition.layout, Layout::Versioned { .. }) => {
                self.logged.get_as_of(key, as_of)?
            }
            None => return self.read_bytes(key, read),
        };
        let value = stored.as_ref().map(|stored| self.decode(stored)).transpose()?;
        Ok(read(value.as_ref().zip(stored.map(|stored| stored.timestamp))))
    }

    /// Brings a row that is about to be read into memory, unless an outer read has the store.
    #[inline]
    pub(super) fn recall(this: &RefCell<Self>, key: &[u8]) -> Result<()> {
        match this.try_borrow_mut() {
            Ok(mut rows) if !rows.logged.bytes.is_in_memory() => rows.logged.fetch(key, |_| Ok(())),
            _ => Ok(()),
        }
    }

    /// Shows `visit` the suffix, the value and the timestamp of each of a key's windows with these times.
    #[inline]
    pub(super) fn visit(
        &mut self,
        key: &[u8],
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(&[u8], V, i64) -> Result<()>,
    ) -> Result<()> {
        self.settle()?;
        self.logged
            .visit(key, times, |suffix, (bytes, timestamp)| visit(suffix, self.coder.decode_copy(bytes)?, timestamp))
    }

    #[inline]
    fn read_bytes<T>(&self, key: &[u8], read: impl FnOnce(Option<(&V, i64)>) -> T) -> Result<T> {
        self.logged.read(key, |row| match row {
            Some((bytes, timestamp)) => Ok(read(Some((&self.coder.decode_copy(bytes)?, timestamp)))),
            None => Ok(read(None)),
        })
    }

    /// Sets or deletes a row without reading it.
    pub(crate) fn put(&mut self, key: &[u8], value: Option<V>, timestamp: i64, headers: Headers) -> Result<()> {
        // With nothing to hold back, report or refuse, the write goes straight through.
        if !self.cached && self.observer.is_none() && !matches!(self.logged.definition.layout, Layout::Versioned { .. })
        {
            let value = value.filter(|value| !self.coder.is_absent(value));
            let bytes = value
                .as_ref()
                .map(|value| self.coder.encode_internal(value, &mut Headers::new()))
                .transpose()?
                .flatten();
            self.logged.observe(key)?;
            self.logged.put(key, bytes, timestamp)?;
            return self.logged.log(key, bytes, timestamp, &headers);
        }
        let index = self.cache.find(key).map_or_else(|| self.admit(key, None, 0, Before::Unknown), Ok)?;
        let row = self.cache.change(index);
        (row.value, row.timestamp, row.changes) = (value, timestamp, 0);
        self.changed(index, headers)
    }

    /// Changes a row in place. Its timestamp becomes the later of its own and `timestamp`.
    #[inline]
    pub(crate) fn update<T>(
        &mut self,
        key: &[u8],
        timestamp: i64,
        headers: Headers,
        update: impl FnOnce(&mut Option<V>) -> T,
    ) -> Result<T> {
        let index = self.cache.find(key).map_or_else(|| self.load(key), Ok)?;
        let row = self.cache.change(index);
        row.timestamp = if row.value.is_some() { row.timestamp.max(timestamp) } else { timestamp };
        let outcome = update(&mut row.value);
        self.changed(index, headers)?;
        Ok(outcome)
    }

    fn load(&mut self, key: &[u8]) -> Result<usize> {
        let (value, timestamp, before) = self.logged.fetch(key, |row| {
            let value = row.map(|(bytes, _)| self.coder.decode_copy(bytes)).transpose()?;
            Ok((value, row.map_or(0, |(_, timestamp)| timestamp), Before::of(row, &self.observer)))
        })?;
        self.admit(key, value, timestamp, before)
    }

    fn admit(&mut self, key: &[u8], value: Option<V>, timestamp: i64, before: Before) -> Result<usize> {
        self.logged.observe(key)?;
        let kept = if let Before::Row(Some(stored)) = &before { stored.value.len() } else { 0 };
        self.charge(Cache::<Row<V>>::ENTRY_BYTES + key.len() + kept, 0);
        let (trigger, headers) = (Trigger::none(timestamp), Headers::new());
        Ok(self
            .cache
            .insert(key, Row { value, timestamp, trigger, headers, before, settled: true, weight: 0, changes: 0 }))
    }

    #[inline]
    fn changed(&mut self, index: usize, headers: Headers) -> Result<()> {
        let row = &mut self.cache[index];
        row.value.take_if(|value| self.coder.is_absent(value));
        (row.trigger, row.headers) = (self.logged.scope.trigger.get(), headers);
        row.changes = row.changes.wrapping_add(1);
        if std::mem::take(&mut row.settled) {
            self.unsettled.push(index);
        }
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

impl Before {
    fn of<K, V>(row: Option<(&[u8], i64)>, observer: &Option<Observer<K, V>>) -> Self {
        let wants_old = observer.as_ref().is_some_and(|observer| observer.wants_old);
        row.map_or(Self::Nothing, |row| Self::Row(wants_old.then(|| Box::new(Stored::copy(row)))))
    }

    /// Looks it up, which is possible only until the row is first written down.
    fn learn<K, V>(&mut self, key: &[u8], logged: &Logged, observer: &Option<Observer<K, V>>) -> Result<()> {
        if let Self::Unknown = self {
            *self = logged.read(key, |row| Ok(Self::of(row, observer)))?;
        }
        Ok(())
    }
}

impl<K: 'static, V: 'static> AnyStore for Rows<K, V> {
    fn flush(&mut self) -> Result<()> {
        if self.cache.is_empty() {
            return Ok(());
        }
        self.charge(0, self.cached_bytes);
        self.unsettled.clear();
        let Self { logged, coder, cache, cached, observer, changes, .. } = self;
        let resume = logged.scope.trigger.get();
        cache.drain(|key, Row { value, timestamp, trigger, headers, mut before, settled, .. }| -> Result<()> {
            logged.scope.trigger.set(trigger);
            let verdict = logged.judge(key, timestamp)?;
            if verdict == Put::Refused {
                return logged.scope.dropped(DropReason::Late);
            }
            if *cached && value.is_none() || observer.as_ref().is_some_and(|observer| observer.wants_old) {
                before.learn(key, logged, observer)?;
            }
            let bytes =
                value.as_ref().map(|value| coder.encode_internal(value, &mut Headers::new())).transpose()?.flatten();
            if !settled {
                logged.put(key, bytes, timestamp)?;
            }
            // A row that came and went within the cache was never seen, so its deletion need not be.
            if *cached && value.is_none() && matches!(before, Before::Nothing) {
                return Ok(());
            }
            logged.log(key, bytes, timestamp, &headers)?;
            if let Some(observer) = observer {
                let old = match before {
                    Before::Row(Some(old)) => Some(coder.decode_stored(&old.value, &old.value)?),
                    _ => observer.initial.as_ref().map(|initial| initial()),
                };
                let (key, value) =
                    (observer.key.decode_copy(key)?, Change { new: value, old, latest: verdict == Put::Latest });
                changes.push_back((trigger, Record { key, value, timestamp, headers }));
            }
            Ok(())
        })?;
        logged.scope.trigger.set(resume);
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let Self { logged, coder, cache, unsettled, observer, .. } = self;
        for index in unsettled.drain(..) {
            let (key, row) = cache.entry(index);
            row.before.learn(key, logged, observer)?;
            let bytes =
                row.value.as_ref().map(|value| coder.encode_internal(value, &mut Headers::new())).transpose()?;
            logged.put(key, bytes.flatten(), row.timestamp)?;
            row.settled = true;
        }
        Ok(())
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
