//! A hash table of 32-bit numbers, whose keys lie elsewhere.
//!
//! Each slot holds its key's hash beside its number. So a search reads one cache line here and, nearly always, only the
//! key that it is looking for; and growing reads no key at all.

/// Every hash is odd, so no slot in use is zero.
#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    number: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    count: usize,
}

impl Slots {
    pub(super) fn size(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub(super) fn with_room(count: usize) -> Self {
        Self { slots: vec![Slot::default(); count + count / 2], count: 0 }
    }

    /// The slot whose number `matches`, and that number.
    #[inline]
    pub(super) fn find(&self, hash: u32, matches: impl Fn(u32) -> bool) -> Option<(usize, u32)> {
        let mut index = self.home(hash | 1);
        loop {
            match *self.slots.get(index)? {
                Slot { hash: 0, .. } => return None,
                slot if slot.hash == hash | 1 && matches(slot.number) => return Some((index, slot.number)),
                _ => index = self.after(index),
            }
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, index: usize, number: u32) {
        self.slots[index].number = number;
    }

    /// For a key that is not here.
    #[inline]
    pub(super) fn insert(&mut self, hash: u32, number: u32) {
        self.count += 1;
        if 4 * self.count > 3 * self.slots.len() {
            self.grow();
        }
        self.place(Slot { hash: hash | 1, number });
    }

    /// Moves up the slots that had been pushed past this one, so that no search ends early at the gap.
    pub(super) fn remove(&mut self, mut gap: usize) {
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
