//! One partition's unacknowledged batches: a state machine with no I/O.
//!
//! Only the oldest batch has a sequence number on record; the others follow from it. Outcomes arrive in the order of
//! sending. After one failure the outcomes still to come say nothing new, so they are ignored, and sending starts over
//! from the oldest batch. The broker recognises whatever it already has.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use vltava_wire::records::{BatchHeader, ProducerStamp, SealedBatch, next_sequence};
use vltava_wire::{BufferPool, ErrorCode, TopicPartition};

use super::Delivered;
use crate::metadata::Route;
use crate::patience::Patience;
use crate::{Error, Result};

/// A broker that has no state for a producer accepts any sequence. If it refused one batch and took the next, the
/// first would be shut out for good. So batches overlap only this soon after an acknowledgement.
const KNOWN_TO_BROKER_FOR: Duration = Duration::from_secs(10);

pub(super) type Receipt = oneshot::Sender<Result<Delivered>>;

#[derive(Debug)]
struct Pending {
    batch: SealedBatch,
    /// Of the pieces of a split batch, only the last has the receipt.
    receipt: Option<Receipt>,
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
}

impl Queue {
    pub(super) fn new(partition: TopicPartition, patience: Patience) -> Self {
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
        }
    }

    /// Numbers the next batches for a transaction. The epoch changes only while no batch is waiting.
    pub(super) fn enter_transaction(&mut self, first: ProducerStamp) {
        if self.stamp.is_none_or(|stamp| (stamp.id, stamp.epoch) != (first.id, first.epoch)) {
            (self.stamp, self.is_transactional, self.acknowledged_at) = (Some(first), true, None);
        }
    }

    pub(super) fn push(&mut self, batch: SealedBatch, receipt: Receipt) {
        self.pending.push_back(Pending { batch, receipt: Some(receipt) });
    }

    /// When a pause after a failure ends.
    pub(super) fn waits_until(&self, now: Instant) -> Option<Instant> {
        self.patience.waits_until(now)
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
        let may_overlap = self.acknowledged_at.is_some_and(|at| now - at < KNOWN_TO_BROKER_FOR);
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
        batch.header.producer = ProducerStamp { sequence: earlier.fold(stamp.sequence, next_sequence), ..stamp };
        if self.is_transactional {
            batch.header.attributes |= BatchHeader::TRANSACTIONAL;
        }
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
        let Some(oldest) = self.pending.front().map(|oldest| &oldest.batch) else { return };
        let verdict = match error.code() {
            Some(ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE)
                if oldest.header.count > 1 && oldest.size() < self.too_large =>
            {
                self.too_large = oldest.size();
                return;
            }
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
        if let Err(error) = verdict {
            // Later batches fail too, or they would overtake this one when its sender tries again.
            for receipt in self.pending.drain(..).filter_map(|pending| pending.receipt) {
                let _ = receipt.send(Err(error.clone()));
            }
            self.start_new_sequence();
        }
    }

    fn acknowledge(&mut self, base_offset: i64, now: Instant) {
        let (Some(Pending { batch, receipt }), Some(stamp), Some((route, _))) =
            (self.pending.pop_front(), &mut self.stamp, &self.route)
        else {
            return;
        };
        stamp.sequence = next_sequence(stamp.sequence, batch.header.count);
        self.acknowledged_at = Some(now);
        self.patience.reset();
        if let Some(receipt) = receipt {
            let next_offset = (base_offset >= 0).then(|| base_offset.saturating_add(batch.header.count.into()));
            let _ =
                receipt.send(Ok(Delivered { next_offset, leader_epoch: route.leader_epoch, topic_id: route.topic_id }));
        }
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
                    self.pending.insert(self.in_flight, Pending { batch: first, receipt: None });
                }
                // It goes whole, and the broker's refusal becomes its outcome.
                Err(cause) => return tracing::warn!("cannot split a batch for {}: {cause}", self.partition),
            }
        }
    }

    /// A higher epoch also shuts out any copy of an old batch that is still on its way.
    fn start_new_sequence(&mut self) {
        let Some(stamp) = self.stamp.filter(|_| !self.is_transactional) else { return };
        self.stamp = stamp.epoch.checked_add(1).map(|epoch| ProducerStamp { epoch, sequence: 0, ..stamp });
        self.spent_id = self.stamp.is_none().then_some(stamp.id);
    }
}

#[cfg(test)]
mod tests {
    use vltava_host::Backoff;
    use vltava_wire::Uuid;
    use vltava_wire::records::{BatchBuilder, Compression, RawRecord};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    struct Rig {
        queue: Queue,
        now: Instant,
    }

    impl Rig {
        fn new(epoch: i16, sequence: i32) -> Self {
            let patience = Patience::new(Backoff::new(SECOND / 10, SECOND), 60 * SECOND);
            let mut rig = Self { queue: Queue::new(TopicPartition::new("t", 0), patience), now: Instant::now() };
            rig.prepare(ProducerStamp { id: 1, epoch, sequence });
            rig
        }

