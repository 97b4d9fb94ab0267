//! What an index says of a block below it: where that is, its checksum and, for a leaf, which keys it may have.

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

/// About one absent key in sixty passes.
const BITS_PER_KEY: usize = 10;

/// A block's place in its file. With the checksum kept above the block, the manifest vouches for every byte.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    pub(super) offset: u64,
    pub(super) length: u32,
    pub(super) checksum: u32,
}

impl Handle {
    pub(super) fn of(block: &[u8], offset: u64) -> Self {
        Self { offset, length: block.len() as u32, checksum: hash(block) as u32 }
    }

    pub(super) fn end(self) -> u64 {
        self.offset.saturating_add(self.length.into())
    }

    pub(super) fn put(self, out: &mut Vec<u8>) {
        out.put_u64_le(self.offset);
        out.put_u32_le(self.length);
        out.put_u32_le(self.checksum);
    }

    #[inline]
    pub(super) fn take(bytes: &mut &[u8]) -> Option<Self> {
        let offset = bytes.try_get_u64_le().ok()?;
        Some(Self { offset, length: bytes.try_get_u32_le().ok()?, checksum: bytes.try_get_u32_le().ok()? })
    }
}

/// The hash of filters and checksums, and so part of the format.
#[inline]
pub(super) fn hash(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}

/// Appends a Bloom filter in which each key has five bits of one word.
pub(super) fn put_filter(out: &mut Vec<u8>, hashes: &[u64]) {
    let start = out.len();
    out.resize(start + 8 * (hashes.len() * BITS_PER_KEY).div_ceil(64), 0);
    let words = out[start..].as_chunks_mut().0;
    for &hash in hashes {
        let (word, bits) = probe(hash, words.len());
        words[word] = (u64::from_le_bytes(words[word]) | bits).to_le_bytes();
    }
}

#[inline]
pub(super) fn may_have(filter: &[u8], hash: u64) -> bool {
    let words = filter.as_chunks().0;
    let (word, bits) = probe(hash, words.len());
    words.get(word).is_none_or(|word| u64::from_le_bytes(*word) & bits == bits)
}

#[inline]
fn probe(hash: u64, words: usize) -> (usize, u64) {
    (
        (((hash >> 32) * words as u64) >> 32) as usize,
        (0..5).fold(0, |bits, probe| bits | 1 << (hash >> (6 * probe) & 63)),
    )
}
