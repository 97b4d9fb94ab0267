//! A few bytes in three words, with their length in the last byte.
//!
//! They are put together as words, since a processor stalls on reading a word that was just written byte by byte.

pub(super) const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// It fits beside the niche in `Bytes`, so that a `Text` is no larger than that.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Inline([[u8; 8]; 3]);

impl Inline {
    pub(super) const ROOM: usize = 23;
    pub(super) const EMPTY: Self = Self([[0; 8]; 3]);

    #[inline(always)]
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let word = |at: usize| bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        let half = |at: usize| bytes[at..].first_chunk().map_or(0, |half| u64::from(u32::from_le_bytes(*half)));
        let length = bytes.len();
        // The last piece is read so that it ends with the bytes, and is shifted into its place.
        let [first, second, third] = match length {
            0 => [0; 3],
            1..4 => {
                [[0, length / 2, length - 1].iter().fold(0, |all, &at| all | u64::from(bytes[at]) << (8 * at)), 0, 0]
            }
            4..=8 => [half(0) | half(length - 4) << (8 * (length - 4)), 0, 0],
            9..=16 => [word(0), word(length - 8) >> (8 * (16 - length)), 0],
            17..=Self::ROOM => [word(0), word(8), word(length - 8) >> (8 * (24 - length))],
            _ => return None,
        };
        Some(Self([first.to_le_bytes(), second.to_le_bytes(), (third | (length as u64) << 56).to_le_bytes()]))
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.0.as_flattened()[..self.length()]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        let length = self.length();
        &mut self.0.as_flattened_mut()[..length]
    }

    #[inline]
    pub(super) fn is_ascii(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | u64::from_ne_bytes(*word)) & HIGH_BITS == 0
    }

    /// Appends all of `more`, or if there is no room, none. Says which.
    #[inline]
    pub(super) fn push(&mut self, more: &[u8]) -> bool {
        let (start, all) = (self.length(), self.0.as_flattened_mut());
        let Some(room) = all[..Self::ROOM].get_mut(start..start + more.len()) else { return false };
        room.copy_from_slice(more);
        all[Self::ROOM] = (start + more.len()) as u8;
        true
    }

    #[inline]
    fn length(&self) -> usize {
        usize::from(self.0[2][7]).min(Self::ROOM)
    }
}
