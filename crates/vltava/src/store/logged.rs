//! A byte store and its changelog, written together, and the store's own sense of time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Bound::Unbounded;
use std::ops::RangeInclusive;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use hashlink::LinkedHashSet;
use vltava_client::TopicSlot;
use vltava_state::{AHEAD, Key, Store};
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::layout::{Scratch, Span, Stored, split_row};
use super::segments::Segments;
use super::ttl::Ttl;
use super::{AnyStore, Layout, Put, StoreDef, versions};
use crate::task::{Mark, Scope};
use crate::{Headers, Result};

pub(crate) struct Logged {
    pub(crate) bytes: Store,
    pub(crate) definition: Arc<StoreDef>,
    pub(crate) changelog: TopicPartition,
    pub(super) scope: Rc<Scope>,
    /// The way back to it, for undoing a write.
    pub(super) owner: Option<Weak<RefCell<dyn AnyStore>>>,
    /// `None` if the store is unlogged.
    slot: Option<TopicSlot>,
    scratch: RefCell<Scratch>,
    /// The latest window or version written, from which retention counts back.
    time: Mark,
    /// The earliest time that an operator has yet to emit.
    held_from: Mark,
    /// The horizon at the last commit. All rows from then on are still there.
    pub(super) kept_from: i64,
    segments: BTreeSet<i64>,
    /// For a store with a capacity: its keys, from the least recently used.
    recency: RefCell<LinkedHashSet<Vec<u8>>>,
}

impl Logged {
    pub(super) fn new(
        definition: Arc<StoreDef>,
        bytes: Store,
        slot: Option<TopicSlot>,
        scope: Rc<Scope>,
    ) -> Result<Self> {
        let time = match definition.layout {
            Layout::Plain => Mark::default(),
            _ => scope.mark(&definition.time_mark()),
        };
        let segments =
            if let Layout::Segmented(_) = definition.layout { Segments::present(&bytes)? } else { BTreeSet::new() };
        let keys = definition.capacity.iter().flat_map(|_| bytes.range((Unbounded, Unbounded)));
        let recency = RefCell::new(keys.map(|entry| Ok(entry?.0.into())).collect::<Result<_>>()?);
        let changelog = definition.changelog().resolve(&scope.shared.settings.application_id);
        let changelog = TopicPartition::new(changelog, scope.partition);
        let mut logged = Self {
            bytes,
            definition,
            changelog,
            held_from: scope.local_mark(0),
            scope,
            owner: None,
            slot,
            scratch: RefCell::default(),
            time,
            kept_from: 0,
            segments,
            recency,
        };
        logged.kept_from = logged.horizon();
        Ok(logged)
    }

    /// Shows a row's bytes and timestamp to `read`, even if it has expired. Of a versioned store, the latest version.
    #[inline]
    pub(super) fn read<T>(&self, key: &[u8], read: impl FnOnce(Option<(&[u8], i64)>) -> Result<T>) -> Result<T> {
        let found = match self.definition.layout {
            Layout::Plain => self.bytes.read(key)?,
            Layout::Segmented(segments) => {
                let place = &mut self.scratch.borrow_mut().key;
                segments.locate(key, place)?;
                self.bytes.read(place)?
            }
            Layout::Versioned { .. } => {
                return read(self.get_as_of(key, i64::MAX)?.as_ref().map(|row| (&row.value[..], row.timestamp)));
            }
        };
        if self.definition.capacity.is_some() {
            self.recency.borrow_mut().to_back(key);
        }
        read(found.as_deref().map(split_row).transpose()?)
    }

    /// As [`Logged::read`], but a row that has to come from the engine then stays in memory.
    #[inline]
    pub(super) fn fetch<T>(&mut self, key: &[u8], read: impl FnOnce(Option<(&[u8], i64)>) -> Result<T>) -> Result<T> {
        let place = match self.definition.layout {
            Layout::Plain if self.definition.capacity.is_none() => key,
            Layout::Segmented(segments) => {
                let place = &mut self.scratch.get_mut().key;
                segments.locate(key, place)?;
                place
            }
            _ => return self.read(key, read),
        };
        read(self.bytes.fetch(place)?.map(split_row).transpose()?)
    }

