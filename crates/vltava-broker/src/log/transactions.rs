//! What a log remembers of transactions: where the open ones start, and where the aborted ones lie.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use vltava_wire::messages::AbortedTransaction;
use vltava_wire::records::BatchHeader;

use super::Marker;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Abort {
    producer_id: i64,
    first_offset: i64,
    marker_offset: i64,
    /// No transaction that was aborted later starts below this offset, which is what ends a search.
    stable_offset: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transactions {
    /// First offsets, by producer id.
    open: BTreeMap<i64, i64>,
    /// In the order of their markers.
    aborts: Vec<Abort>,
}

impl Transactions {
    /// The ids of the producers whose transactions are open.
    pub(crate) fn open(&self) -> impl Iterator<Item = i64> {
        self.open.keys().copied()
    }

    pub(crate) fn is_open(&self, producer_id: i64) -> bool {
        self.open.contains_key(&producer_id)
    }

    pub(super) fn first_open_offset(&self) -> Option<i64> {
        self.open.values().copied().min()
    }

    /// The aborted transactions that reach into `offsets`.
    pub(super) fn aborted_within(&self, offsets: Range<i64>) -> impl Iterator<Item = AbortedTransaction> {
        let first = self.aborts.partition_point(|abort| abort.marker_offset < offsets.start);
        let last = self.aborts.partition_point(|abort| abort.stable_offset < offsets.end);
        let candidates = self.aborts.iter().take(last + 1).skip(first);
        candidates
            .filter(move |abort| abort.first_offset < offsets.end)
            .map(|&Abort { producer_id, first_offset, .. }| AbortedTransaction { producer_id, first_offset })
    }

    /// Whether a batch of records belongs to a transaction that was aborted.
    pub(super) fn is_aborted(&self, header: &BatchHeader) -> bool {
        let mut aborted = self.aborted_within(header.base_offset..header.next_offset());
        header.is(BatchHeader::TRANSACTIONAL) && aborted.any(|abort| abort.producer_id == header.producer.id)
    }

    pub(super) fn note(&mut self, header: &BatchHeader, body: &[u8]) {
        if let Some(Marker { producer_id, commit, .. }) = Marker::read(header, body) {
            if let Some(first_offset) = self.open.remove(&producer_id).filter(|_| !commit) {
                let stable_offset = self.first_open_offset().unwrap_or(header.next_offset());
                self.aborts.push(Abort { producer_id, first_offset, marker_offset: header.base_offset, stable_offset });
            }
        } else if header.is(BatchHeader::TRANSACTIONAL) && header.count > 0 {
            self.open.entry(header.producer.id).or_insert(header.base_offset);
        }
    }

    /// Forgets the aborted transactions that end below `offset`, whose records must be gone.
    pub(super) fn forget_below(&mut self, offset: i64) {
        self.aborts.drain(..self.aborts.partition_point(|abort| abort.marker_offset < offset));
    }

    /// A transaction whose abort marker is lost is open again.
    pub(super) fn forget_from(&mut self, offset: i64) {
        let undone = self.aborts.extract_if(.., |abort| abort.marker_offset >= offset);
        self.open.extend(undone.map(|abort| (abort.producer_id, abort.first_offset)));
        self.open.retain(|_, first_offset| *first_offset < offset);
    }
}
