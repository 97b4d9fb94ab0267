//! The table behind a write-back cache.
//!
//! It holds only rows that have changed, and is emptied all at once. So it needs no eviction list, and its names and
//! rows can each share one buffer. The rows of one name, such as a key's windows, lie side by side in the order of
//! their suffixes, and take one look-up between them.

use std::cell::Cell;
use std::ops::Range;

use crate::ahead::{AHEAD, LARGE_BYTES, touch};
use crate::slots::{Hasher, Slots, same};

/// How many of a name's last rows are likely to be wanted next.
const LATEST_ROWS: usize = 8;

/// A row's key: a name, and up to 16 bytes after it.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// All but the suffix.
    pub name: &'a [u8],
    /// Its last bytes, as a big-endian number.
    pub suffix: u128,
}

impl<'a> Key<'a> {
    /// Takes a key's last `width` bytes as its suffix. The width is a multiple of four.
    #[inline]
    pub fn split(bytes: &'a [u8], width: usize) -> Self {
        let (name, suffix) = bytes.split_at(bytes.len().saturating_sub(width));
        let number = |word: &[u8; 4]| u128::from(u32::from_be_bytes(*word));
        Self { name, suffix: suffix.as_chunks().0.iter().fold(0, |all, word| all << 32 | number(word)) }
    }

    /// Undoes [`Key::split`], by way of `scratch` if need be.
    #[inline]
    pub fn bytes(self, width: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if width == 0 {
            return self.name;
        }
        scratch.clear();
        scratch.extend_from_slice(self.name);
        scratch.extend_from_slice(&(self.suffix << (8 * (16 - width))).to_be_bytes());
        &scratch[..self.name.len() + width]
    }
}

/// Where a row lies in a [`Cache`], until another row of its name is added or removed.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    group: u32,
    row: u32,
}

/// Changed rows by their encoded keys, and the order in which they last changed.
pub struct Cache<T> {
    /// The length of every key's suffix. If it is 0, each group has one row, of the same number as itself.
    width: usize,
    hasher: Hasher,
    slots: Slots,
    names: Vec<u8>,
    groups: Vec<Group>,
    rows: Vec<Option<Entry<T>>>,
    /// One for each row, unless they are all empty.
    suffixes: Vec<u128>,
    /// The last row that was found.
    last: Cell<Place>,
    /// How many rows a new group has room for: as many as groups had the last time.
    first_room: usize,
    clock: u64,
    shifts: usize,
}

struct Group {
    name: Range<u32>,
    rows: Range<u32>,
    /// How far `rows` can grow where they are.
    limit: u32,
}

struct Entry<T> {
    changed_at: u64,
    row: T,
}

impl<T> Cache<T> {
    /// It must be cleared before its [size](Cache::size) passes this.
    pub const MAX_BYTES: usize = 1 << 31;

    /// For keys with suffixes of `width` bytes.
    pub fn new(width: usize) -> Self {
        let (hasher, slots, names, groups, rows, suffixes) = Default::default();
        let last = Cell::new(Place { group: 0, row: 0 });
        Self { width, hasher, slots, names, groups, rows, suffixes, last, first_room: 1, clock: 0, shifts: 0 }
    }

    /// The place of `key`'s row.
    #[inline]
    pub fn find(&self, key: Key<'_>) -> Option<Place> {
        if self.is_empty() {
            return None;
        } else if self.width == 0 {
            return self
                .look_up(key.name)
                .map(|group| Place { group, row: group })
                .filter(|&at| self.get(at).is_some());
        }
        let (group, next) = (self.group(key.name)?, self.last.get().row + 1);
        let rows = &self.groups[group as usize].rows;
        let row = match rows.contains(&next) && self.suffixes[next as usize] == key.suffix {
            true => next,
            false => rows.start + self.suffixes[wide(rows)].binary_search(&key.suffix).ok()? as u32,
        };
        self.last.set(Place { group, row });
        Some(Place { group, row })
    }

    /// The places of one name's rows, in order, from the first whose suffix is `least` or more.
    #[inline]
    pub fn rows_from(&self, least: Key<'_>) -> impl Iterator<Item = Place> + use<T> {
        let found = self.group(least.name).map(|group| (group, self.groups[group as usize].rows.clone()));
        let (group, rows) = found.unwrap_or_default();
        let lower = self.suffixes.get(wide(&rows)).unwrap_or_default().partition_point(|&suffix| suffix < least.suffix);
        rows.skip(lower).map(move |row| Place { group, row })
    }

