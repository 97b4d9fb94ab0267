//! The layout of windows and sessions.
//!
//! A row's key is the user's key and a suffix that begins with a time: a window's start and a sequence number, or a
//! session's end and start. On disk the time's segment comes first, so that what has expired is one range at the front:
//!
//! ```text
//! segment, 0, key, suffix        -> the row
//! segment, 1, time, key, rest    -> the same again, if rows must also be found by time alone
//! ```

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};
use std::ops::RangeInclusive;

use vltava_state::{Shape, Store};

use super::layout::{Span, delimited_span, misshapen, push_delimited, take_delimited};
use crate::{Result, Window};

const BY_KEY: u8 = 0;
const BY_TIME: u8 = 1;
const SHORTEST_SEGMENT_MS: i64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segments {
    /// The windows' size, or `None` for sessions.
    pub(crate) size_ms: Option<i64>,
    pub(crate) retention_ms: i64,
    pub(crate) duplicates: bool,
    /// Whether an operator emits the rows as their windows close. It finds them by time, and none expires unemitted.
    pub(crate) emits_on_close: bool,
}

impl Segments {
    pub(crate) fn of_windows(size_ms: i64, retention_ms: i64) -> Self {
        Self { size_ms: Some(size_ms), ..Self::of_sessions(retention_ms) }
    }

    pub(crate) fn of_sessions(retention_ms: i64) -> Self {
        Self { size_ms: None, retention_ms, duplicates: false, emits_on_close: false }
    }

    pub(super) fn fingerprint(self) -> u64 {
        (self.length_ms() as u64) << 2 | u64::from(self.size_ms.is_some()) << 1 | u64::from(self.emits_on_close)
    }

    /// Each order of each segment is held in memory by itself, and one key's rows in it are a group.
    #[inline]
    pub(super) fn shape(self) -> Shape {
        Shape { prefix: 9, suffix: if self.size_ms.is_some() { 12 } else { 16 } }
    }

    /// Half the retention, so that a look-up visits three segments at most.
    #[inline]
    pub(super) fn length_ms(self) -> i64 {
        (self.retention_ms / 2).max(SHORTEST_SEGMENT_MS)
    }

    #[inline]
    pub(crate) fn segment(self, time: i64) -> i64 {
        time.max(0) / self.length_ms()
    }

    /// The end of a row's key, as a number. A session has no sequence.
    #[inline]
    pub(super) fn suffix(self, window: Window, sequence: i32) -> u128 {
        match self.size_ms {
            Some(_) => self.least_suffix(window.start) | u128::from(sequence as u32),
            None => self.least_suffix(window.end) | u128::from(window.start as u64),
        }
    }

    #[inline]
    pub(super) fn least_suffix(self, time: i64) -> u128 {
        u128::from(time as u64) << if self.size_ms.is_some() { 32 } else { 64 }
    }

    #[inline]
    pub(super) fn time(self, suffix: u128) -> i64 {
        (suffix >> if self.size_ms.is_some() { 32 } else { 64 }) as i64
    }

    #[inline]
    pub(super) fn window(self, suffix: u128) -> Window {
        let time = self.time(suffix);
        self.size_ms.map_or(Window::new(suffix as i64, time), |size_ms| Window::of_size(time, size_ms))
    }

    /// A row's key, as the user's key, the time and the rest.
    #[inline]
    pub(crate) fn split(self, row: &[u8]) -> Result<(&[u8], i64, &[u8])> {
        let (key, suffix) = row.split_at(row.len().checked_sub(self.shape().suffix).ok_or_else(misshapen)?);
        let (time, rest) = suffix.split_first_chunk().ok_or_else(misshapen)?;
        Ok((key, i64::from_be_bytes(*time), rest))
    }

    /// Where a row lies.
    #[inline]
    pub(super) fn locate(self, row: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (key, time, rest) = self.split(row)?;
        Self::group(self.segment(time), key, out);
        out.extend_from_slice(&time.to_be_bytes());
        out.extend_from_slice(rest);
        Ok(())
    }

