//! Says of most keys that are absent that they are, by reading one cache line for each time that it has grown.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::ahead::{AHEAD, touch};

/// With six probes, about one absent key in a hundred passes a full layer.
const BITS_PER_KEY: usize = 11;
const PROBES: usize = 6;

/// Each layer has room for this many times the keys that came before it, so there are few.
const GROWTH: usize = 3;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u64; 8]);

/// A Bloom filter that grows. Its hash is fixed, so that a run can be repeated to the last read of the disk.
#[derive(Default)]
pub(super) struct Filter {
    layers: Vec<Vec<Line>>,
    count: usize,
    room: usize,
}

impl Filter {
    pub(super) fn size(&self) -> usize {
        self.layers.iter().map(|layer| size_of_val(&layer[..])).sum()
    }

    #[inline]
    pub(super) fn may_have(&self, key: &[u8]) -> bool {
        self.may_have_hash(hash(key))
    }

    /// `coming` is about how many keys there are.
    pub(super) fn extend<'a>(&mut self, keys: impl IntoIterator<Item = &'a [u8]>, coming: usize) {
        let (mut keys, mut hashes) = (keys.into_iter().peekable(), Vec::with_capacity(AHEAD));
        while keys.peek().is_some() {
            hashes.extend(keys.by_ref().take(AHEAD).map(hash));
            self.touch(&hashes);
            hashes.drain(..).for_each(|hash| self.add(hash, coming));
        }
    }

    pub(super) fn foresee(&self, keys: &[&[u8]]) {
        let mut hashes = [0; AHEAD];
        hashes.iter_mut().zip(keys).for_each(|(to, key)| *to = hash(key));
        self.touch(&hashes[..keys.len().min(AHEAD)]);
    }

    fn touch(&self, hashes: &[u64]) {
        for layer in &self.layers {
            touch(hashes.iter().map(|&hash| layer[line(hash, layer)].0[0] as usize));
        }
    }

    #[inline]
    fn may_have_hash(&self, hash: u64) -> bool {
        let has = |line: &Line| bits(hash).fold(true, |has, (word, bit)| has & (line.0[word] & bit != 0));
        // Without a branch between them, the layers' cache misses overlap.
        self.layers.iter().fold(false, |found, layer| found | has(&layer[line(hash, layer)]))
    }

    fn add(&mut self, hash: u64, coming: usize) {
        if self.may_have_hash(hash) {
            return;
        }
        if self.count == self.room {
            let more = GROWTH * (self.count + coming);
            self.layers.push(vec![Line::default(); (more * BITS_PER_KEY).div_ceil(8 * size_of::<Line>())]);
            self.room += more;
        }
        self.count += 1;
        let Some(layer) = self.layers.last_mut() else { return };
        let index = line(hash, layer);
        bits(hash).for_each(|(word, bit)| layer[index].0[word] |= bit);
    }
}

#[inline]
fn hash(key: &[u8]) -> u64 {
    FixedState::default().hash_one(key)
}

/// Each probe's word in the line, and its bit there.
#[inline]
fn bits(hash: u64) -> impl Iterator<Item = (usize, u64)> {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1..=PROBES).map(move |probe| (mixed >> (64 - 9 * probe)) as usize).map(|bit| (bit / 64 % 8, 1 << (bit % 64)))
}

#[inline]
fn line(hash: u64, layer: &[Line]) -> usize {
    (((hash >> 32) * layer.len() as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_misses_no_key_and_passes_few_others_however_it_has_grown() {
        let (mut filter, key) = (Filter::default(), |number: u32| format!("key-{number}").into_bytes());
        (0..100_000).for_each(|number| filter.extend([&key(number)[..]], 1000));
        assert!((0..100_000).all(|number| filter.may_have(&key(number))));
        let passed = (100_000..200_000).filter(|&number| filter.may_have(&key(number))).count();
        assert!(passed < 4_000 && filter.size() < 600_000, "{passed} passed {} bytes", filter.size());
    }
}
