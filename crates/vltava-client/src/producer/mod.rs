//! Writing records, in order and once.
//!
//! Records go into an [`Accumulator`], which belongs to whoever writes them and takes no lock. Its sealed batches go
//! to a [`Producer`], whose background task numbers them, sends them to their leaders and repeats them until all
//! in-sync replicas have them.

mod accumulator;
mod queue;
mod sender;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub use accumulator::{Accumulator, BatchOptions, TopicSlot};
use sender::{Sender, Shipment};
use tokio::sync::{mpsc, oneshot};
use vltava_host::Task;
use vltava_wire::records::SealedBatch;
use vltava_wire::{TopicPartition, Uuid};

use crate::{Client, Error, Result};

/// How a [`Producer`] sends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProducerOptions {
    /// `buffer.memory`: how many bytes may await acknowledgement before [`Producer::send`] waits.
    pub buffer_bytes: usize,
    /// `max.request.size`: how many bytes of batches share one request.
    pub request_bytes: usize,
    /// `max.in.flight.requests.per.connection`. A broker remembers five batches, so more than five count as five.
    pub max_in_flight: usize,
    /// `delivery.timeout.ms`: how long a partition may keep failing before its batches are given up.
    pub delivery_timeout: Duration,
    /// `metadata.max.age.ms`: how long a partition's leader and epoch are trusted.
    pub metadata_max_age: Duration,
}

impl Default for ProducerOptions {
    fn default() -> Self {
        Self {
            buffer_bytes: 32 << 20,
            request_bytes: 1 << 20,
            max_in_flight: 5,
            delivery_timeout: Duration::from_secs(120),
            metadata_max_age: Duration::from_secs(300),
        }
    }
}

/// Where an acknowledged batch ended up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivered {
    /// The offset after its last record. Unknown if the broker said only that it had the batch already.
    pub next_offset: Option<i64>,
    /// The epoch of the leader that took it, as far as the producer knows.
    pub leader_epoch: i32,
    /// The topic's id, as far as the producer knows.
    pub topic_id: Uuid,
}

/// An idempotent producer with `acks=all`. Dropping it abandons what has not been acknowledged.
#[derive(Debug)]
pub struct Producer {
    shipments: mpsc::UnboundedSender<Shipment>,
    awaited: VecDeque<Awaited>,
    awaited_bytes: usize,
    buffer_bytes: usize,
    delivered: BTreeMap<TopicPartition, Delivered>,
    _sender: Task<()>,
}

#[derive(Debug)]
struct Awaited {
    partition: TopicPartition,
    size: usize,
    outcome: oneshot::Receiver<Result<Delivered>>,
}

impl Producer {
    /// A producer for the client's cluster. It connects when it has something to send.
    pub fn new(client: &Client, options: ProducerOptions) -> Self {
        let (shipments, inbox) = mpsc::unbounded_channel();
        Self {
            shipments,
            awaited: VecDeque::new(),
            awaited_bytes: 0,
            buffer_bytes: options.buffer_bytes,
            delivered: BTreeMap::new(),
            _sender: client.host().spawn(Sender::new(client, options).run(inbox)),
        }
    }

    /// Hands over batches, waiting only while the buffer is full. An error is that of an earlier batch.
    pub async fn send(&mut self, batches: impl IntoIterator<Item = (TopicPartition, SealedBatch)>) -> Result<()> {
        for (partition, batch) in batches {
            while self.awaited.front().is_some_and(|oldest| {
                !oldest.outcome.is_empty() || self.awaited_bytes + batch.size() > self.buffer_bytes
            }) {
                self.settle_oldest().await?;
            }
            let (receipt, outcome) = oneshot::channel();
            self.awaited_bytes += batch.size();
            self.awaited.push_back(Awaited { partition: partition.clone(), size: batch.size(), outcome });
            self.shipments.send(Shipment { partition, batch, receipt }).map_err(|_| Error::Closed)?;
        }
        Ok(())
    }

    /// Waits until every batch has been acknowledged, or until the first of them fails.
    pub async fn flush(&mut self) -> Result<()> {
        while !self.awaited.is_empty() {
            self.settle_oldest().await?;
        }
        Ok(())
    }

    /// Takes the last acknowledgement that [`Producer::send`] or [`Producer::flush`] saw for a partition.
    pub fn take_delivered(&mut self, partition: &TopicPartition) -> Option<Delivered> {
        self.delivered.remove(partition)
    }

    async fn settle_oldest(&mut self) -> Result<()> {
        let Some(oldest) = self.awaited.front_mut() else { return Ok(()) };
        let outcome = (&mut oldest.outcome).await.unwrap_or(Err(Error::Closed));
        if let Some(Awaited { partition, size, .. }) = self.awaited.pop_front() {
            self.awaited_bytes -= size;
            self.delivered.insert(partition, outcome?);
        }
        Ok(())
    }
}
