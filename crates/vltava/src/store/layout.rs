//! How rows are arranged on disk.
//!
//! A row's value there is its timestamp and then its bytes. In the changelog, as in Java's, the value is bare and the
//! timestamp is the record's.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bytes::{Buf, Bytes};
use vltava_state::Store;
pub(super) use vltava_state::{Span, borrow, prefix_span};
use vltava_wire::records::RawRecord;

use super::segments::Segments;
use super::versions;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// By the row's key.
    Plain,
    Segmented(Segments),
    Versioned {
        history_ms: i64,
    },
}

/// A row as the disk has it.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(crate) value: Bytes,
    pub(crate) timestamp: i64,
}

impl Stored {
    pub(crate) fn parse(mut value: Bytes) -> Result<Self> {
        let timestamp = value.try_get_i64().map_err(|_| misshapen())?;
        Ok(Self { value, timestamp })
    }

    pub(super) fn copy((value, timestamp): (&[u8], i64)) -> Self {
        Self { value: Bytes::copy_from_slice(value), timestamp }
    }
}

/// A row's bytes and its timestamp, where they lie.
#[inline]
pub(super) fn split_row(row: &[u8]) -> Result<(&[u8], i64)> {
    let (timestamp, value) = row.split_first_chunk().ok_or_else(misshapen)?;
    Ok((value, i64::from_be_bytes(*timestamp)))
}

/// Buffers that writes reuse.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) key: Vec<u8>,
    value: Vec<u8>,
}

impl Layout {
    /// Differs between layouts that could not read each other's files.
    pub(super) fn fingerprint(self) -> u64 {
        match self {
            Self::Plain => 0,
            Self::Versioned { .. } => 1,
            Self::Segmented(segments) => segments.fingerprint(),
        }
    }

    /// Whether one kind of handle reads both.
    pub(crate) fn is_of_kind(self, other: Self) -> bool {
        match (self, other) {
            (Self::Segmented(own), Self::Segmented(other)) => own.size_ms.is_some() == other.size_ms.is_some(),
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }

    pub(super) fn has_sessions(self) -> bool {
        matches!(self, Self::Segmented(Segments { size_ms: None, .. }))
    }

    pub(crate) fn expires(self) -> bool {
        self != Self::Plain
    }

    /// The earliest time that has not expired, by the store's time and the earliest that has yet to be emitted.
    #[inline]
    pub(super) fn horizon(self, now: i64, held_from: i64) -> i64 {
        let horizon = match self {
            Self::Plain => 0,
            Self::Versioned { history_ms } => now.saturating_sub(history_ms),
            // Closed windows stay for one more segment, where a late record can still merge with them.
            Self::Segmented(segments) if segments.emits_on_close => {
                (segments.segment(now.saturating_sub(segments.retention_ms).min(held_from)) - 1) * segments.length_ms()
            }
            Self::Segmented(segments) => now.saturating_sub(segments.retention_ms).saturating_add(1),
        };
        horizon.max(0)
    }

    /// Removes what no read from `horizon` on can see.
    pub(crate) fn expire(self, store: &mut Store, horizon: i64) -> Result<()> {
        match self {
            Self::Plain => Ok(()),
            Self::Segmented(segments) => Ok(store.forget_below(&segments.segment(horizon).to_be_bytes())?),
            Self::Versioned { .. } => versions::prune(store, horizon),
        }
    }

    /// The keys on disk that [`Layout::apply`] would write.
    pub(super) fn places(self, record: &RawRecord<'_>) -> Result<Vec<Vec<u8>>> {
        let Some(key) = record.key else { return Ok(Vec::new()) };
        match self {
            Self::Plain => Ok(vec![key.into()]),
            Self::Segmented(segments) => segments.places(key),
            Self::Versioned { .. } => Ok(versions::places(key, record.timestamp).into()),
        }
    }

    /// Applies one record of a changelog. Like Java, it passes over a record without a key.
    #[inline]
    pub(crate) fn apply(self, store: &mut Store, record: &RawRecord<'_>, scratch: &mut Scratch) -> Result<()> {
        let Some(key) = record.key else { return Ok(()) };
        let timestamp = match self {
            // A session's timestamp is its end, whatever its changelog record says.
            Self::Segmented(sessions @ Segments { size_ms: None, .. }) => sessions.split(key)?.1,
            _ => record.timestamp,
        };
        let stamped = record.value.map(|value| {
            scratch.value.clear();
            scratch.value.extend_from_slice(&timestamp.to_be_bytes());
            scratch.value.extend_from_slice(value);
            &scratch.value[..]
        });
        match self {
            Self::Plain => Ok(store.put(key, stamped)?),
            Self::Segmented(segments) => segments.put(store, key, stamped, &mut scratch.key),
            Self::Versioned { .. } => versions::put(store, key, record.timestamp, stamped),
        }
    }
}

/// Appends a key so that keys keep their order, whatever follows them: a zero becomes `00 FF`, and `00 00` ends it.
#[inline]
pub(super) fn push_delimited(out: &mut Vec<u8>, key: &[u8]) {
    if key.iter().fold(false, |has_zero, &byte| has_zero | (byte == 0)) {
        for &byte in key {
            out.push(byte);
            out.extend((byte == 0).then_some(0xff));
        }
    } else {
        out.extend_from_slice(key);
    }
    out.extend_from_slice(&[0, 0]);
}

/// The places that begin with `prefix` and go on with one of `keys`, [delimited](push_delimited).
pub(super) fn delimited_span(prefix: &[u8], keys: &Span) -> Span {
    let around = |key: Option<&Vec<u8>>| {
        let mut prefix = prefix.to_vec();
        key.inspect(|key| push_delimited(&mut prefix, key));
        prefix_span(&prefix)
    };
    let lower = match &keys.0 {
        Included(key) => around(Some(key)).0,
        Excluded(key) => opposite(around(Some(key)).1),
        Unbounded => around(None).0,
    };
    let upper = match &keys.1 {
        Included(key) => around(Some(key)).1,
        Excluded(key) => opposite(around(Some(key)).0),
        Unbounded => around(None).1,
    };
    (lower, upper)
}

fn opposite(bound: Bound<Vec<u8>>) -> Bound<Vec<u8>> {
    match bound {
        Included(key) => Excluded(key),
        Excluded(key) => Included(key),
        Unbounded => Unbounded,
    }
}

/// Undoes [`push_delimited`] at the front of `bytes`, and gives what follows.
pub(super) fn take_delimited<'a>(mut bytes: &'a [u8], key: &mut Vec<u8>) -> Result<&'a [u8]> {
    loop {
        let (part, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).ok_or_else(misshapen)?);
        key.extend_from_slice(part);
        match rest {
            [0, 0, rest @ ..] => return Ok(rest),
            [0, 0xff, rest @ ..] => bytes = rest,
            _ => return Err(misshapen()),
        }
        key.push(0);
    }
}

#[cold]
pub(crate) fn misshapen() -> Error {
    Error::new(
        ErrorKind::State,
        "a row does not have the shape of its kind of store; was the name used for another kind?",
    )
}
