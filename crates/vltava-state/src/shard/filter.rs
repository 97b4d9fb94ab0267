//! Says of most keys that are absent that they are, by reading one cache line for each time that it has grown.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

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
        let (hash, mask) = hash(key);
        let has = |line: &Line| line.0.iter().zip(mask.0).fold(0, |missing, (word, mask)| missing | mask & !word) == 0;
        // Without a branch between them, the layers' cache misses overlap.
        self.layers.iter().fold(false, |found, layer| found | has(&layer[line(hash, layer)]))
    }

    /// `coming` is how many keys may follow at once, this one among them.
    pub(super) fn add(&mut self, key: &[u8], coming: usize) {
        if self.may_have(key) {
            return;
        }
        if self.count == self.room {
            let more = GROWTH * (self.count + coming);
            self.layers.push(vec![Line::default(); (more * BITS_PER_KEY).div_ceil(8 * size_of::<Line>())]);
            self.room += more;
        }
        self.count += 1;
        let ((hash, mask), Some(layer)) = (hash(key), self.layers.last_mut()) else { return };
        let index = line(hash, layer);
        layer[index].0.iter_mut().zip(mask.0).for_each(|(word, mask)| *word |= mask);
    }
}

#[inline]
fn hash(key: &[u8]) -> (u64, Line) {
    let hash = FixedState::default().hash_one(key);
    let (bits, mut mask) = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15), Line::default());
    for bit in (1..=PROBES).map(|probe| (bits >> (64 - 9 * probe)) as usize % 512) {
        mask.0[bit / 64] |= 1 << (bit % 64);
    }
    (hash, mask)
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
        (0..100_000).for_each(|number| filter.add(&key(number), 1000));
        assert!((0..100_000).all(|number| filter.may_have(&key(number))));
        let passed = (100_000..200_000).filter(|&number| filter.may_have(&key(number))).count();
        assert!(passed < 4_000 && filter.size() < 600_000, "{passed} passed {} bytes", filter.size());
    }
}
