//! A hash table of 32-bit numbers, whose keys lie elsewhere.
//!
//! Each slot holds its key's hash beside its number. So a search reads one cache line here and, nearly always, only the
//! key that it is looking for; and growing reads no key at all.

use std::hash::{BuildHasher, Hasher as _};

use foldhash::quality::RandomState;

#[derive(Default)]
pub(crate) struct Hasher(RandomState);

impl Hasher {
    #[inline]
    pub(crate) fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.0.build_hasher();
        hasher.write(key);
        hasher.finish() as u32
    }
}

/// Whether two keys are equal. Most are so short that a call would cost more than the comparing.
#[inline]
pub(crate) fn same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(key: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        key.first_chunk().zip(key.last_chunk())
    }
    match a.len() {
        length if length != b.len() => false,
        0 => true,
        4..=8 => ends::<4>(a) == ends::<4>(b),
        9..=16 => ends::<8>(a) == ends::<8>(b),
        17..=32 => ends::<16>(a) == ends::<16>(b),
        _ => a == b,
    }
}

/// With this many slots for each key, a search seldom takes a second step, which a processor cannot predict.
const SPARSE: usize = 3;

/// Every hash is odd, so no slot in use is zero.
#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    number: u32,
}

#[derive(Default)]
pub(crate) struct Slots {
    slots: Vec<Slot>,
    count: usize,
}

impl Slots {
    /// In a table that has been [cleared](Slots::clear) and filled again.
    pub(crate) const BYTES_PER_KEY: usize = SPARSE * size_of::<Slot>();

    pub(crate) fn size(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub(crate) fn with_room(count: usize) -> Self {
        Self { slots: vec![Slot::default(); count + count / 2], count: 0 }
    }

    /// The slot whose number `matches`, and that number.
    #[inline]
    pub(crate) fn find(&self, hash: u32, matches: impl Fn(u32) -> bool) -> Option<(usize, u32)> {
        let mut index = self.home(hash | 1);
        loop {
            match *self.slots.get(index)? {
                Slot { hash: 0, .. } => return None,
                slot if slot.hash == hash | 1 && matches(slot.number) => return Some((index, slot.number)),
                _ => index = self.after(index),
            }
        }
    }

    /// The number that a search is most likely to find.
    #[inline]
    pub(crate) fn guess(&self, hash: u32) -> Option<u32> {
        self.find(hash, |_| true).map(|(_, number)| number)
    }

    /// Reads where a search would begin, and where it would be after a few steps.
    #[inline]
    pub(crate) fn touch(&self, hash: u32) -> usize {
        let read = |index: usize| self.slots.get(index).map_or(0, |slot| slot.number as usize);
        read(self.home(hash | 1)) ^ read(self.home(hash | 1) + 3)
    }

    /// Empties it, and keeps room for about as many keys as it had.
    pub(crate) fn clear(&mut self) {
        let length = SPARSE * self.count.max(2);
        self.slots.clear();
        self.slots.shrink_to(2 * length);
        self.slots.resize(length, Slot::default());
        self.count = 0;
    }

    #[inline]
    pub(crate) fn replace(&mut self, index: usize, number: u32) {
        self.slots[index].number = number;
    }

    /// For a key that is not here.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, number: u32) {
        self.count += 1;
        if 4 * self.count > 3 * self.slots.len() {
            self.grow();
        }
        self.place(Slot { hash: hash | 1, number });
    }

    /// Moves up the slots that had been pushed past this one, so that no search ends early at the gap.
    pub(crate) fn remove(&mut self, mut gap: usize) {
        let (length, mut index) = (self.slots.len(), self.after(gap));
        let distance = |from: usize, to: usize| if to >= from { to - from } else { to + length - from };
        while self.slots[index].hash != 0 {
            if distance(self.home(self.slots[index].hash), index) >= distance(gap, index) {
                self.slots[gap] = self.slots[index];
                gap = index;
            }
            index = self.after(index);
        }
        self.slots[gap] = Slot::default();
        self.count -= 1;
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); (2 * self.slots.len()).max(8)];
        let old = std::mem::replace(&mut self.slots, larger);
        old.into_iter().filter(|slot| slot.hash != 0).for_each(|slot| self.place(slot));
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        let mut index = self.home(slot.hash);
        while self.slots[index].hash != 0 {
            index = self.after(index);
        }
        self.slots[index] = slot;
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() { 0 } else { index + 1 }
    }
}
