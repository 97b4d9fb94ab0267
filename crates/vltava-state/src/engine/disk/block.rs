//! Sorted entries that are read and checked together. Numbers are little-endian.
//!
//! ```text
//! for each entry   the key's length (u16), the key, the value
//! for each entry   where it ends (u32), with the top bit set if it is a deletion
//!                  how many there are (u32)
//! ```

use std::sync::Arc;

use crate::Store;
use crate::shard::Change;

const DELETED: u32 = 1 << 31;

/// A block is closed before the entry that would take it past this size.
const USUAL_BYTES: usize = 4096;

const _: () = assert!(Store::MAX_KEY_BYTES <= u16::MAX as usize && Store::MAX_VALUE_BYTES < DELETED as usize / 3 * 2);

/// Bytes that have passed their checksum. Should they be no block all the same, its entries read as empty.
#[derive(Clone)]
pub(super) struct Block {
    bytes: Arc<[u8]>,
    /// Where the list of ends begins.
    ends: usize,
    count: usize,
}

impl Block {
    pub(super) fn new(bytes: Arc<[u8]>) -> Option<Self> {
        let (rest, count) = bytes.split_last_chunk()?;
        let count = u32::from_le_bytes(*count) as usize;
        let ends = rest.len().checked_sub(count.checked_mul(4)?).filter(|_| count > 0)?;
        Some(Self { bytes, ends, count })
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn entry(&self, index: usize) -> Change<'_> {
        let read = || {
            let (entries, ends) = self.bytes.split_at_checked(self.ends)?;
            let end = |index: usize| ends.as_chunks().0.get(index).copied().map(u32::from_le_bytes);
            let (start, end) = (index.checked_sub(1).map_or(Some(0), end)? & !DELETED, end(index)?);
            let (length, rest) = entries.get(start as usize..(end & !DELETED) as usize)?.split_first_chunk()?;
            let (key, value) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
            Some((key, (end & DELETED == 0).then_some(value)))
        };
        read().unwrap_or_default()
    }

    /// How many entries come before the first whose key is not `too_low`.
    #[inline]
    pub(super) fn rank(&self, too_low: impl Fn(&[u8]) -> bool) -> usize {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if too_low(self.entry(middle).0) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[derive(Default)]
pub(super) struct BlockBuilder {
    bytes: Vec<u8>,
    ends: Vec<u32>,
    last_key: std::ops::Range<usize>,
}

impl BlockBuilder {
    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(super) fn has_room(&self, (key, value): Change<'_>) -> bool {
        self.bytes.len() + 4 * self.ends.len() + 10 + key.len() + value.map_or(0, <[u8]>::len) <= USUAL_BYTES
    }

    #[inline]
    pub(super) fn push(&mut self, (key, value): Change<'_>) {
        self.bytes.extend_from_slice(&(key.len() as u16).to_le_bytes());
        self.last_key = self.bytes.len()..self.bytes.len() + key.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.ends.push(self.bytes.len() as u32 | if value.is_none() { DELETED } else { 0 });
    }

    /// Shows the block and its last key to `take`, and starts afresh.
    pub(super) fn finish<T>(&mut self, take: impl FnOnce(&[u8], &[u8]) -> T) -> T {
        let count = self.ends.len() as u32;
        self.bytes.extend(self.ends.drain(..).chain([count]).flat_map(u32::to_le_bytes));
        let taken = take(&self.bytes, &self.bytes[self.last_key.clone()]);
        self.bytes.clear();
        taken
    }
}
