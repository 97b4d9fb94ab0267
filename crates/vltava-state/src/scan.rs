//! Range scans: the changes in memory laid over the engine's entries, merged as they are read, from either end.

use std::cmp::Ordering;
use std::iter::{self, Fuse, FusedIterator};

use bytes::Bytes;

use crate::shard::Change;
use crate::{Entries, Result};

type Changes<'a> = Box<dyn DoubleEndedIterator<Item = Change<'a>> + 'a>;

/// The keys and values within a range of a [`Store`](crate::Store), in ascending order of key. It ends at the first
/// error.
pub struct Scan<'a> {
    newer: Lookahead<Changes<'a>>,
    older: Lookahead<Entries<'a>>,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(newer: Changes<'a>, older: Entries<'a>) -> Self {
        Self { newer: Lookahead::new(newer), older: Lookahead::new(older) }
    }

    pub(crate) fn empty() -> Self {
        Self::new(Box::new(iter::empty()), Box::new(iter::empty()))
    }

    /// The next entry from either end, or with no value, the next deletion in memory. There can be very many of those in a
    /// row, which this lets a caller count.
    pub fn step(&mut self, is_backwards: bool) -> Option<Result<(Bytes, Option<Bytes>)>> {
        let end = if is_backwards { End::Back } else { End::Front };
        Some(self.next_change(end)?.map(|change| match change {
            Met::Newer((key, value)) => (Bytes::copy_from_slice(key), value.map(Bytes::copy_from_slice)),
            Met::Older(key, value) => (key, Some(value)),
        }))
    }

    fn advance(&mut self, end: End) -> Option<Result<(Bytes, Bytes)>> {
        loop {
            return Some(match self.next_change(end)? {
                Ok(Met::Newer((_, None))) => continue,
                Ok(Met::Newer((key, Some(value)))) => Ok((Bytes::copy_from_slice(key), Bytes::copy_from_slice(value))),
                Ok(Met::Older(key, value)) => Ok((key, value)),
                Err(error) => Err(error),
            });
        }
    }

    #[inline]
    fn next_change(&mut self, end: End) -> Option<Result<Met<'a>>> {
        let older = |entry: Result<(Bytes, Bytes)>| entry.map(|(key, value)| Met::Older(key, value));
        let order = match (self.newer.peek(end), self.older.peek(end)) {
            (_, Some(Err(_))) => return std::mem::replace(self, Self::empty()).older.take(end).map(older),
            (None, _) => Ordering::Greater,
            (Some(_), None) => Ordering::Less,
            (Some((newer, _)), Some(Ok((older, _)))) => end.order(newer, older),
        };
        match order {
            Ordering::Greater => return self.older.take(end).map(older),
            Ordering::Equal => drop(self.older.take(end)),
            Ordering::Less => {}
        }
        self.newer.take(end).map(|change| Ok(Met::Newer(change)))
    }
}

enum Met<'a> {
    Newer(Change<'a>),
    Older(Bytes, Bytes),
}

impl Iterator for Scan<'_> {
    type Item = Result<(Bytes, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(End::Front)
    }
}

impl DoubleEndedIterator for Scan<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.advance(End::Back)
    }
}

impl FusedIterator for Scan<'_> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

impl End {
    /// Orders two keys by which is met first from this end.
    #[inline]
    pub(crate) fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Front => a.cmp(b),
            Self::Back => b.cmp(a),
        }
    }
}

/// An iterator that can be peeked at from both ends.
struct Lookahead<I: Iterator> {
    front: Option<I::Item>,
    middle: Fuse<I>,
    back: Option<I::Item>,
}

impl<I: DoubleEndedIterator> Lookahead<I> {
    fn new(items: I) -> Self {
        Self { front: None, middle: items.fuse(), back: None }
    }

    fn take(&mut self, end: End) -> Option<I::Item> {
        match end {
            End::Front => self.front.take().or_else(|| self.middle.next()).or_else(|| self.back.take()),
            End::Back => self.back.take().or_else(|| self.middle.next_back()).or_else(|| self.front.take()),
        }
    }

    fn peek(&mut self, end: End) -> Option<&I::Item> {
        let item = self.take(end)?;
        Some(match end {
            End::Front => self.front.insert(item),
            End::Back => self.back.insert(item),
        })
    }
}
