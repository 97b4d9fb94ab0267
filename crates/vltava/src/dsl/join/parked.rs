//! The records of a left or outer join that have found no match so far, in Java's bytes.
//!
//! ```text
//! time, side, key    -> 1, count, and for each record: a length, the side and the value
//! ```
//!
//! Java keeps no headers. A record that is bound for a stream of unmatched ones, which Java does not have, keeps its
//! own: its side is flagged, and they lie between that and the value, after their length.

use bytes::{Buf, BufMut, Bytes};

use super::JoinWindow;
use crate::dsl::buffered::{put_blob, take_blob};
use crate::store::{StoreSet, misshapen};
use crate::task::Mark;
use crate::{Headers, KeyValueStore, Record, Result, Store};

/// Says that each element of a list is preceded by its length.
const LIST_OF_BLOBS: u8 = 1;
const HAS_HEADERS: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Right = 0,
    Left = 1,
}

pub(super) struct Parked {
    store: KeyValueStore<Bytes, Bytes>,
    window: JoinWindow,
    /// Java looks for closed windows only once this time's has closed, and to give its answers, so do we. It is the
    /// time of the last row that the last look reached, or of any record parked since that is earlier.
    watched: Mark,
    /// No row is earlier, so a look need not wade through deleted ones.
    earliest: Mark,
}

impl Parked {
    pub(super) fn open(store: &Store<Bytes, Bytes>, window: JoinWindow, stores: &mut StoreSet) -> Result<Self> {
        let watched = stores.scope.mark(&store.definition.name);
        Ok(Self { store: KeyValueStore::open(store, stores)?, window, watched, earliest: stores.scope.local_mark(0) })
    }

    pub(super) fn add(&mut self, side: Side, key: &[u8], value: &[u8], time: i64, headers: &[u8]) -> Result<()> {
        self.watched.set(self.watched.get().min(time));
        self.earliest.set(self.earliest.get().min(time));
        let place = place(time, side, key);
        let mut values = self.store.get(&place)?.map_or(Ok(Vec::new()), read_list)?;
        let mut element = vec![side as u8];
        if !headers.is_empty() {
            element[0] |= HAS_HEADERS;
            put_blob(&mut element, Some(headers));
        }
        element.put_slice(value);
        values.push(element.into());
        let mut list = vec![LIST_OF_BLOBS];
        list.put_u32(values.len() as u32);
        values.iter().for_each(|value| put_blob(&mut list, Some(value)));
        self.store.put(&place, list.into())
    }

    pub(super) fn remove(&mut self, side: Side, key: &[u8], time: i64) -> Result<()> {
        let place = place(time, side, key);
        if self.store.get(&place)?.is_some() { self.store.delete(&place) } else { Ok(()) }
    }

    /// The earliest time at which a record's window has closed, or the end of time if there is no record.
    pub(super) fn next_closing(&mut self) -> Result<i64> {
        let (window, mut closing) = (self.window, i64::MAX);
        for row in self.store.range(Bytes::copy_from_slice(&self.earliest.get().to_be_bytes())..)? {
            let (time, side, _) = read_place(&row?.0)?;
            closing = closing.min(window.open_until(side, time).saturating_add(1));
            if [Side::Left, Side::Right].iter().all(|&side| window.open_until(side, time) >= closing - 1) {
                break;
            }
        }
        Ok(closing)
    }

    /// Hands each record whose window has closed to `emit`, with its side, and forgets it.
    /// `arriving` is the side of the record that has moved the time, if one has.
    pub(super) fn release(
        &mut self,
        now: i64,
        arriving: Option<Side>,
        mut emit: impl FnMut(Side, Record<&[u8], &Bytes>) -> Result<()>,
    ) -> Result<()> {
        let window = self.window;
        let is_open = |side, time: i64| window.open_until(side, time) >= now;
        if self.watched.get() >= 0 && arriving.is_some_and(|side| is_open(side, self.watched.get())) {
            return Ok(());
        }
        self.watched.set(i64::MAX);
        let (from, mut found_open) = (self.earliest.get(), [false; 2]);
        self.earliest.set(i64::MAX);
        for row in self.store.range(Bytes::copy_from_slice(&from.to_be_bytes())..)? {
            let (place, list) = row?;
            let (time, side, key) = read_place(&place)?;
            self.watched.set(time);
            if found_open == [true; 2] {
                break;
            }
            if is_open(side, time) {
                found_open[side as usize] = true;
                self.earliest.set(self.earliest.get().min(time));
                continue;
            }
            for mut value in read_list(list)? {
                let headers = if value.get_u8() & HAS_HEADERS == 0 {
                    Some(Bytes::new())
                } else {
                    take_blob(&mut value).flatten()
                };
                let headers = headers.map(|wire| Headers::from_wire(&wire, &wire)).ok_or_else(misshapen)?;
                emit(side, Record { key, value: &value, timestamp: time, headers })?;
            }
            self.store.delete(&place)?;
        }
        Ok(())
    }
}

fn place(time: i64, side: Side, key: &[u8]) -> Bytes {
    [&time.to_be_bytes()[..], &[side as u8], key].concat().into()
}

fn read_place(place: &[u8]) -> Result<(i64, Side, &[u8])> {
    let Some((time, [side, key @ ..])) = place.split_first_chunk() else { return Err(misshapen()) };
    Ok((i64::from_be_bytes(*time), if *side == Side::Left as u8 { Side::Left } else { Side::Right }, key))
}

/// Each element, which is the side and the value.
fn read_list(mut list: Bytes) -> Result<Vec<Bytes>> {
    let (Ok(LIST_OF_BLOBS), Ok(count)) = (list.try_get_u8(), list.try_get_u32()) else { return Err(misshapen()) };
    (0..count)
        .map(|_| take_blob(&mut list).flatten().filter(|element| !element.is_empty()).ok_or_else(misshapen))
        .collect()
}