    /// What the places of one key's rows in one segment begin with.
    #[inline]
    pub(super) fn group(segment: i64, key: &[u8], out: &mut Vec<u8>) {
        out.clear();
        Self::push_group(segment, key, out);
    }

    #[inline]
    pub(super) fn push_group(segment: i64, key: &[u8], out: &mut Vec<u8>) {
        start(out, segment, BY_KEY);
        push_delimited(out, key);
    }

    pub(super) fn put(self, store: &mut Store, row: &[u8], value: Option<&[u8]>, scratch: &mut Vec<u8>) -> Result<()> {
        self.locate(row, scratch)?;
        store.put(scratch, value)?;
        if self.emits_on_close {
            self.locate_by_time(row, scratch)?;
            store.put(scratch, value)?;
        }
        Ok(())
    }

    /// The keys that [`Segments::put`] would write.
    pub(super) fn places(self, row: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut places = vec![Vec::new(); 1 + usize::from(self.emits_on_close)];
        self.locate(row, &mut places[0])?;
        places.get_mut(1).map_or(Ok(()), |place| self.locate_by_time(row, place))?;
        Ok(places)
    }

    fn locate_by_time(self, row: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (key, time, rest) = self.split(row)?;
        out.clear();
        start(out, self.segment(time), BY_TIME);
        out.extend_from_slice(&time.to_be_bytes());
        push_delimited(out, key);
        out.extend_from_slice(rest);
        Ok(())
    }

    /// The key of the row that lies at `place`.
    pub(crate) fn row_at(place: &[u8]) -> Result<Vec<u8>> {
        let mut row = Vec::with_capacity(place.len());
        match place.get(8..).ok_or_else(misshapen)? {
            [BY_KEY, rest @ ..] => {
                let suffix = take_delimited(rest, &mut row)?;
                row.extend_from_slice(suffix);
            }
            rest => {
                let (time, rest) = rest.get(1..).and_then(|rest| rest.split_at_checked(8)).ok_or_else(misshapen)?;
                let rest = take_delimited(rest, &mut row)?;
                row.extend(time.iter().chain(rest));
            }
        }
        Ok(row)
    }

    /// One key's rows in one segment, with these times.
    pub(crate) fn key_span(segment: i64, key: &[u8], times: &RangeInclusive<i64>) -> Span {
        let mut prefix = Vec::with_capacity(key.len() + 24);
        Self::group(segment, key, &mut prefix);
        between(&prefix, times)
    }

    /// The rows of a range of keys in one segment, at any time.
    pub(crate) fn keys_span(segment: i64, keys: &Span) -> Span {
        delimited_span(&[&segment.to_be_bytes()[..], &[BY_KEY]].concat(), keys)
    }

    /// Every key's rows in one segment, with these times and in their order.
    pub(super) fn time_span(segment: i64, times: &RangeInclusive<i64>) -> Span {
        between(&[&segment.to_be_bytes()[..], &[BY_TIME]].concat(), times)
    }

    /// The segments that may hold anything.
    pub(super) fn present(store: &Store) -> Result<BTreeSet<i64>> {
        let segment = |prefix: Vec<u8>| Some(i64::from_be_bytes(*prefix.first_chunk()?)).filter(|&found| found >= 0);
        store.prefixes()?.into_iter().map(|prefix| segment(prefix).ok_or_else(misshapen)).collect()
    }
}

#[inline]
fn start(out: &mut Vec<u8>, segment: i64, order: u8) {
    out.extend_from_slice(&segment.to_be_bytes());
    out.push(order);
}

/// The keys in which `prefix` is followed by one of `times`, none of which is negative.
fn between(prefix: &[u8], times: &RangeInclusive<i64>) -> Span {
    let at = |time: u64| [prefix, &time.to_be_bytes()].concat();
    (Included(at(*times.start() as u64)), Excluded(at(*times.end() as u64 + 1)))
}
