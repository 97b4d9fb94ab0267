//! A shard's entries, end to end in one buffer, in the order in which they were written.
//!
//! ```text
//! flags, the key's length, the value's length, key, value, padding to a multiple of four
//! ```

use crate::ahead::CACHE_LINE;

/// An entry's place: its offset in the log, in words.
pub(super) type At = u32;

const WORD: usize = 4;

/// A length below this takes one byte. Any other follows this byte, in four.
const LONG: u8 = u8::MAX;

/// The key is deleted.
pub(super) const TOMBSTONE: u8 = 1;
/// The entry has been replaced or removed, and is not in the index.
pub(super) const DEAD: u8 = 2;
/// It is a copy of what the engine has.
pub(super) const CLEAN: u8 = 4;
/// The engine did not have the key when the entry was written.
pub(super) const FRESH: u8 = 8;

#[derive(Default)]
pub(super) struct Log(Vec<u8>);

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) at: At,
    /// The place of the entry after it.
    pub(super) end: At,
    flags: u8,
    pub(super) key: &'a [u8],
    bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn is(self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub(super) fn value(self) -> Option<&'a [u8]> {
        (!self.is(TOMBSTONE)).then_some(self.bytes)
    }

    #[inline]
    pub(super) fn size(self) -> usize {
        (self.end - self.at) as usize * WORD
    }
}

impl Log {
    /// Leaves room for the largest entry below the highest place.
    pub(super) const LIMIT: usize = 12 << 30;

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn end(&self) -> At {
        (self.0.len() / WORD) as At
    }

    #[inline(always)]
    pub(super) fn get(&self, at: At) -> Entry<'_> {
        let whole = &self.0[at as usize * WORD..];
        let (key_length, rest) = take_length(&whole[1..]);
        let (value_length, rest) = take_length(rest);
        let (key, bytes) = rest[..key_length + value_length].split_at(key_length);
        let size = whole.len() - rest.len() + key_length + value_length;
        Entry { at, end: at + size.div_ceil(WORD) as At, flags: whole[0], key, bytes }
    }

    pub(super) fn iter(&self, from: At) -> impl Iterator<Item = Entry<'_>> {
        let at = |at: At| (at < self.end()).then(|| self.get(at));
        std::iter::successors(at(from), move |entry| at(entry.end))
    }

    #[inline]
    pub(super) fn push(&mut self, flags: u8, key: &[u8], value: Option<&[u8]>) -> At {
        let (at, bytes) = (self.end(), value.unwrap_or_default());
        let flags = if value.is_some() { flags } else { flags | TOMBSTONE };
        if key.len().max(bytes.len()) < LONG.into() {
            self.0.extend_from_slice(&[flags, key.len() as u8, bytes.len() as u8]);
        } else {
            self.0.push(flags);
            [key.len(), bytes.len()].into_iter().for_each(|length| put_length(&mut self.0, length));
        }
        self.0.extend_from_slice(key);
        self.0.extend_from_slice(bytes);
        let padded = self.0.len().next_multiple_of(WORD);
        self.0.extend_from_slice(&[0; WORD - 1]);
        self.0.truncate(padded);
        at
    }

    /// Replaces an entry's value by one of the same length.
    #[inline]
    pub(super) fn overwrite(&mut self, at: At, value: &[u8]) {
        let offset = self.get(at).bytes.as_ptr() as usize - self.0.as_ptr() as usize;
        self.0[offset..][..value.len()].copy_from_slice(value);
    }

    #[inline]
    pub(super) fn set(&mut self, at: At, flags: u8, is_set: bool) {
        let byte = &mut self.0[at as usize * WORD];
        *byte = if is_set { *byte | flags } else { *byte & !flags };
    }

    /// Reads the line in which an entry begins, and the one in which a small entry would end.
    #[inline]
    pub(super) fn touch_start(&self, at: At) -> usize {
        let read = |offset: usize| self.0.get(at as usize * WORD + offset).map_or(0, |&byte| usize::from(byte));
        read(0) ^ read(CACHE_LINE / 2)
    }

    /// Reads its other lines, if they are few.
    #[inline]
    pub(super) fn touch_rest(&self, at: At) -> usize {
        self.get(at).bytes.iter().rev().step_by(CACHE_LINE).take(8).fold(0, |sum, &byte| sum ^ usize::from(byte))
    }

    pub(super) fn truncate(&mut self, end: At) {
        self.0.truncate(end as usize * WORD);
    }

    /// Closes up the entries from `from` on that are `kept`, in place, and gives where `mark` has then moved to.
    pub(super) fn retain(&mut self, mut from: At, mark: At, kept: impl Fn(Entry<'_>) -> bool) -> At {
        let (mut to, mut moved) = (0, 0);
        while from < self.end() {
            let entry = self.get(from);
            let end = entry.end;
            if kept(entry) {
                self.0.copy_within(from as usize * WORD..end as usize * WORD, to as usize * WORD);
                to += end - from;
            }
            moved = if from < mark { to } else { moved };
            from = end;
        }
        self.truncate(to);
        self.0.shrink_to(2 * self.0.len());
        moved
    }
}

fn put_length(out: &mut Vec<u8>, length: usize) {
    match u8::try_from(length) {
        Ok(short) if short != LONG => out.push(short),
        _ => out.extend([LONG].into_iter().chain((length as u32).to_le_bytes())),
    }
}

#[inline]
fn take_length(bytes: &[u8]) -> (usize, &[u8]) {
    match bytes {
        [LONG, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        _ => (bytes[0].into(), &bytes[1..]),
    }
}
