//! Finds a key's live entry in a shard's log.
//!
//! Keys are hashed. Where they have a suffix, the hash leads to their *group*, the keys that differ only in it, which is
//! a sorted list. An order over all keys costs far more to keep, so there is none until a scan needs it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use byteview::ByteView;

use super::log::{At, DEAD, Log};
use crate::slots::{Hasher, Slots, same};
use crate::{Bounds, Shape};

/// A key's share of a B-tree whose nodes may be half full, and a typical allocation if it is long.
const ORDERED_KEY_BYTES: usize = 3 * size_of::<ByteView>();

pub(super) struct Index {
    shape: Shape,
    hasher: Hasher,
    /// Entries, or with a suffix, groups.
    slots: Slots,
    groups: Vec<Group>,
    group_bytes: usize,
    count: usize,
    order: OnceLock<BTreeSet<ByteView>>,
}

struct Group {
    /// An entry, live or not, whose key begins with the group's name.
    named_by: At,
    rows: Vec<Row>,
}

/// The front of the suffix is kept here, so that a search seldom has to read the log.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Row {
    time: u64,
    at: At,
}

impl Index {
    pub(super) fn new(shape: Shape) -> Self {
        let (hasher, slots, groups, order) = Default::default();
        Self { shape, hasher, slots, groups, group_bytes: 0, count: 0, order }
    }

    /// Starts afresh, for a log whose entries have moved.
    pub(super) fn rebuild(&mut self, log: &Log) {
        let live = || log.iter(0).filter(|entry| !entry.is(DEAD));
        *self = Self::new(self.shape);
        if self.shape.suffix == 0 {
            self.slots = Slots::with_room(live().count());
        }
        live().for_each(|entry| self.insert(log, entry.key, entry.at));
    }

    /// How many slots are in use: keys, or groups.
    pub(super) fn count(&self) -> usize {
        if self.shape.suffix == 0 { self.count } else { self.groups.len() }
    }

    pub(super) fn size(&self) -> usize {
        let order = self.order.get().map_or(0, |_| self.count * ORDERED_KEY_BYTES);
        self.slots.size() + size_of_val(&self.groups[..]) + self.group_bytes + order
    }

    #[inline]
    pub(super) fn find(&self, log: &Log, key: &[u8]) -> Option<At> {
        let (_, number) = self.slot(log, self.shape.group_of(key))?;
        if self.shape.suffix == 0 {
            return Some(number);
        }
        let rows = &self.groups[number as usize].rows;
        Some(rows[search(rows, log, key, self.shape.time_of(key)).ok()?].at)
    }

    /// For a key that is not here, and whose entry is in the log.
    #[inline]
    pub(super) fn insert(&mut self, log: &Log, key: &[u8], at: At) {
        self.count += 1;
        if let Some(order) = self.order.get_mut() {
            order.insert(key.into());
        }
        let name = self.shape.group_of(key);
        if self.shape.suffix == 0 {
            return self.slots.insert(self.hash(name), at);
        }
        let number = self.slot(log, name).map_or(self.groups.len(), |(_, number)| number as usize);
        if number == self.groups.len() {
            self.slots.insert(self.hash(name), number as u32);
            self.groups.push(Group { named_by: at, rows: Vec::new() });
        }
        let (group, time) = (&mut self.groups[number], self.shape.time_of(key));
        let (Ok(place) | Err(place), room) = (search(&group.rows, log, key, time), group.rows.capacity());
        group.rows.insert(place, Row { time, at });
        group.named_by = at;
        self.group_bytes += (group.rows.capacity() - room) * size_of::<Row>();
    }

    /// Points a key that is here at another entry, or at none.
    #[inline]
    pub(super) fn replace(&mut self, log: &Log, key: &[u8], at: Option<At>) {
        let Some((slot, number)) = self.slot(log, self.shape.group_of(key)) else { return };
        match (self.groups.get_mut(number as usize), at) {
            (None, Some(at)) => self.slots.replace(slot, at),
            (None, None) => self.slots.remove(slot),
            (Some(Group { rows, .. }), at) => match (search(rows, log, key, self.shape.time_of(key)), at) {
                (Ok(place), Some(at)) => rows[place].at = at,
                (Ok(place), None) => drop(rows.remove(place)),
                (Err(_), _) => {}
            },
        }
        if at.is_none() {
            self.count -= 1;
            self.order.get_mut().map(|order| order.remove(key));
        }
    }

    /// The entries of one group whose suffixes begin with these times, in order.
    #[inline]
    pub(super) fn group(&self, log: &Log, name: &[u8], times: RangeInclusive<u64>) -> impl Iterator<Item = At> {
        let group = self.slot(log, name).and_then(|(_, number)| self.groups.get(number as usize));
        let rows = group.map_or(&[][..], |group| &group.rows);
        let first = rows.partition_point(|&Row { time, .. }| time < *times.start());
        rows[first..].iter().take_while(move |&&Row { time, .. }| time <= *times.end()).map(|row| row.at)
    }

    /// The entries within `bounds`, in order. The caller rules out inverted bounds, on which a B-tree panics.
    pub(super) fn range<'a>(
        &'a self,
        log: &'a Log,
        bounds: Bounds<'_>,
    ) -> impl DoubleEndedIterator<Item = At> + use<'a> {
        let order = self.order.get_or_init(|| log.iter(0).filter(|it| !it.is(DEAD)).map(|it| it.key.into()).collect());
        order.range::<[u8], _>(bounds).filter_map(|key| self.find(log, key))
    }

    #[inline]
    fn slot(&self, log: &Log, name: &[u8]) -> Option<(usize, u32)> {
        self.slots.find(self.hash(name), |number| {
            let at = self.groups.get(number as usize).map_or(number, |group| group.named_by);
            same(self.shape.group_of(log.get(at).key), name)
        })
    }

    #[inline]
    pub(super) fn hash(&self, name: &[u8]) -> u32 {
        self.hasher.hash(name)
    }

    /// Takes a search for a name one step further than the last call did, and gives something that it read there.
    #[inline]
    pub(super) fn touch(&self, log: &Log, hash: u32, step: usize) -> usize {
        if step == 0 {
            return self.slots.touch(hash);
        }
        let Some(number) = self.slots.guess(hash) else { return 0 };
        match (self.groups.get(number as usize), step) {
            (None, 1) => log.touch_start(number),
            (None, _) => log.touch_rest(number),
            (Some(group), 1) => group.named_by as usize ^ group.rows.len(),
            (Some(group), 3) => log.touch_rest(group.named_by),
            (Some(group), _) => {
                let ends = group.rows.first().zip(group.rows.last()).map_or(0, |(first, last)| first.at ^ last.at);
                log.touch_start(group.named_by) ^ ends as usize
            }
        }
    }
}

/// A key's place among its group's rows. Rows mostly come in order, so the end is tried first.
#[inline]
fn search(rows: &[Row], log: &Log, key: &[u8], time: u64) -> Result<usize, usize> {
    match rows.last() {
        Some(last) if { last.time } >= time => {
            rows.binary_search_by(|&Row { time: own, at }| own.cmp(&time).then_with(|| log.get(at).key.cmp(key)))
        }
        _ => Err(rows.len()),
    }
}
