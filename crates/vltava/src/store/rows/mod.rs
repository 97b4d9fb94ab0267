//! Decoded rows over a logged store: the write-back cache.
//!
//! A row that changes stays decoded until the next flush, so a hot key is encoded, logged and forwarded once per
//! commit and not once per record. A store without a cache is the same thing, flushed after every write.

mod flush;
mod row;
mod undo;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::rc::Weak;

use bytes::Bytes;
use vltava_state::{Cache, Key, Place};

use self::flush::Unsettled;
use self::row::{Before, InBytes, Row};
use super::layout::Stored;
use super::{AnyStore, Change, Initial, Layout, Logged, Olds, Segments};
use crate::coder::Coder;
use crate::task::Trigger;
use crate::{Context, Error, Headers, Record, Result};

/// In place of a time: a table's row as the operators downstream know it, without the change that its cache holds.
pub(crate) const FORWARDED: i64 = i64::MIN;

/// An operator that forwards the store's changes.
struct Observer<K, V> {
    key: Coder<K>,
    initial: Option<Initial<V>>,
}

/// A change that has left the cache, and the record that made it.
type Queued<K, V> = (Trigger, Record<K, Change<V>>);

pub(crate) struct Rows<K, V> {
    this: Weak<RefCell<Self>>,
    logged: Logged,
    coder: Coder<V>,
    cache: Cache<Row<V>>,
    /// The length of the window at the end of each key.
    width: usize,
    unsettled: Unsettled,
    cached: bool,
    /// The memory that cached rows take outside the cache's tables.
    weights: usize,
    /// Its part of the thread's [total](crate::task::Outbox::cached_bytes).
    accounted: usize,
    observer: Option<Observer<K, V>>,
    wants_old: bool,
    changes: VecDeque<Queued<K, V>>,
    order: Vec<(u64, Place)>,
    scratch: Vec<u8>,
}

impl<K: 'static, V: 'static> Rows<K, V> {
    pub(super) fn new(this: &Weak<RefCell<Self>>, mut logged: Logged, coder: Coder<V>) -> Self {
        logged.owner = Some(this.clone());
        let width =
            if let Layout::Segmented(segments) = logged.definition.layout { segments.shape().suffix } else { 0 };
        Self {
            cached: logged.definition.cached && logged.scope.shared.settings.budget.cache > 0,
            this: this.clone(),
            logged,
            coder,
            cache: Cache::new(width),
            width,
            unsettled: None,
            weights: 0,
            accounted: 0,
            observer: None,
            wants_old: false,
            changes: VecDeque::new(),
            order: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// From now on, each flush queues its changes for [`Rows::forward_changes`].
    pub(super) fn observe(&mut self, key: Coder<K>, olds: &Olds<V>) {
        self.wants_old = olds.demand.is_raised();
        self.observer =
            Some(Observer { key, initial: olds.initial.clone().filter(|_| self.wants_old && !self.cached) });
        // A row that failed on leaving the cache would stay, and later be taken back downstream without having arrived.
        self.cached &= !(self.wants_old && self.logged.scope.undoes());
    }

    #[inline]
    pub(super) fn split<'a>(&self, key: &'a [u8]) -> Key<'a> {
        Key::split(key, self.width)
    }

