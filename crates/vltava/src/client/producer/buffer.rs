//! A producer's records between their sending and their outcome. It does no I/O and reads no clock.
//!
//! A partition's outcomes come in the order of its records, so a count is enough to tell whose they are.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use vltava_client::{Accumulator, Error, Parcel, Result, TopicSlot};
use vltava_wire::records::RawRecord;
use vltava_wire::{BufferPool, ErrorCode, TopicPartition};

use super::delivery::Audience;
use crate::client::refusal;
use crate::config::ProducerSettings;

/// One record's claim to an answer.
pub(super) struct Promise {
    pub(super) audience: Audience,
    pub(super) sent_at: Instant,
    /// Its share of `buffer.memory`.
    pub(super) room: OwnedSemaphorePermit,
}

pub(super) struct Buffer {
    batches: Accumulator,
    slots: BTreeMap<Arc<str>, TopicSlot>,
    lanes: BTreeMap<TopicPartition, Lane>,
    sealed: Vec<Parcel>,
    /// How many records it has ever taken. Each has the count before it as its number.
    accepted: u64,
    linger: Duration,
    delivery_timeout: Duration,
    window: usize,
    /// Why it takes no more records, until the transaction is aborted.
    pub(super) doom: Option<Error>,
}

#[derive(Default)]
struct Lane {
    promises: VecDeque<(u64, Promise)>,
    /// How many of the promises belong to each sealed batch. The rest are the open batch's.
    sealed: VecDeque<usize>,
    open_since: Option<Instant>,
}

impl Buffer {
    pub(super) fn new(settings: &ProducerSettings, buffers: BufferPool) -> Self {
        let sending = &settings.sending;
        Self {
            batches: Accumulator::new(settings.batch, buffers),
            slots: BTreeMap::new(),
            lanes: BTreeMap::new(),
            sealed: Vec::new(),
            accepted: 0,
            linger: settings.linger,
            delivery_timeout: sending.delivery_timeout,
            window: if sending.is_idempotent { sending.max_in_flight.min(5) } else { 1 },
            doom: None,
        }
    }

    /// Adds a record, and says whether that began a batch, which may also have filled the one before.
    pub(super) fn accept(
        &mut self,
        (topic, partitions): (&Arc<str>, NonZeroU32),
        chosen: Option<i32>,
        record: &RawRecord<'_>,
        promise: Promise,
    ) -> Result<bool> {
        self.doom.clone().map_or(Ok(()), Err)?;
        let slot = self.slot(topic, partitions)?;
        let number = chosen.unwrap_or_else(|| (self.batches.choose(slot, record.key) % partitions) as i32);
        let partition = TopicPartition::new(topic.clone(), number);
        if !(0..partitions.get().into()).contains(&i64::from(number)) {
            let detail = format!("the topic has {partitions} partitions");
            return Err(refusal(partition, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, &detail));
        }
        let appended = self.batches.append_to(slot, number as u32, record);
        self.collect(appended)?;
        let lane = self.lanes.entry(partition).or_default();
        let is_first = lane.open_since.is_none();
        lane.open_since.get_or_insert(promise.sent_at);
        lane.promises.push_back((self.accepted, promise));
        self.accepted += 1;
        Ok(is_first)
    }

    pub(super) fn accepted(&self) -> u64 {
        self.accepted
    }

    /// Whether each of the first `count` records has had its outcome.
    pub(super) fn has_settled(&self, count: u64) -> bool {
        self.lanes.values().filter_map(|lane| lane.promises.front()).all(|&(number, _)| number >= count)
    }

    /// Takes the batches that are full or have lingered enough, or with `hurry` all of them.
    pub(super) fn take_due(&mut self, now: Instant, hurry: bool) -> Vec<Parcel> {
        let mut closed = Ok(());
        for (at, lane) in &self.lanes {
            let is_due = lane.open_since.is_some() && hurry || self.due_at(lane).is_some_and(|due| due <= now);
            if let Some(&slot) = self.slots.get(&at.topic).filter(|_| is_due) {
                closed = closed.and(self.batches.close(slot, at.partition as u32));
            }
        }
        if self.collect(closed).is_ok() { std::mem::take(&mut self.sealed) } else { Vec::new() }
    }

    /// When [`Buffer::take_due`] will have more, without a new record or outcome.
    pub(super) fn wake_at(&self) -> Option<Instant> {
        self.lanes.values().filter_map(|lane| self.due_at(lane)).min()
    }

    /// Takes the promises of a partition's oldest records.
    pub(super) fn settle(&mut self, partition: &TopicPartition, records: usize) -> Vec<Promise> {
        let Some(lane) = self.lanes.get_mut(partition) else { return Vec::new() };
        if let Some(rest) = lane.sealed.pop_front().filter(|&oldest| oldest > records) {
            lane.sealed.push_front(rest - records);
        }
        lane.promises.drain(..records.min(lane.promises.len())).map(|(_, promise)| promise).collect()
    }

    /// Drops every record, and takes its promise.
    pub(super) fn clear(&mut self) -> Vec<Promise> {
        // A failure to seal drops that batch, so each try gets further.
        while self.batches.take_all().is_err() {}
        self.sealed.clear();
        let lanes = std::mem::take(&mut self.lanes).into_values();
        lanes.flat_map(|lane| lane.promises).map(|(_, promise)| promise).collect()
    }

    /// A batch that could not leave yet stays open, so that batches grow as the broker slows down.
    fn due_at(&self, lane: &Lane) -> Option<Instant> {
        lane.open_since.filter(|_| lane.sealed.len() < self.window).map(|since| since + self.linger)
    }

    fn slot(&mut self, topic: &Arc<str>, partitions: NonZeroU32) -> Result<TopicSlot> {
        match self.slots.get(topic).copied() {
            Some(slot) if slot.partitions() == partitions => return Ok(slot),
            // The new slot has batches of its own, which must not overtake these.
            Some(old) => {
                let closed = (0..old.partitions().get()).try_for_each(|number| self.batches.close(old, number));
                self.collect(closed)?;
            }
            None => {}
        }
        let slot = self.batches.slot(topic, partitions);
        self.slots.insert(topic.clone(), slot);
        Ok(slot)
    }

    /// Accounts for the batches that a step has sealed. If it lost one instead, counts no longer match records.
    fn collect(&mut self, step: Result<()>) -> Result<()> {
        if let Err(error @ Error::Unwritable { .. }) = &step {
            self.doom = Some(error.clone());
        }
        for (partition, batch) in self.batches.take_full() {
            let lane = self.lanes.entry(partition.clone()).or_default();
            let Some(since) = lane.open_since.take() else { continue };
            lane.sealed.push_back(batch.header.count as usize);
            self.sealed.push(Parcel { partition, batch, deadline: since + self.delivery_timeout });
        }
        step
    }
}
