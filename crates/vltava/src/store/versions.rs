//! The layout of versioned stores.
//!
//! ```text
//! 0, time, key    -> nothing: a queue of the versions that have not been looked at for expiry
//! 1, key, time    -> the version, or nothing at all for a deletion
//! ```
//!
//! A version is needed until the next one is itself older than the history. So each version, on becoming that old,
//! removes those before it.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeInclusive;

use bytes::Bytes;
use vltava_state::Store;

use super::layout::{Span, Stored, delimited_span, misshapen, push_delimited, take_delimited};
use crate::Result;

const QUEUE: u8 = 0;
const VERSIONS: u8 = 1;

/// What became of a write to a versioned store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Put {
    /// It is the key's latest version.
    Latest,
    /// It took its place in the past, and holds until this time.
    Until(i64),
    /// It is older than the history, and was not stored.
    Refused,
}

/// A version's time, and its row unless it is a deletion.
type Version = (i64, Option<Stored>);

pub(super) fn put(store: &mut Store, key: &[u8], time: i64, row: Option<&[u8]>) -> Result<()> {
    let [queued, version] = places(key, time);
    store.put(&queued, Some(&[]))?;
    Ok(store.put(&version, Some(row.unwrap_or_default()))?)
}

/// A version's place in the queue, and its own.
pub(super) fn places(key: &[u8], time: i64) -> [Vec<u8>; 2] {
    [[&[QUEUE][..], &time.max(0).to_be_bytes(), key].concat(), place(key, time)]
}

/// The last version at or before `time`.
pub(super) fn at(store: &Store, key: &[u8], time: i64) -> Result<Option<Version>> {
    let found = store.range((Included(&place(key, 0)), Included(&place(key, time)))).next_back();
    found.filter(|_| time >= 0).map(|entry| parse(entry?)).transpose()
}

/// The time of the first version after `time`.
pub(super) fn after(store: &Store, key: &[u8], time: i64) -> Result<Option<i64>> {
    let found = store.range((Excluded(&place(key, time)), Included(&place(key, i64::MAX)))).next();
    found.map(|entry| Ok(parse(entry?)?.0)).transpose()
}

/// Removes what no read at `horizon` or later can see.
pub(super) fn prune(store: &mut Store, horizon: i64) -> Result<()> {
    let end = [&[QUEUE][..], &horizon.max(0).to_be_bytes()].concat();
    let mut done = Unbounded::<Bytes>;
    loop {
        let next = store.range((done.as_ref().map(|key| &key[..]), Excluded(&end))).next().transpose()?;
        let Some((queued, _)) = next else { return Ok(()) };
        let (time, key) = queued.get(1..).and_then(<[u8]>::split_first_chunk).ok_or_else(misshapen)?;
        let own = place(key, i64::from_be_bytes(*time));
        let versions: Vec<_> = store.range((Included(&place(key, 0)), Included(&own))).collect::<Result<_, _>>()?;
        for (version, _) in versions.iter().filter(|(version, row)| *version != own || row.is_empty()) {
            store.put(version, None)?;
        }
        store.put(&queued, None)?;
        done = Excluded(queued);
    }
}

/// One key's versions with these times.
pub(crate) fn key_span(key: &[u8], times: RangeInclusive<i64>) -> Span {
    (Included(place(key, *times.start())), Included(place(key, *times.end())))
}

/// All versions of a range of keys.
pub(crate) fn keys_span(keys: &Span) -> Span {
    delimited_span(&[VERSIONS], keys)
}

/// The key and the time of the version that lies at `place`.
pub(crate) fn split(place: &[u8]) -> Result<(Vec<u8>, i64)> {
    let mut key = Vec::new();
    let time = take_delimited(place.get(1..).unwrap_or_default(), &mut key)?.try_into().map_err(|_| misshapen())?;
    Ok((key, i64::from_be_bytes(time)))
}

fn place(key: &[u8], time: i64) -> Vec<u8> {
    let mut place = Vec::with_capacity(key.len() + 11);
    place.push(VERSIONS);
    push_delimited(&mut place, key);
    place.extend_from_slice(&time.max(0).to_be_bytes());
    place
}

fn parse((place, row): (Bytes, Bytes)) -> Result<Version> {
    let time = i64::from_be_bytes(*place.last_chunk().ok_or_else(misshapen)?);
    Ok((time, (!row.is_empty()).then(|| Stored::parse(row)).transpose()?))
}