    /// Forwards the changes that have left the cache, each on behalf of the record that made it.
    #[inline]
    pub(crate) fn forward_changes(this: &RefCell<Self>, context: &mut Context<K, Change<V>>) -> Result<()> {
        if this.borrow().changes.is_empty() {
            return Ok(());
        }
        // The store is not borrowed while a change travels, since operators downstream may read it.
        let next = || this.borrow_mut().changes.pop_front();
        let bytes = |change: &Record<K, Change<V>>| {
            let mut rows = this.borrow_mut();
            let key = rows.observer.as_mut().map(|observer| observer.key.encode_owned(&change.key)).transpose()?;
            Ok([key.flatten(), rows.encode(change.value.new.as_ref())?])
        };
        // Without a cache, a change is part of the work on the record that made it.
        let is_held = this.borrow().cached;
        std::iter::from_fn(next).try_for_each(|(trigger, change)| match is_held {
            true => context.release(trigger, change, bytes),
            false => context.forward_for(trigger, change),
        })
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

    pub(super) fn encode(&mut self, value: Option<&V>) -> Result<Option<Bytes>> {
        Ok(self.coder.encode_row(value)?.map(Bytes::copy_from_slice))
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
        let stored = match self.cache.find(self.split(key)).and_then(|at| self.cache.get(at)) {
            _ if self.logged.is_before(key, horizon)? => None,
            Some(row) if as_of == FORWARDED && self.observer.is_some() => match (row.before, row.old()) {
                (Before::Nothing, _) => None,
                (_, Some(old)) => Some(old.clone()),
                (_, None) => return self.read_bytes(key, read),
            },
            Some(row) => return Ok(read(row.value.as_ref().zip(Some(row.timestamp)))),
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

    /// Shows `visit` the suffix, the value and the timestamp of each of a key's unexpired windows with these times.
    #[inline]
    pub(super) fn visit(
        &mut self,
        segments: Segments,
        name: &[u8],
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(u128, V, i64),
    ) -> Result<()> {
        let Self { logged, coder, cache, width, scratch, .. } = self;
        let times = logged.horizon().max(*times.start())..=*times.end();
        let cached = cache.rows_from(Key { name, suffix: segments.least_suffix(*times.start()) });
        let cached = cached.filter_map(|at| Some((cache.key(at).suffix, cache.get(at)?)));
        let mut cached = cached.take_while(|&(suffix, _)| segments.time(suffix) <= *times.end()).peekable();
        // Each of the bytes' rows comes after the cached rows that are before it, unless one of those hides it.
        let mut show = |stored: Option<(u128, (&[u8], i64))>| {
            let mut is_hidden = false;
            while let Some((suffix, row)) = cached.next_if(|&(own, _)| stored.is_none_or(|(other, _)| own <= other)) {
                is_hidden = stored.is_some_and(|(other, _)| suffix == other);
                if let Some(value) = &row.value {
                    visit(suffix, coder.copy(value, scratch)?, row.timestamp);
                }
            }
            if let Some((suffix, (bytes, timestamp))) = stored.filter(|_| !is_hidden) {
                visit(suffix, coder.decode_copy(bytes)?, timestamp);
            }
            Ok(())
        };
        logged.visit(name, times.clone(), |suffix, row| show(Some((Key::split(suffix, *width).suffix, row))))?;
        show(None)
    }

    #[inline]
    fn read_bytes<T>(&self, key: &[u8], read: impl FnOnce(Option<(&V, i64)>) -> T) -> Result<T> {
        self.logged.read(key, |row| match row {
            Some((bytes, timestamp)) => Ok(read(Some((&self.coder.decode_copy(bytes)?, timestamp)))),
            None => Ok(read(None)),
        })
    }

    /// Sets or deletes a row without reading it.
    pub(crate) fn put(&mut self, key: Key<'_>, value: Option<V>, timestamp: i64, headers: &Headers) -> Result<()> {
        let value = value.filter(|value| !self.coder.is_absent(value));
        // With nothing to hold back, report or refuse, the write goes straight through.
        if !self.cached && self.observer.is_none() && !matches!(self.logged.definition.layout, Layout::Versioned { .. })
        {
            self.logged.observe(key);
            let (key, bytes) = (key.bytes(self.width, &mut self.scratch), self.coder.encode_row(value.as_ref())?);
            self.logged.put(key, bytes, timestamp)?;
            return self.logged.log(key, bytes, timestamp, headers);
        }
        self.note_if_attempting(key)?;
        let at = match self.cache.find(key) {
            Some(at) if value.is_none() && self.width > 0 && self.take_back(at)? => return Ok(()),
            Some(at) => at,
            None => self.admit(key, Row::new()),
        };
        self.change(at, headers, |row| (row.value, row.timestamp, row.changes) = (value, timestamp, 0))
    }

    /// Changes a row in place. Its timestamp becomes the later of its own and `timestamp`.
    #[inline]
    pub(crate) fn update<T>(
        &mut self,
        key: Key<'_>,
        timestamp: i64,
        headers: &Headers,
        update: impl FnOnce(&mut Option<V>) -> T,
    ) -> Result<T> {
        self.note_if_attempting(key)?;
        let at = self.cache.find(key).map_or_else(|| self.load(key), Ok)?;
        self.change(at, headers, |row| {
            row.timestamp = if row.value.is_some() { row.timestamp.max(timestamp) } else { timestamp };
            update(&mut row.value)
        })
    }

    /// Forgets a row that only the cache has ever had, and says whether it was one. Each record of a session leaves one.
    fn take_back(&mut self, at: Place) -> Result<bool> {
        let (key, row) = self.cache.entry(at, &mut self.scratch).ok_or_else(lost)?;
        row.learn(key, &self.logged, self.wants_old)?;
        let is_unseen = row.before == Before::Nothing && row.in_bytes == InBytes::Untouched;
        if is_unseen {
            self.weights -= row.weight as usize + self.queued_bytes();
            self.cache.remove(at);
        }
        Ok(is_unseen)
    }

    #[inline(never)]
    fn load(&mut self, key: Key<'_>) -> Result<Place> {
        let mut row = Row::new();
        self.weights += self.logged.fetch(key.bytes(self.width, &mut self.scratch), |stored| {
            if let Some((bytes, timestamp)) = stored {
                (row.value, row.timestamp) = (Some(self.coder.decode_copy(bytes)?), timestamp);
            }
            Ok(row.remember(stored, self.wants_old))
        })?;
        Ok(self.admit(key, row))
    }

    /// For a row that is about to change.
    #[inline]
    fn admit(&mut self, key: Key<'_>, row: Row<V>) -> Place {
        self.logged.observe(key);
        let at = self.cache.insert(key, row);
        self.note_unsettled(at);
        self.weights += self.queued_bytes();
        at
    }

    #[inline]
    fn change<T>(&mut self, at: Place, headers: &Headers, change: impl FnOnce(&mut Row<V>) -> T) -> Result<T> {
        let row = self.cache.change(at).ok_or_else(lost)?;
        let outcome = change(row);
        row.value.take_if(|value| self.coder.is_absent(value));
        (row.trigger, row.changes) = (self.logged.scope.trigger.get(), row.changes.wrapping_add(1));
        row.set_headers(headers);
        // Weighing may mean encoding, so it is done at ever longer intervals: a row that grows steadily is never more
        // than twice as heavy as it is thought to be.
        if row.changes.is_power_of_two() || row.in_bytes == InBytes::Current || !self.cached {
            self.review(at)?;
        }
        Ok(outcome)
    }

    /// What only some changes need.
    fn review(&mut self, at: Place) -> Result<()> {
        let row = self.cache.get_mut(at).ok_or_else(lost)?;
        let was_current = row.in_bytes == InBytes::Current;
        row.in_bytes = if was_current { InBytes::Outdated } else { row.in_bytes };
        if !self.cached {
            return self.flush();
        }
        if row.changes.is_power_of_two() {
            let weight = row.value.as_ref().map_or(Ok(0), |value| self.coder.weigh(value))?;
            let before = std::mem::replace(&mut row.weight, weight.try_into().unwrap_or(u32::MAX));
            self.weights = self.weights + row.weight as usize - before as usize;
            self.account();
        }
        if was_current {
            self.note_unsettled(at);
        }
        Ok(())
    }

    /// A list that has outgrown the cache is given up, and the next scan goes through every row.
    #[inline]
    fn note_unsettled(&mut self, at: Place) {
        if let Some(unsettled) = &mut self.unsettled {
            unsettled.push((at, self.cache.key(at).suffix));
            self.unsettled.take_if(|unsettled| size_of_val(&unsettled[..]) > self.cache.size());
        }
    }

    /// What a row will take between its flush and its forwarding.
    fn queued_bytes(&self) -> usize {
        if self.observer.is_some() { size_of::<Queued<K, V>>() } else { 0 }
    }

    fn account(&mut self) {
        let (total, own) = (&self.logged.scope.outbox.cached_bytes, self.cache.size() + self.weights);
        total.set(total.get() + own - std::mem::replace(&mut self.accounted, own));
    }
}

#[cold]
fn lost() -> Error {
    Error::internal("a cache has lost a row")
}

impl<K, V> Drop for Rows<K, V> {
    fn drop(&mut self) {
        let total = &self.logged.scope.outbox.cached_bytes;
        total.set(total.get() - self.accounted);
    }
}
