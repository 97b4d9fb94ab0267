//! Records that are kept out of their batches for as long as they might be taken back.

use std::ops::Range;

use vltava_wire::records::RawRecord;

#[derive(Debug, Default)]
pub(super) struct Withheld {
    bytes: Vec<u8>,
    records: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    batch: usize,
    timestamp: i64,
    /// The key, the value and the headers.
    parts: [Option<Range<usize>>; 3],
}

impl Withheld {
    pub(super) fn count(&self) -> usize {
        self.records.len()
    }

    pub(super) fn push(&mut self, batch: usize, record: &RawRecord<'_>) {
        let parts = [record.key, record.value, Some(record.headers)].map(|part| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(part?);
            Some(start..self.bytes.len())
        });
        self.records.push(Entry { batch, timestamp: record.timestamp, parts });
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.records.truncate(count);
        self.bytes.truncate(self.records.last().and_then(|last| last.parts[2].as_ref()).map_or(0, |last| last.end));
    }

    /// Each record, after the number of its batch.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, RawRecord<'_>)> {
        self.records.iter().map(|Entry { batch, timestamp, parts }| {
            let [key, value, headers] = parts.clone().map(|part| part.map(|range| &self.bytes[range]));
            (*batch, RawRecord { timestamp: *timestamp, key, value, headers: headers.unwrap_or_default() })
        })
    }
}