    /// Shows `visit` the suffix, the bytes and the timestamp of each of a key's rows with these times.
    #[inline]
    pub(super) fn visit(
        &mut self,
        key: &[u8],
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(&[u8], (&[u8], i64)) -> Result<()>,
    ) -> Result<()> {
        let (first, last) = times.into_inner();
        let (Layout::Segmented(layout), true) = (self.definition.layout, first <= last) else { return Ok(()) };
        let group = &mut self.scratch.get_mut().key;
        self.segments.range(layout.segment(first)..=layout.segment(last)).try_for_each(|&segment| {
            Segments::group(segment, key, group);
            self.bytes.visit(group, first as u64..=last as u64, |suffix, row| visit(suffix, split_row(row)?))
        })
    }

    /// The version that held at `time`. Before the history, only the latest version can be vouched for.
    pub(super) fn get_as_of(&self, key: &[u8], time: i64) -> Result<Option<Stored>> {
        let version = versions::at(&self.bytes, key, if time < self.horizon() { i64::MAX } else { time })?;
        Ok(version.filter(|&(from, _)| from <= time).and_then(|(_, row)| row))
    }

    /// What would become of a write at `time`. In a store that is not versioned, the last write is always the latest.
    #[inline]
    pub(super) fn judge(&self, key: &[u8], time: i64) -> Result<Put> {
        match self.definition.layout {
            Layout::Versioned { .. } if time < self.horizon() => Ok(Put::Refused),
            Layout::Versioned { .. } => Ok(self.next_version(key, time)?.map_or(Put::Latest, Put::Until)),
            _ => Ok(Put::Latest),
        }
    }

    pub(super) fn next_version(&self, key: &[u8], time: i64) -> Result<Option<i64>> {
        versions::after(&self.bytes, key, time)
    }

    /// Notes that a row is about to be written, which may make older ones expire.
    #[inline]
    pub(super) fn observe(&mut self, key: Key<'_>) {
        if let Layout::Segmented(segments) = self.definition.layout {
            let time = segments.time(key.suffix);
            self.time.raise(time);
            if self.segments.last() != Some(&segments.segment(time)) {
                self.segments.insert(segments.segment(time));
            }
        }
    }

    /// A suffix like those of the rows that are being written.
    pub(super) fn latest_suffix(&self) -> u128 {
        if let Layout::Segmented(segments) = self.definition.layout {
            segments.least_suffix(self.time.get())
        } else {
            0
        }
    }

