//! What one instance asks of another's stores, or of its own.
//!
//! They travel in Kafka's encoding, after a version; a later version may only add to the end. Keys and values stay
//! bytes, so the instance that answers runs none of the user's code.

#![allow(unreachable_pub, reason = "the macro is made for public messages")]

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bytes::Bytes;
use vltava_state::Span;
use vltava_wire::{Field, Reader, Writer, structures};

use super::refusal;
use crate::Result;

const VERSION: i16 = 1;

structures! {
    Request {
        password: Bytes,
        store: String,
        fingerprint: i64,
        partitions: Vec<i32>,
        max_lag: i64,
        demands: Vec<Demand>,
        criteria: Criteria,
    }
    Demand {
        topic: String,
        partition: i32,
        offset: i64,
    }
    Criteria {
        lowest: Edge,
        highest: Edge,
        first_time: i64,
        last_time: i64,
        is_backwards: bool,
        after: Option<Bytes>,
        after_partition: i32,
        most_rows: i32,
        most_bytes: i32,
    }
    Edge {
        key: Option<Bytes>,
        is_included: bool,
    }
    Response {
        parts: Vec<Part>,
    }
    Part {
        partition: i32,
        obstacle: Option<String>,
        is_behind: bool,
        lag: i64,
        rows: Vec<Found>,
        frontier: Option<Bytes>,
    }
    Found {
        place: Bytes,
        key: Bytes,
        value: Bytes,
        timestamp: i64,
        until: i64,
    }
}

/// For a `max_lag` or a `lag`, the active task's copy; for `until`, the latest version.
pub(super) const NONE: i64 = -1;

impl Criteria {
    pub(super) fn keys(&self) -> Span {
        (self.lowest.bound(), self.highest.bound())
    }

    /// The key, if it is for only one.
    pub(super) fn only_key(&self) -> Option<&Bytes> {
        self.lowest.key.as_ref().filter(|_| self.lowest.is_included && self.lowest == self.highest)
    }
}

impl Edge {
    fn bound(&self) -> Bound<Vec<u8>> {
        self.key
            .as_deref()
            .map_or(Unbounded, |key| if self.is_included { Included(key.into()) } else { Excluded(key.into()) })
    }
}

impl From<Bound<Vec<u8>>> for Edge {
    fn from(bound: Bound<Vec<u8>>) -> Self {
        let is_included = matches!(bound, Included(_));
        Self { key: if let Included(key) | Excluded(key) = bound { Some(key.into()) } else { None }, is_included }
    }
}

pub(super) fn pack(message: &impl Field) -> Result<Bytes> {
    let mut writer = Writer::new(VERSION, false);
    VERSION.write(&mut writer);
    message.write(&mut writer);
    Ok(writer.finish().map_err(|cause| refusal(format!("cannot write a query's message: {cause}")))?.join())
}

pub(super) fn unpack<T: Field>(bytes: Bytes) -> Result<T> {
    let mut reader = Reader::new(bytes, VERSION, false);
    let message = i16::read(&mut reader).and_then(|_version| T::read(&mut reader));
    message.map_err(|cause| refusal(format!("cannot read a query's message: {cause}")))
}
