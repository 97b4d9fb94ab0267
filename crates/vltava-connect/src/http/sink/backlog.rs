//! The records that a sink has been given and has not yet delivered, and the requests that they make.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use vltava::{Bytes, Record};

use crate::Batch;
use crate::http::digest::fingerprint;
use crate::http::{JSON, JSON_LINES};

#[derive(Clone, Copy, Debug)]
pub(super) struct Batching {
    pub(super) records: usize,
    pub(super) bytes: usize,
    pub(super) linger: Duration,
    pub(super) has_ids: bool,
}

/// How a body holds its records.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Array,
    Lines,
    Single,
}

impl Shape {
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Array | Self::Single => JSON,
            Self::Lines => JSON_LINES,
        }
    }

    /// What comes before, between and after them.
    fn punctuation(self) -> [&'static str; 3] {
        match self {
            Self::Array => ["[", ",", "]"],
            Self::Lines => ["", "\n", "\n"],
            Self::Single => ["", "", ""],
        }
    }
}

/// What is posted at once.
#[derive(Clone)]
pub(super) struct Parcel {
    /// It depends on the topic, the partition and every offset, and on nothing else.
    pub(super) key: String,
    pub(super) body: Bytes,
    pub(super) offsets: Vec<i64>,
}

pub(super) struct Entry<K, V> {
    pub(super) offset: i64,
    pub(super) record: Record<K, V>,
    json: serde_json::Result<String>,
    arrived: Instant,
}

pub(super) struct Backlog<K, V> {
    /// The inlet's key.
    origin: String,
    shape: Shape,
    batching: Batching,
    entries: VecDeque<Entry<K, V>>,
    /// Those of the latest batch.
    end: i64,
    is_last: bool,
}

impl<K, V: Serialize> Backlog<K, V> {
    pub(super) fn new(origin: &str, shape: Shape, batching: Batching) -> Self {
        Self { origin: origin.into(), shape, batching, entries: VecDeque::new(), end: 0, is_last: false }
    }

    pub(super) fn extend(&mut self, Batch { records, end, is_last }: Batch<K, V>) {
        let arrived = Instant::now();
        for (offset, record) in records {
            self.entries.push_back(Entry { json: self.json(offset, &record.value), offset, record, arrived });
        }
        (self.end, self.is_last) = (end, is_last);
    }

    fn json(&self, offset: i64, value: &V) -> serde_json::Result<String> {
        let mut json = serde_json::to_string(value)?;
        // Raw JSON keeps the line breaks that it came with. None can be within a string.
        if json.contains(['\n', '\r']) {
            json = json.replace(['\n', '\r'], " ");
        }
        Ok(if self.batching.has_ids { format!(r#"{{"id":"{}+{offset}","value":{json}}}"#, self.origin) } else { json })
    }

    /// How many records the next request can take, and how much longer it may wait for others.
    pub(super) fn next_batch(&self) -> (usize, Duration) {
        let Some(first) = self.entries.front() else { return (0, Duration::MAX) };
        let [before, between, after] = self.shape.punctuation().map(str::len);
        let sizes =
            self.entries.iter().map_while(|entry| entry.json.as_ref().ok()).scan(before + after, |bytes, json| {
                let size = *bytes + json.len();
                *bytes = size + between;
                Some(size)
            });
        let count = sizes.take(self.batching.records).take_while(|&size| size <= self.batching.bytes).count().max(1);
        let is_due = count < self.entries.len() || count >= self.batching.records || self.is_last;
        (count, if is_due { Duration::ZERO } else { self.batching.linger.saturating_sub(first.arrived.elapsed()) })
    }

    /// Whether it has been given all that there is up to that offset.
    pub(super) fn reaches(&self, offset: i64) -> bool {
        self.end > offset || self.is_last
    }

    pub(super) fn begins_with(&self, offsets: &[i64]) -> bool {
        self.entries.iter().take(offsets.len()).map(|entry| &entry.offset).eq(offsets)
    }

    /// The first so many records. One that cannot be JSON is a batch by itself, and this says why it cannot.
    pub(super) fn parcel(&self, count: usize) -> Result<Parcel, &serde_json::Error> {
        let (entries, [before, between, after]) = (self.entries.iter().take(count), self.shape.punctuation());
        let values = entries.clone().map(|entry| entry.json.as_deref()).collect::<Result<Vec<_>, _>>()?;
        let offsets = Vec::from_iter(entries.map(|entry| entry.offset));
        let name = offsets.iter().flat_map(|offset| offset.to_be_bytes()).chain(self.origin.bytes());
        let body = [before, &values.join(between), after].concat().into();
        Ok(Parcel { key: fingerprint(&Vec::from_iter(name)), body, offsets })
    }

    /// Keeps the batches that follow within so many bytes.
    pub(super) fn limit(&mut self, bytes: usize) {
        self.batching.bytes = self.batching.bytes.min(bytes);
    }

    pub(super) fn take(&mut self, count: usize) -> impl Iterator<Item = Entry<K, V>> {
        self.entries.drain(..count)
    }

    /// The offset before which it has nothing left.
    pub(super) fn start(&self) -> i64 {
        self.entries.front().map_or(self.end, |entry| entry.offset)
    }
}
