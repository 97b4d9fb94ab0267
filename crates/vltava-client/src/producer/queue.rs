//! One partition's unacknowledged batches: a state machine with no I/O.
//!
//! Only the oldest batch has a sequence number on record; the others follow from it. Outcomes arrive in the order of
//! sending. After one failure the outcomes still to come say nothing new, so they are ignored, and sending starts over
//! from the oldest batch. The broker recognises whatever it already has.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use vltava_wire::records::{BatchHeader, ProducerStamp, SealedBatch, next_sequence};
use vltava_wire::{BufferPool, ErrorCode, TopicPartition};

use super::receipt::{Delivered, Receipt};
use crate::metadata::Route;
use crate::patience::Patience;
use crate::{Error, Result};

/// A broker that has no state for a producer accepts any sequence. If it refused one batch and took the next, the
/// first would be shut out for good. So batches overlap only this soon after an acknowledgement.
const KNOWN_TO_BROKER_FOR: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Pending {
    batch: SealedBatch,
    receipt: Receipt,
    /// How often it has been sent.
    attempts: u32,
}

#[derive(Debug)]
pub(super) struct Queue {
    partition: TopicPartition,
    pending: VecDeque<Pending>,
    /// The oldest batch's stamp. `None` until the producer has an id, and again once the epoch has run out.
    stamp: Option<ProducerStamp>,
    spent_id: Option<i64>,
    /// If so, only the coordinator may change the epoch.
    is_transactional: bool,
    route: Option<(Route, Instant)>,
    in_flight: usize,
    ignored_outcomes: usize,
    acknowledged_at: Option<Instant>,
    /// The size of the smallest batch that the topic has refused.
    too_large: usize,
    patience: Patience,
    retries: u32,
    last_failure: Option<Error>,
}

impl Queue {
    pub(super) fn new(partition: TopicPartition, patience: Patience, retries: u32) -> Self {
        Self {
            partition,
            pending: VecDeque::new(),
            stamp: None,
            spent_id: None,
            is_transactional: false,
            route: None,
            in_flight: 0,
            ignored_outcomes: 0,
            acknowledged_at: None,
            too_large: usize::MAX,
            patience,
            retries,
            last_failure: None,
        }
    }

    /// Numbers the next batches for a transaction. The epoch changes only while no batch is waiting.
    pub(super) fn enter_transaction(&mut self, first: ProducerStamp) {
        if self.stamp.is_none_or(|stamp| (stamp.id, stamp.epoch) != (first.id, first.epoch)) {
            (self.stamp, self.is_transactional, self.acknowledged_at) = (Some(first), true, None);
        }
    }

    pub(super) fn push(&mut self, batch: SealedBatch, receipt: Receipt) {
        self.pending.push_back(Pending { batch, receipt, attempts: 0 });
    }

