//! Fetch. No session is ever opened, which the protocol allows, and a response holds whole batches only.

use std::sync::Arc;
use std::time::Duration;

use vltava_wire::messages::*;
use vltava_wire::{ErrorCode, Pieces};

use super::{Call, Handler, count_nested};
use crate::log::Isolation;
use crate::refusal::Refusal;
use crate::topics::{Topic, Waiter};
use crate::{limits, lock};

const FIRST_VERSION_WITH_IDS: i16 = 13;

impl Handler for FetchRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(self, call: &Call<'_>) -> FetchResponse {
        if self.session_epoch > 0 {
            return FetchResponse { error_code: ErrorCode::FETCH_SESSION_ID_NOT_FOUND, ..Default::default() };
        }
        let waiter = Waiter::new(size(self.min_bytes), Isolation::of(self.isolation_level));
        let mut gathering = Gathering::new(call, &self, &waiter);
        let response = gathering.gather();
        if gathering.is_urgent || gathering.bytes >= size(self.min_bytes) || self.max_wait_ms <= 0 {
            return response;
        }
        drop(response);
        waiter.credit(gathering.bytes);
        call.node.host.within(Duration::from_millis(size(self.max_wait_ms) as u64), waiter.satisfied()).await;
        Gathering::new(call, &self, &waiter).gather()
    }
}

/// One pass over a request's partitions.
struct Gathering<'a> {
    call: &'a Call<'a>,
    request: &'a FetchRequest,
    waiter: &'a Arc<Waiter>,
    bytes: usize,
    /// Whether waiting is pointless: there is an error, or more to read already than the response holds.
    is_urgent: bool,
}

impl<'a> Gathering<'a> {
    fn new(call: &'a Call<'a>, request: &'a FetchRequest, waiter: &'a Arc<Waiter>) -> Self {
        Self { call, request, waiter, bytes: 0, is_urgent: request.topics.is_empty() }
    }

    fn gather(&mut self) -> FetchResponse {
        let topics = self.request.topics.iter().map(|wanted| {
            let topic = match self.call.header.version {
                ..FIRST_VERSION_WITH_IDS => self.call.node.topics.get(&wanted.name),
                _ => self.call.node.topics.by_id(wanted.topic_id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID),
            };
            let partitions = wanted.partitions.iter().map(|wanted| {
                let fetched = topic.as_ref().map_err(|&code| code).and_then(|topic| self.read(topic, wanted));
                fetched.unwrap_or_else(|error_code| {
                    self.is_urgent = true;
                    FetchedPartition { partition: wanted.partition, error_code, ..Default::default() }
                })
            });
            FetchedTopic { name: wanted.name.clone(), topic_id: wanted.topic_id, partitions: partitions.collect() }
        });
        FetchResponse { topics: topics.collect(), ..Default::default() }
    }

    fn read(&mut self, topic: &Topic, wanted: &FetchPartition) -> Result<FetchedPartition, ErrorCode> {
        let partition = topic.partition(wanted.partition)?;
        self.call.node.identity.check_epoch(wanted.current_leader_epoch)?;
        let log = lock(&partition.log);
        if !(log.start_offset()..=log.end_offset()).contains(&wanted.fetch_offset) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        partition.watch(self.waiter);
        let room = size(self.request.max_bytes).min(limits::FETCH_BYTES).saturating_sub(self.bytes);
        let limit = room.min(size(wanted.partition_max_bytes));
        let stretch = log.read(wanted.fetch_offset, limit, self.bytes == 0, self.waiter.isolation);
        let stretch = stretch.map_err(|error| Refusal::from(error).code)?;
        self.bytes += stretch.batches.len();
        self.is_urgent |= stretch.has_more;
        Ok(FetchedPartition {
            partition: wanted.partition,
            high_watermark: log.end_offset(),
            last_stable_offset: log.stable_offset(),
            log_start_offset: log.start_offset(),
            aborted_transactions: stretch.aborted,
            records: Pieces::from(stretch.batches),
            ..Default::default()
        })
    }
}

fn size(number: i32) -> usize {
    number.try_into().unwrap_or(0)
}
