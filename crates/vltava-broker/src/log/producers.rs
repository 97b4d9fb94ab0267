//! What a log remembers of idempotent producers, to notice a repeated or a missing batch.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use vltava_wire::ErrorCode;
use vltava_wire::records::{BatchHeader, ProducerStamp, next_sequence};

use crate::limits;
use crate::refusal::Refusal;

/// A producer has at most this many batches in flight.
const REMEMBERED_BATCHES: usize = 5;

/// How long a silent producer is remembered, as Kafka's `producer.id.expiration.ms`.
const EXPIRY_MS: i64 = 24 * 60 * 60 * 1000;

/// Where a batch went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Appended {
    pub(crate) base_offset: i64,
    pub(crate) max_timestamp: i64,
}

impl Appended {
    pub(super) fn of(header: &BatchHeader) -> Self {
        Self { base_offset: header.base_offset, max_timestamp: header.max_timestamp }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Sequences {
    first: i32,
    last: i32,
}

impl Sequences {
    fn of(header: &BatchHeader) -> Self {
        Self {
            first: header.producer.sequence,
            last: next_sequence(header.producer.sequence, header.last_offset_delta),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Producer {
    epoch: i16,
    last_heard: i64,
    /// Whether it was a marker that brought the epoch.
    is_epoch_unused: bool,
    batches: VecDeque<(Sequences, Appended)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Producers(BTreeMap<i64, Producer>);

impl Producers {
    pub(crate) fn epoch(&self, id: i64) -> Option<i16> {
        self.0.get(&id).map(|known| known.epoch)
    }

    /// `None` if the batch is to be appended, and where it went the first time if it is a repeat.
    pub(super) fn check(&self, header: &BatchHeader, counts_from_zero: bool) -> Result<Option<Appended>, Refusal> {
        let ProducerStamp { id, epoch, sequence } = header.producer;
        let stranger = Producer { epoch, is_epoch_unused: counts_from_zero, ..Producer::default() };
        let known = self.0.get(&id).unwrap_or(&stranger);
        let expected = if epoch < known.epoch {
            let problem = format!("producer {id} sent epoch {epoch}, but has reached epoch {}", known.epoch);
            return Err(Refusal::new(ErrorCode::INVALID_PRODUCER_EPOCH, problem));
        } else if epoch > known.epoch || known.is_epoch_unused {
            0
        } else if let Some((_, appended)) = known.batches.iter().find(|(sent, _)| *sent == Sequences::of(header)) {
            return Ok(Some(*appended));
        } else {
            known.batches.back().map_or(sequence, |(sent, _)| next_sequence(sent.last, 1))
        };
        if sequence != expected {
            let problem = format!("producer {id} sent sequence {sequence} in epoch {epoch}, where {expected} is next");
            return Err(Refusal::new(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, problem));
        }
        Ok(None)
    }

    pub(super) fn note(&mut self, header: &BatchHeader, now: i64) {
        if header.producer.id < 0 {
            return;
        }
        let ProducerStamp { id, epoch, .. } = header.producer;
        let fresh = || Producer { epoch, is_epoch_unused: true, ..Producer::default() };
        let producer = self.0.entry(id).or_insert_with(fresh);
        if producer.epoch != epoch {
            *producer = fresh();
        }
        producer.last_heard = now;
        if !header.is(BatchHeader::CONTROL) {
            if producer.batches.len() >= REMEMBERED_BATCHES {
                producer.batches.pop_front();
            }
            producer.batches.push_back((Sequences::of(header), Appended::of(header)));
            producer.is_epoch_unused = false;
        }
    }

    /// Forgets the producers that have been silent for a day, and the longest silent if there are too many.
    pub(super) fn expire(&mut self, now: i64, is_in_transaction: impl Fn(i64) -> bool) {
        self.0.retain(|&id, producer| now.saturating_sub(producer.last_heard) < EXPIRY_MS || is_in_transaction(id));
        if let Some(excess @ 1..) = self.0.len().checked_sub(limits::PARTITION_PRODUCERS) {
            let idle = self.0.iter().filter(|&(&id, _)| !is_in_transaction(id));
            let mut by_age: Vec<_> = idle.map(|(&id, producer)| (producer.last_heard, id)).collect();
            by_age.sort_unstable();
            for (_, id) in by_age.iter().take(excess) {
                self.0.remove(id);
            }
        }
    }

    pub(super) fn forget_from(&mut self, offset: i64) {
        for producer in self.0.values_mut() {
            producer.batches.retain(|(_, appended)| appended.base_offset < offset);
        }
    }
}