    /// When a pause after a failure ends, or the oldest batch's time is up.
    pub(super) fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.pending.front().and_then(|oldest| oldest.receipt.deadline()).into_iter().chain(self.waits_until(now)).min()
    }

    /// Gives up the batches whose time is up. `timeout` is how long they had.
    pub(super) fn expire(&mut self, now: Instant, timeout: Duration) {
        let is_late = |pending: &&Pending| pending.receipt.deadline().is_some_and(|deadline| deadline <= now);
        let late = self.pending.iter().take_while(is_late).count();
        if late > 0 {
            let last = self.last_failure.clone();
            let last = last.unwrap_or_else(|| Error::refused(&self.partition, ErrorCode::REQUEST_TIMED_OUT));
            self.patience.reset();
            self.give_up(late.max(self.in_doubt()), &Error::GaveUp { after: timeout, last: Box::new(last) });
        }
    }

    /// Whether it has something to send, but lacks a fresh route or a producer id.
    pub(super) fn needs_preparing(&self, now: Instant) -> bool {
        let idle = self.in_flight + self.ignored_outcomes == 0 && self.waits_until(now).is_none();
        idle && !self.pending.is_empty() && self.leader(now).is_none()
    }

    /// Whether the producer's current id is of no use to it.
    pub(super) fn needs_new_id(&self, current: Option<ProducerStamp>) -> bool {
        self.stamp.is_none() && current.is_none_or(|current| Some(current.id) == self.spent_id)
    }

    pub(super) fn prepare(&mut self, route: Route, valid_until: Instant, identity: Option<ProducerStamp>) {
        if !self.needs_new_id(identity) {
            self.stamp = self.stamp.or(identity);
        }
        self.route = Some((route, valid_until));
    }

    /// Where its batches go, if it is prepared.
    pub(super) fn leader(&self, now: Instant) -> Option<&Route> {
        self.route
            .as_ref()
            .filter(|(_, valid_until)| self.stamp.is_some() && now <= *valid_until)
            .map(|(route, _)| route)
    }

    /// Stamps the next batch, if one may be sent now and it fits in `room`.
    pub(super) fn next_batch(&mut self, now: Instant, room: usize, buffers: &BufferPool) -> Option<SealedBatch> {
        let is_numbered = self.stamp?.id >= 0;
        let may_overlap = is_numbered && self.acknowledged_at.is_some_and(|at| now - at < KNOWN_TO_BROKER_FOR);
        if self.ignored_outcomes > 0 || self.waits_until(now).is_some() || self.in_flight > 0 && !may_overlap {
            return None;
        }
        self.split_next(buffers);
        let (stamp, next) = (self.stamp?, self.pending.get(self.in_flight)?);
        if next.batch.size() > room {
            return None;
        }
        let earlier = self.pending.iter().take(self.in_flight).map(|pending| pending.batch.header.count);
        let mut batch = next.batch.clone();
        if is_numbered {
            batch.header.producer = ProducerStamp { sequence: earlier.fold(stamp.sequence, next_sequence), ..stamp };
        }
        if self.is_transactional {
            batch.header.attributes |= BatchHeader::TRANSACTIONAL;
        }
        let attempts = &mut self.pending.get_mut(self.in_flight)?.attempts;
        *attempts = attempts.saturating_add(1);
        self.in_flight += 1;
        Some(batch)
    }

    /// Takes the outcome of the oldest batch in flight: its base offset, or why it failed.
    pub(super) fn settle(&mut self, outcome: Result<i64>, now: Instant, random: u64) {
        if self.ignored_outcomes > 0 {
            self.ignored_outcomes -= 1;
            return;
        }
        self.in_flight -= 1;
        match outcome {
            Ok(base_offset) => self.acknowledge(base_offset, now),
            Err(error) if error.code() == Some(ErrorCode::DUPLICATE_SEQUENCE_NUMBER) => self.acknowledge(-1, now),
            Err(error) => self.fail(error, now, random),
        }
    }

    /// Notes that the oldest batch could not be sent, or was refused.
    pub(super) fn fail(&mut self, error: Error, now: Instant, random: u64) {
        self.ignored_outcomes += std::mem::take(&mut self.in_flight);
        self.acknowledged_at = None;
        self.last_failure = Some(error.clone());
        let Some(Pending { batch: oldest, receipt, attempts }) = self.pending.front() else { return };
        let (stands_alone, is_spent) = (receipt.deadline().is_some(), *attempts > self.retries);
        let verdict = match error.code() {
            Some(ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE)
                if oldest.header.count > 1 && oldest.size() < self.too_large =>
            {
                self.too_large = oldest.size();
                return;
            }
            _ if is_spent => Err(error),
            // It may have been damaged on the way.
            Some(ErrorCode::CORRUPT_MESSAGE) if *attempts < 3 => self.patience.fail_anyway(error, now, random),
            Some(
                ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
                | ErrorCode::UNKNOWN_PRODUCER_ID
                | ErrorCode::INVALID_PRODUCER_EPOCH,
            ) if !self.is_transactional => {
                tracing::warn!("{error}; starting a new sequence");
                self.start_new_sequence();
                self.patience.fail_anyway(error, now, random)
            }
            _ => self.patience.fail(error, now, random),
        };
        self.route = None;
        let Err(error) = verdict else { return };
        let count = match error.code() {
            // Later batches fail too, or they would overtake this one when its sender tries again.
            _ if !stands_alone || self.is_transactional => self.pending.len(),
            // The broker has refused all that followed, for the gap that this batch left.
            Some(
                ErrorCode::MESSAGE_TOO_LARGE
                | ErrorCode::RECORD_LIST_TOO_LARGE
                | ErrorCode::INVALID_RECORD
                | ErrorCode::INVALID_TIMESTAMP,
            ) => 1,
            _ if is_spent => self.in_doubt(),
            _ => self.pending.len(),
        };
        self.give_up(count, &error);
    }

    /// How many batches the broker may have. In a new sequence it would not know them again.
    fn in_doubt(&self) -> usize {
        self.pending.iter().rposition(|pending| pending.attempts > 0).map_or(0, |last| last + 1)
    }

    fn give_up(&mut self, count: usize, error: &Error) {
        self.ignored_outcomes += std::mem::take(&mut self.in_flight);
        self.acknowledged_at = None;
        for Pending { batch, receipt, .. } in self.pending.drain(..count) {
            receipt.settle(&self.partition, &batch, Err(error.clone()));
        }
        self.start_new_sequence();
    }

    fn waits_until(&self, now: Instant) -> Option<Instant> {
        self.patience.waits_until(now)
    }

    fn acknowledge(&mut self, base_offset: i64, now: Instant) {
        let (Some(Pending { batch, receipt, .. }), Some(stamp), Some((route, _))) =
            (self.pending.pop_front(), &mut self.stamp, &self.route)
        else {
            return;
        };
        stamp.sequence = next_sequence(stamp.sequence, batch.header.count);
        (self.acknowledged_at, self.last_failure) = (Some(now), None);
        self.patience.reset();
        let next_offset = (base_offset >= 0).then(|| base_offset.saturating_add(batch.header.count.into()));
        let delivered = Delivered { next_offset, leader_epoch: route.leader_epoch, topic_id: route.topic_id };
        receipt.settle(&self.partition, &batch, Ok(delivered));
    }

    /// Halves the next batch until it is smaller than any that the topic has refused.
    fn split_next(&mut self, buffers: &BufferPool) {
        while let Some(next) = self.pending.get_mut(self.in_flight)
            && next.batch.size() >= self.too_large
            && next.batch.header.count > 1
        {
            match next.batch.split(buffers) {
                Ok([first, second]) => {
                    next.batch = second;
                    next.attempts = next.attempts.saturating_sub(1);
                    let first =
                        Pending { batch: first, receipt: next.receipt.for_first_piece(), attempts: next.attempts };
                    self.pending.insert(self.in_flight, first);
                }
                // It goes whole, and the broker's refusal becomes its outcome.
                Err(cause) => return tracing::warn!("cannot split a batch for {}: {cause}", self.partition),
            }
        }
    }

    /// A higher epoch also shuts out any copy of an old batch that is still on its way.
    fn start_new_sequence(&mut self) {
        let Some(stamp) = self.stamp.filter(|stamp| stamp.id >= 0 && !self.is_transactional) else { return };
        self.stamp = stamp.epoch.checked_add(1).map(|epoch| ProducerStamp { epoch, sequence: 0, ..stamp });
        self.spent_id = self.stamp.is_none().then_some(stamp.id);
    }
}

#[cfg(test)]
mod tests;
