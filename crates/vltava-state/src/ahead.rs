//! Asks for memory before it is needed.
//!
//! A look-up in a large table is a chain of reads, each of which waits for the last, and takes longer than the rest of a
//! record's work. Taking each step for many keys at once lets the waits overlap, and they then cost about a tenth.

/// How many keys are worth foreseeing at once.
pub const AHEAD: usize = 32;

/// A smaller table stays in the processor's cache by itself.
pub(crate) const LARGE_BYTES: usize = 64 << 10;

pub(crate) const CACHE_LINE: usize = 64;

/// Makes reads whose results nobody wants. No branch depends on one, so the next need not wait for it.
#[inline]
pub(crate) fn touch(reads: impl Iterator<Item = usize>) {
    std::hint::black_box(reads.fold(0, usize::wrapping_add));
}