    /// The place of every row.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        (0..)
            .zip(&self.groups)
            .flat_map(|(group, Group { rows, .. })| rows.clone().map(move |row| Place { group, row }))
    }

    /// Lists every row, with the time of its last change, from the earliest.
    pub fn list(&self, order: &mut Vec<(u64, Place)>) {
        order.clear();
        order.extend(self.places().filter_map(|at| Some((self.rows[at.row as usize].as_ref()?.changed_at, at))));
        order.sort_unstable_by_key(|&(changed_at, _)| changed_at);
    }

    /// Adds a row for a key that has none.
    #[inline]
    pub fn insert(&mut self, key: Key<'_>, row: T) -> Place {
        let entry = Some(Entry { changed_at: self.clock, row });
        if self.width == 0 {
            // The name of a row that was removed is still here.
            if let Some(group) = (self.shifts > 0).then(|| self.look_up(key.name)).flatten() {
                self.rows[group as usize] = entry;
                return Place { group, row: group };
            }
            let group = self.add_group(key.name, 1);
            self.rows.push(entry);
            return Place { group, row: group };
        }
        let group = self.group(key.name).unwrap_or_else(|| self.add_group(key.name, 0));
        let rows = self.grow(group);
        let at = rows.start + self.suffixes[rows.start..rows.end - 1].partition_point(|&other| other < key.suffix);
        (self.rows[rows.end - 1], self.suffixes[rows.end - 1]) = (entry, key.suffix);
        if at + 1 < rows.end {
            self.rows[at..rows.end].rotate_right(1);
            self.suffixes[at..rows.end].rotate_right(1);
            self.shifts += rows.end - at;
        }
        self.last.set(Place { group, row: at as u32 });
        self.last.get()
    }

    /// Removes a row.
    pub fn remove(&mut self, Place { group, row }: Place) {
        if self.width == 0 {
            (self.rows[row as usize], self.shifts) = (None, 1);
            return;
        }
        let rows = &mut self.groups[group as usize].rows;
        let after = row as usize..rows.end as usize;
        rows.end -= 1;
        self.rows[after.start] = None;
        self.shifts += after.len() - 1;
        self.rows[after.clone()].rotate_left(1);
        self.suffixes[after].rotate_left(1);
    }

    /// A row's key.
    #[inline]
    pub fn key(&self, at: Place) -> Key<'_> {
        Key { name: self.name(at.group), suffix: self.suffixes.get(at.row as usize).copied().unwrap_or(0) }
    }

    /// The row at a place.
    #[inline]
    pub fn get(&self, at: Place) -> Option<&T> {
        self.rows.get(at.row as usize)?.as_ref().map(|entry| &entry.row)
    }

    /// The row at a place, without counting as a change.
    #[inline]
    pub fn get_mut(&mut self, at: Place) -> Option<&mut T> {
        self.rows.get_mut(at.row as usize)?.as_mut().map(|entry| &mut entry.row)
    }

    /// As [`Cache::get_mut`], with the key's bytes, by way of `scratch` if need be.
    #[inline]
    pub fn entry<'a>(&'a mut self, at: Place, scratch: &'a mut Vec<u8>) -> Option<(&'a [u8], &'a mut T)> {
        let name = &self.names[wide(&self.groups[at.group as usize].name)];
        let key = Key { name, suffix: self.suffixes.get(at.row as usize).copied().unwrap_or(0) };
        Some((key.bytes(self.width, scratch), &mut self.rows.get_mut(at.row as usize)?.as_mut()?.row))
    }

    /// The row at a place, which from now on counts as the one changed last.
    #[inline]
    pub fn change(&mut self, at: Place) -> Option<&mut T> {
        let entry = self.rows.get_mut(at.row as usize)?.as_mut()?;
        self.clock += 1;
        entry.changed_at = self.clock;
        Some(&mut entry.row)
    }

    /// When a row last changed, by which it has its turn in [`Cache::list`].
    pub fn changed_at(&mut self, at: Place) -> Option<&mut u64> {
        self.rows.get_mut(at.row as usize)?.as_mut().map(|entry| &mut entry.changed_at)
    }

    /// Empties it. Room for twice as much as it had is kept, so that one burst does not hold memory for ever.
    pub fn clear(&mut self) {
        fn empty<T>(buffer: &mut Vec<T>) {
            let room = (2 * buffer.len()).max(64);
            buffer.clear();
            buffer.shrink_to(room);
        }
        let used: usize = self.groups.iter().map(|group| group.rows.len()).sum();
        (self.first_room, self.shifts) = (used.div_ceil(self.groups.len().max(1)).clamp(1, 64), 0);
        self.slots.clear();
        empty(&mut self.names);
        empty(&mut self.groups);
        empty(&mut self.rows);
        empty(&mut self.suffixes);
    }

    /// Whether no row has changed since it was last cleared.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// The memory that it takes, beside what its rows point to. Rows that had to be shifted add to this, so that a name
    /// whose rows come in no order is flushed before that gets slow.
    #[inline]
    pub fn size(&self) -> usize {
        let tables = self.groups.len() * (size_of::<Group>() + Slots::BYTES_PER_KEY) + self.names.len();
        tables + size_of_val(&self.rows[..]) + size_of_val(&self.suffixes[..]) + self.shifts
    }

    /// Whether [`Cache::foresee`] has anything to gain.
    pub fn is_large(&self) -> bool {
        self.size() > LARGE_BYTES
    }

    /// Brings the latest rows of up to [`AHEAD`] names near. Gives a bit for each name that it seems to have.
    pub fn foresee(&self, names: &[&[u8]]) -> u32 {
        let (mut hashes, mut groups, mut count, mut known) = ([0; AHEAD], [0; AHEAD], 0, 0);
        hashes.iter_mut().zip(names).for_each(|(hash, name)| *hash = self.hasher.hash(name));
        let hashes = &hashes[..names.len().min(AHEAD)];
        touch(hashes.iter().map(|&hash| self.slots.touch(hash)));
        for (index, group) in hashes.iter().enumerate().filter_map(|(at, &hash)| Some((at, self.slots.guess(hash)?))) {
            (groups[count], count, known) = (group as usize, count + 1, known | 1 << index);
        }
        let groups = groups[..count].iter().map(|&group| &self.groups[group]);
        touch(groups.clone().map(|group| group.limit as usize));
        touch(groups.map(|Group { name, rows, .. }| {
            let latest = wide(rows).rev().take(LATEST_ROWS).fold(0, |sum: usize, row| sum ^ self.touch_row(row));
            latest ^ self.names.get(name.start as usize).map_or(0, |&byte| byte.into())
        }));
        known
    }

    /// Brings rows and their keys near.
    pub fn foresee_places(&self, places: impl Iterator<Item = Place> + Clone) {
        touch(places.clone().map(|at| self.touch_row(at.row as usize) ^ self.groups[at.group as usize].limit as usize));
        touch(places.map(|at| self.name(at.group).first().map_or(0, |&byte| byte.into())));
    }

    /// A row may lie across two lines, and the second is the next row's first.
    #[inline]
    fn touch_row(&self, row: usize) -> usize {
        let first_word = |row: usize| self.rows.get(row).map_or(0, |entry| usize::from(entry.is_some()));
        first_word(row) ^ first_word(row + 1) ^ self.suffixes.get(row).map_or(0, |&suffix| suffix as usize)
    }

    #[inline]
    fn name(&self, group: u32) -> &[u8] {
        &self.names[wide(&self.groups[group as usize].name)]
    }

    #[inline]
    fn look_up(&self, name: &[u8]) -> Option<u32> {
        self.slots.find(self.hasher.hash(name), |group| same(self.name(group), name)).map(|(_, group)| group)
    }

    /// As [`Cache::look_up`], for a name that is likely to be the last one again.
    #[inline]
    fn group(&self, name: &[u8]) -> Option<u32> {
        match self.last.get().group {
            last if (last as usize) < self.groups.len() && same(self.name(last), name) => Some(last),
            _ => self.look_up(name).inspect(|&group| self.last.set(Place { group, row: 0 })),
        }
    }

    #[inline]
    fn add_group(&mut self, name: &[u8], rows: u32) -> u32 {
        let (group, start, first) = (self.groups.len() as u32, self.names.len() as u32, self.rows.len() as u32);
        self.names.extend_from_slice(name);
        self.groups.push(Group {
            name: start..self.names.len() as u32,
            rows: first..first + rows,
            limit: first + rows,
        });
        self.slots.insert(self.hasher.hash(name), group);
        group
    }

    /// Adds an empty row to the end of a group, which moves to the end of all rows if it has no room.
    #[inline]
    fn grow(&mut self, group: u32) -> Range<usize> {
        let Group { rows, limit, .. } = &mut self.groups[group as usize];
        if rows.end == *limit {
            let (old, start) = (wide(rows), self.rows.len());
            let end = start + (2 * old.len()).max(self.first_room);
            self.rows.resize_with(end, || None);
            self.suffixes.resize(end, 0);
            self.suffixes.copy_within(old.clone(), start);
            old.clone().zip(start..).for_each(|(from, to)| self.rows.swap(from, to));
            (*rows, *limit) = (start as u32..(start + old.len()) as u32, end as u32);
        }
        rows.end += 1;
        wide(rows)
    }
}

#[inline]
fn wide(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