    /// Says that up to [`AHEAD`] rows are about to be read or written.
    pub(super) fn foresee<'a>(&self, keys: impl Iterator<Item = Key<'a>>) {
        let (mut names, mut ends, mut count) = ([&[][..]; AHEAD], [0; AHEAD + 1], 0);
        let groups = &mut self.scratch.borrow_mut().key;
        match self.definition.layout {
            _ if !self.bytes.is_large() => {}
            Layout::Plain => keys.take(AHEAD).for_each(|key| (names[count], count) = (key.name, count + 1)),
            Layout::Segmented(segments) => {
                groups.clear();
                for key in keys.take(AHEAD) {
                    Segments::push_group(segments.segment(segments.time(key.suffix)), key.name, groups);
                    count += 1;
                    ends[count] = groups.len();
                }
                (0..count).for_each(|index| names[index] = &groups[ends[index]..ends[index + 1]]);
            }
            Layout::Versioned { .. } => {}
        }
        self.bytes.foresee(&names[..count]);
    }

    /// Writes to the bytes alone.
    #[inline]
    pub(super) fn put(&mut self, key: &[u8], value: Option<&[u8]>, timestamp: i64) -> Result<()> {
        if let Layout::Versioned { .. } = self.definition.layout {
            self.time.raise(timestamp);
        }
        let record = RawRecord { timestamp, key: Some(key), value, headers: &[] };
        if self.scope.journal.is_open() {
            self.note_bytes(&record)?;
        }
        self.definition.layout.apply(&mut self.bytes, &record, self.scratch.get_mut())
    }

    /// Notes how to take back a write that is about to be made.
    #[inline(never)]
    fn note_bytes(&mut self, record: &RawRecord<'_>) -> Result<()> {
        for place in self.definition.layout.places(record)? {
            let (owner, before) = (self.owner.clone(), self.bytes.get(&place)?);
            let is_storable = place.len() <= Store::MAX_KEY_BYTES;
            self.scope.journal.note(move || match owner.and_then(|owner| owner.upgrade()).filter(|_| is_storable) {
                Some(owner) => owner.borrow_mut().logged().put_back(place, before.as_deref()),
                None => Ok(()),
            });
        }
        Ok(())
    }

    fn put_back(&mut self, place: Vec<u8>, before: Option<&[u8]>) -> Result<()> {
        self.bytes.put(&place, before)?;
        match before {
            _ if self.definition.capacity.is_none() => {}
            Some(_) => _ = self.recency.get_mut().insert(place),
            None => _ = self.recency.get_mut().remove(&place),
        }
        Ok(())
    }

    /// Writes to the changelog alone.
    #[inline]
    pub(super) fn log(
        &mut self,
        key: &[u8],
        value: Option<&[u8]>,
        row_timestamp: i64,
        headers: &Headers,
    ) -> Result<()> {
        self.append(key, value, row_timestamp, headers)?;
        self.definition.capacity.map_or(Ok(()), |capacity| self.keep_within(capacity, key, value.is_some()))
    }

    fn append(&self, key: &[u8], value: Option<&[u8]>, row_timestamp: i64, headers: &Headers) -> Result<()> {
        if let Some(slot) = self.slot {
            // Java logs a row's timestamp only where its store keeps one, and otherwise that of the input.
            let timestamp = match (self.definition.layout, value) {
                (Layout::Versioned { .. }, _) => row_timestamp,
                (Layout::Segmented(Segments { size_ms: None, .. }), _) | (_, None) => {
                    self.scope.trigger.get().timestamp
                }
                _ => row_timestamp,
            };
            let headers =
                if self.definition.logs_headers { headers } else { &self.definition.contents.stamp }.as_wire();
            let record = RawRecord { timestamp, key: Some(key), value, headers };
            self.scope.outbox.changelogs.borrow_mut().append_to(slot, self.changelog.partition as u32, &record)?;
        }
        Ok(())
    }

    /// The earliest time that has not expired.
    #[inline]
    pub(crate) fn horizon(&self) -> i64 {
        self.definition.layout.horizon(self.time.get(), self.held_from.get())
    }

    /// As [`Logged::horizon`], or with a time to live, the earliest timestamp that has not expired.
    pub(crate) fn visible_from(&self) -> i64 {
        Ttl::of(self).map_or_else(|| self.horizon(), |ttl| ttl.standing_horizon())
    }

    /// Whether a row's window is before `horizon`.
    #[inline]
    pub(super) fn is_before(&self, key: &[u8], horizon: i64) -> Result<bool> {
        let Layout::Segmented(segments) = self.definition.layout else { return Ok(false) };
        Ok(segments.split(key)?.1 < horizon)
    }

    /// Lets the rows before `time` expire, now that they have been emitted.
    pub(crate) fn release_before(&mut self, time: i64) {
        self.held_from.set(time);
    }

    /// One span for each segment that may hold unexpired rows with these times.
    pub(super) fn spans(
        &self,
        times: RangeInclusive<i64>,
        span: impl Fn(i64, &RangeInclusive<i64>) -> Span,
    ) -> Vec<Span> {
        let times = self.horizon().max(*times.start())..=*times.end();
        match self.definition.layout {
            Layout::Segmented(layout) if !times.is_empty() => {
                let segments = self.segments.range(layout.segment(*times.start())..=layout.segment(*times.end()));
                segments.map(|&segment| span(segment, &times)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Removes what has expired. Only after a commit, since a rewind would turn the store's time back.
    pub(crate) fn expire(&mut self) -> Result<()> {
        let horizon = self.horizon();
        self.kept_from = horizon;
        if let Layout::Segmented(layout) = self.definition.layout {
            if self.segments.first().is_none_or(|&first| first >= layout.segment(horizon)) {
                return Ok(());
            }
            self.segments = self.segments.split_off(&layout.segment(horizon));
        }
        self.definition.layout.expire(&mut self.bytes, horizon)
    }

    fn keep_within(&mut self, capacity: usize, written: &[u8], exists: bool) -> Result<()> {
        let recency = self.recency.get_mut();
        recency.remove(written);
        recency.extend(exists.then(|| written.to_vec()));
        // There are many to delete if the store was filled under a larger capacity.
        while self.recency.get_mut().len() > capacity
            && let Some(oldest) = self.recency.get_mut().pop_front()
        {
            self.put(&oldest, None, 0)?;
            self.append(&oldest, None, 0, &Headers::new())?;
        }
        Ok(())
    }
}