        fn prepare(&mut self, identity: ProducerStamp) {
            let route = Route { address: "leader".into(), leader_epoch: 0, topic_id: Uuid(1) };
            self.queue.prepare(route, self.now + 300 * SECOND, Some(identity));
        }

        fn push(&mut self, records: usize) -> oneshot::Receiver<Result<Delivered>> {
            let mut builder = BatchBuilder::default();
            (0..records).for_each(|_| builder.push(&RawRecord { value: Some(&[0; 100]), ..RawRecord::default() }));
            let (receipt, outcome) = oneshot::channel();
            self.queue.push(builder.seal(Compression::None, &BufferPool::new(0)).unwrap(), receipt);
            outcome
        }

        /// The epoch, sequence and count of every batch that may go now.
        fn send(&mut self) -> Vec<(i16, i32, i32)> {
            std::iter::from_fn(|| self.queue.next_batch(self.now, usize::MAX, &BufferPool::new(0)))
                .map(|batch| (batch.header.producer.epoch, batch.header.producer.sequence, batch.header.count))
                .collect()
        }

        fn accept(&mut self, base_offset: i64) {
            self.queue.settle(Ok(base_offset), self.now, 0);
        }

        /// Refuses the oldest batch in flight, lets the pause pass, and finds the leader again.
        fn refuse(&mut self, code: ErrorCode) {
            self.queue.settle(Err(Error::refused("t", code)), self.now, 0);
            self.now += SECOND;
            self.prepare(ProducerStamp { id: 1, epoch: 0, sequence: 0 });
        }
    }

    #[test]
    fn the_sequence_wraps_from_the_maximum_to_zero() {
        let mut rig = Rig::new(0, i32::MAX - 1);
        let _outcomes = [rig.push(1), rig.push(1), rig.push(1)];
        assert_eq!(rig.send(), [(0, i32::MAX - 1, 1)]);
        rig.accept(0);
        assert_eq!(rig.send(), [(0, i32::MAX, 1), (0, 0, 1)]);
    }

    #[test]
    fn a_spent_epoch_takes_a_new_producer_id() {
        let mut rig = Rig::new(i16::MAX, 7);
        let _outcome = rig.push(1);
        rig.send();
        rig.refuse(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        assert!(rig.queue.needs_preparing(rig.now) && rig.send().is_empty());
        rig.prepare(ProducerStamp { id: 2, epoch: 0, sequence: 0 });
        assert_eq!(rig.send(), [(0, 0, 1)]);
    }

    #[test]
    fn the_first_batch_goes_alone_until_it_is_acknowledged() {
        let mut rig = Rig::new(0, 0);
        let _outcomes = [rig.push(2), rig.push(3), rig.push(1)];
        assert_eq!(rig.send(), [(0, 0, 2)]);
        rig.refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        assert_eq!(rig.send(), [(0, 0, 2)]);
        rig.accept(0);
        assert_eq!(rig.send(), [(0, 2, 3), (0, 5, 1)]);
    }

    #[test]
    fn after_a_failure_everything_in_flight_is_repeated_with_the_same_numbers() {
        let mut rig = Rig::new(0, 0);
        let [_, mut second, mut third] = [rig.push(1), rig.push(1), rig.push(1)];
        rig.send();
        rig.accept(10);
        assert_eq!(rig.send().len(), 2);
        rig.refuse(ErrorCode::NOT_ENOUGH_REPLICAS);
        assert_eq!(rig.send(), []);
        rig.refuse(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        assert_eq!(rig.send(), [(0, 1, 1)]);
        rig.accept(11);
        assert_eq!(rig.send(), [(0, 2, 1)]);
        assert_eq!(second.try_recv().unwrap().unwrap().next_offset, Some(12));
        assert!(third.try_recv().is_err());
    }

    #[test]
    fn a_split_batch_is_acknowledged_with_its_last_piece() {
        let mut rig = Rig::new(0, 0);
        let mut outcome = rig.push(5);
        rig.send();
        rig.refuse(ErrorCode::MESSAGE_TOO_LARGE);
        assert_eq!(rig.send(), [(0, 0, 2)]);
        rig.accept(0);
        assert!(outcome.try_recv().is_err());
        assert_eq!(rig.send(), [(0, 2, 3)]);
        rig.accept(2);
        assert_eq!(outcome.try_recv().unwrap().unwrap().next_offset, Some(5));
    }

    #[test]
    fn one_record_that_is_too_large_fails_with_all_behind_it() {
        let mut rig = Rig::new(0, 0);
        let outcomes = [rig.push(1), rig.push(1)];
        rig.send();
        rig.refuse(ErrorCode::MESSAGE_TOO_LARGE);
        for mut outcome in outcomes {
            assert_eq!(outcome.try_recv().unwrap().unwrap_err().code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
        }
        let _later = rig.push(1);
        assert_eq!(rig.send(), [(1, 0, 1)]);
    }
}
