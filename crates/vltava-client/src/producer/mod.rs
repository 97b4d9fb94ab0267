//! Writing records, in order and once.
//!
//! Records go into an [`Accumulator`], which belongs to whoever writes them and takes no lock. Its sealed batches go
//! to a [`Producer`], whose background task numbers them, sends them to their leaders and repeats them until all
//! in-sync replicas have them.

mod accumulator;
mod queue;
mod receipt;
mod sender;
mod transaction;
mod withheld;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub use accumulator::{Accumulator, BatchOptions, TopicSlot};
use receipt::Receipt;
pub use receipt::{Delivered, Outcome, Parcel};
use sender::{Sender, Shipment};
use tokio::sync::{mpsc, oneshot};
pub use transaction::TransactionOptions;
use transaction::Transactions;
use vltava_host::Task;
use vltava_wire::TopicPartition;
use vltava_wire::records::{ProducerStamp, SealedBatch};

use crate::{Client, Error, GroupOffsets, Result};

/// Who must have a batch before it counts as delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// Nobody: it is enough that the batch has been written to the socket.
    None = 0,
    /// The leader.
    Leader = 1,
    /// Every replica that is in sync.
    All = -1,
}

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
    /// `acks`.
    pub acks: Acks,
    /// `enable.idempotence`, which needs [`Acks::All`]. Without it a retry may write a batch twice, and order is kept by
    /// sending a partition's batches one at a time.
    pub is_idempotent: bool,
    /// `retries`: how often a batch may be sent again.
    pub retries: u32,
}

impl Default for ProducerOptions {
    fn default() -> Self {
        Self {
            buffer_bytes: 32 << 20,
            request_bytes: 1 << 20,
            max_in_flight: 5,
            delivery_timeout: Duration::from_secs(120),
            metadata_max_age: Duration::from_secs(300),
            acks: Acks::All,
            is_idempotent: true,
            retries: u32::MAX,
        }
    }
}

/// A producer: by default an idempotent one, with `acks=all`. Dropping it abandons what has not been acknowledged.
#[derive(Debug)]
pub struct Producer {
    client: Client,
    options: ProducerOptions,
    transactions: Option<Transactions>,
    shipments: mpsc::UnboundedSender<Shipment>,
    awaited: VecDeque<Awaited>,
    awaited_bytes: usize,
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
        Self::start(client, options, None)
    }

    /// A producer whose batches count only once they are committed. A transaction begins with its first batch.
    ///
    /// Any earlier producer with this id is shut out, and its open transaction is ended, before this returns.
    pub async fn transactional(client: &Client, options: ProducerOptions, whose: &TransactionOptions) -> Result<Self> {
        Ok(Self::start(client, options, Some(Transactions::init(client, whose).await?)))
    }

    fn start(client: &Client, options: ProducerOptions, transactions: Option<Transactions>) -> Self {
        let (shipments, inbox) = mpsc::unbounded_channel();
        Self {
            _sender: client.host().spawn(Sender::new(client, options.clone(), transactions.as_ref()).run(inbox)),
            client: client.clone(),
            options,
            transactions,
            shipments,
            awaited: VecDeque::new(),
            awaited_bytes: 0,
            delivered: BTreeMap::new(),
        }
    }

    /// Hands over batches, waiting only while the buffer is full. An error may be that of an earlier batch.
    pub async fn send(&mut self, batches: impl IntoIterator<Item = (TopicPartition, SealedBatch)>) -> Result<()> {
        let batches = Vec::from_iter(batches);
        let stamp = self.enlist(batches.iter().map(|(partition, _)| partition).collect()).await?;
        for (partition, batch) in batches {
            while self.awaited.front().is_some_and(|oldest| {
                !oldest.outcome.is_empty() || self.awaited_bytes + batch.size() > self.options.buffer_bytes
            }) {
                self.settle_oldest().await?;
            }
            let (receipt, outcome) = oneshot::channel();
            self.awaited_bytes += batch.size();
            self.awaited.push_back(Awaited { partition: partition.clone(), size: batch.size(), outcome });
            let receipt = Receipt::Sent(Some(receipt));
            self.shipments.send(Shipment { partition, batch, stamp, receipt }).map_err(|_| Error::Closed)?;
        }
        Ok(())
    }

    /// Hands over batches whose fates go to `outcomes`, in order for each partition. A failure spares the batches
    /// behind it where that is safe.
    ///
    /// The producer keeps no account of them. It is for the caller to bound their memory, and to see every one
    /// delivered before it commits.
    pub async fn post(&mut self, parcels: Vec<Parcel>, outcomes: &mpsc::UnboundedSender<Outcome>) -> Result<()> {
        let stamp = self.enlist(parcels.iter().map(|parcel| &parcel.partition).collect()).await?;
        parcels.into_iter().try_for_each(|Parcel { partition, batch, deadline }| {
            let receipt = Receipt::Posted { outcomes: outcomes.clone(), deadline };
            self.shipments.send(Shipment { partition, batch, stamp, receipt }).map_err(|_| Error::Closed)
        })
    }

    /// Whether a transaction has begun and not ended.
    pub fn in_transaction(&self) -> bool {
        self.transactions.as_ref().is_some_and(Transactions::is_open)
    }

    /// Makes a group's offsets part of the transaction.
    pub async fn send_offsets(&mut self, offsets: GroupOffsets<'_>) -> Result<()> {
        self.transactions()?.add_offsets(offsets).await
    }

    /// Commits the transaction, if one is open, once all its batches are acknowledged. After an error the commit may or
    /// may not have happened, unless the error is that of a batch or of the offsets.
    pub async fn commit(&mut self) -> Result<()> {
        self.flush().await?;
        self.transactions()?.commit().await
    }

    /// Aborts the transaction, if one is open, and drops the batches that are still waiting.
    pub async fn abort(&mut self) -> Result<()> {
        let transactions = self.transactions.take().ok_or(Error::NotTransactional)?;
        *self = Self::start(&self.client, self.options.clone(), Some(transactions));
        self.transactions()?.abort().await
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

    /// Adds the partitions to the transaction, if the producer has transactions.
    async fn enlist(&mut self, partitions: Vec<&TopicPartition>) -> Result<Option<ProducerStamp>> {
        match self.transactions.as_mut().filter(|_| !partitions.is_empty()) {
            Some(transactions) => transactions.add(partitions.into_iter()).await.map(Some),
            None => Ok(None),
        }
    }

    fn transactions(&mut self) -> Result<&mut Transactions> {
        self.transactions.as_mut().ok_or(Error::NotTransactional)
    }

    async fn settle_oldest(&mut self) -> Result<()> {
        let Some(oldest) = self.awaited.front_mut() else { return Ok(()) };
        let outcome = (&mut oldest.outcome).await.unwrap_or(Err(Error::Closed));
        if let Some(Awaited { partition, size, .. }) = self.awaited.pop_front() {
            self.awaited_bytes -= size;
            let delivered = match &mut self.transactions {
                Some(transactions) => transactions.doom_on(outcome)?,
                None => outcome?,
            };
            self.delivered.insert(partition, delivered);
        }
        Ok(())
    }
}
