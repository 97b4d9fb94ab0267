//! What a store may assume of its keys, in order to find them faster.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::{Bounds, Store};

/// A range of keys that owns its ends.
pub type Span = (Bound<Vec<u8>>, Bound<Vec<u8>>);

/// How a store's keys are built. It changes no result, and nothing on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// Keys that agree in this many first bytes are held in memory, evicted and forgotten together. There should be few
    /// such sets, with the least wanted first.
    pub prefix: usize,
    /// Keys that differ only in this many last bytes form a group, which [`Store::visit`](crate::Store::visit) reads
    /// without a scan. The first eight of those bytes are a time.
    pub suffix: usize,
}

impl Shape {
    #[inline]
    pub(crate) fn prefix_of(self, key: &[u8]) -> &[u8] {
        &key[..self.prefix.min(key.len())]
    }

    #[inline]
    pub(crate) fn group_of(self, key: &[u8]) -> &[u8] {
        &key[..key.len().saturating_sub(self.suffix)]
    }

    #[inline]
    pub(crate) fn time_of(self, key: &[u8]) -> u64 {
        let suffix = &key[self.group_of(key).len()..];
        suffix.first_chunk().map_or_else(
            || (0..8).fold(0, |time, at| time << 8 | suffix.get(at).map_or(0, |&byte| u64::from(byte))),
            |time| u64::from_be_bytes(*time),
        )
    }

    /// All the keys with this prefix. One that is too short is a whole key.
    pub(crate) fn span_of(self, prefix: &[u8]) -> Span {
        if prefix.len() < self.prefix {
            (Included(prefix.into()), Included(prefix.into()))
        } else {
            prefix_span(prefix)
        }
    }
}

/// All keys that begin with `prefix`.
pub fn prefix_span(prefix: &[u8]) -> Span {
    let after =
        prefix.iter().rposition(|&byte| byte != 0xff).map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
    (Included(prefix.into()), after.map_or(Unbounded, Excluded))
}

/// A span's ends, as a scan takes them.
pub fn borrow(span: &Span) -> Bounds<'_> {
    (span.0.as_ref().map(Vec::as_slice), span.1.as_ref().map(Vec::as_slice))
}

/// The same range in the form that engines are promised, or `None` if its bounds leave no room for a key.
pub(crate) fn normalize((lower, upper): Bounds<'_>) -> Option<Bounds<'_>> {
    // No legal key sorts between an over-long bound and its longest legal prefix.
    const MAX: usize = Store::MAX_KEY_BYTES;
    let lower = match lower {
        Included(key) | Excluded(key) if key.len() > MAX => Excluded(&key[..MAX]),
        legal => legal,
    };
    let upper = match upper {
        Included(key) | Excluded(key) if key.len() > MAX => Included(&key[..MAX]),
        legal => legal,
    };
    let has_room = match (lower, upper) {
        (Included(low), Included(high)) => low <= high,
        (Included(low) | Excluded(low), Included(high) | Excluded(high)) => low < high,
        _ => true,
    };
    has_room.then_some((lower, upper))
}
