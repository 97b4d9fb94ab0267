//! A transactional producer's dealings with its coordinator.
//!
//! ```text
//!  Idle ──▶ Open ──commit──▶ Committing ──▶ Idle
//!             └──(any failure)──▶ Doomed ──abort──▶ Idle
//! ```
//!
//! A request that was never answered may still arrive, and would then land in a later transaction and tear it. So no
//! transaction begins in an epoch that has such strays.

use std::collections::BTreeSet;
use std::time::Duration;

use vltava_wire::messages::*;
use vltava_wire::records::ProducerStamp;
use vltava_wire::{ErrorCode, TopicPartition};

use crate::client::millis;
use crate::connection::Terms;
use crate::coordinator::{Charge, Coordinator};
use crate::error::check;
use crate::group::GroupOffsets;
use crate::metadata::by_topic;
use crate::{Client, Error, Result};

/// Whose transactions a [`Producer`](super::Producer) writes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TransactionOptions {
    /// `transactional.id`. A producer that starts with it shuts out all earlier ones.
    pub id: String,
    /// `transaction.timeout.ms`: how long a transaction may stay open before the cluster aborts it.
    pub timeout: Duration,
}

impl TransactionOptions {
    /// Java's defaults, with the given id.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), timeout: Duration::from_secs(60) }
    }
}

#[derive(Debug)]
enum State {
    Idle,
    Open,
    /// The commit has been asked for, and may have happened.
    Committing,
    Doomed(Error),
}

#[derive(Debug)]
pub(super) struct Transactions {
    coordinator: Coordinator,
    timeout: Duration,
    /// Whether the cluster follows the second version of the protocol.
    adds_by_itself: bool,
    stamp: ProducerStamp,
    state: State,
    added: BTreeSet<TopicPartition>,
    strays: bool,
}

impl Transactions {
    /// Takes over the id, which ends whatever transaction its last holder left open.
    pub(super) async fn init(client: &Client, options: &TransactionOptions) -> Result<Self> {
        let versions = client.retry(|| client.send_to_any(ApiVersionsRequest::ours())).await?;
        let mut transactions = Self {
            coordinator: Coordinator::new(client, Charge::Transactions, &options.id),
            timeout: options.timeout,
            adds_by_itself: versions.level(ApiVersionsResponse::TRANSACTION_VERSION) >= 2,
            stamp: ProducerStamp::NONE,
            state: State::Idle,
            added: BTreeSet::new(),
            strays: false,
        };
        transactions.raise_epoch().await?;
        Ok(transactions)
    }

    pub(super) fn id(&self) -> &str {
        &self.coordinator.key
    }

    pub(super) fn produce_terms(&self) -> Terms {
        self.terms(PRODUCE_THAT_ADDS)
    }

    pub(super) fn is_open(&self) -> bool {
        !matches!(self.state, State::Idle)
    }

    /// Makes the partitions part of the transaction, which begins if need be, and gives its batches' first stamp.
    pub(super) async fn add(&mut self, partitions: impl Iterator<Item = &TopicPartition>) -> Result<ProducerStamp> {
        self.begin().await?;
        let new: BTreeSet<_> = partitions.filter(|at| !self.adds_by_itself && !self.added.contains(at)).collect();
        if !new.is_empty() {
            let request = AddPartitionsRequest {
                transactional_id: self.id().into(),
                producer_id: self.stamp.id,
                producer_epoch: self.stamp.epoch,
                topics: by_topic(new.iter().map(|&at| (at, at.partition)), |name, partitions| TopicPartitions {
                    name,
                    partitions,
                }),
            };
            let added = self.coordinator.insist(request, Terms::USUAL, &mut self.strays, check_added).await;
            self.doom_on(added)?;
            self.added.extend(new.into_iter().cloned());
        }
        Ok(self.stamp)
    }

    pub(super) async fn add_offsets(&mut self, offsets: GroupOffsets<'_>) -> Result<()> {
        self.begin().await?;
        let added = self.send_offsets(offsets).await;
        self.doom_on(added)
    }

    /// After a failure, the transaction can only be aborted.
    pub(super) fn doom_on<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if let (Err(error), State::Open) = (&outcome, &self.state) {
            self.state = State::Doomed(error.clone());
        }
        outcome
    }

    /// All the transaction's batches must have been acknowledged.
    pub(super) async fn commit(&mut self) -> Result<()> {
        match &self.state {
            State::Idle => return Ok(()),
            State::Doomed(error) => return Err(error.clone()),
            State::Open | State::Committing => self.state = State::Committing,
        }
        self.end(true).await
    }

    /// Batches may still be on their way, so the epoch is given up too.
    pub(super) async fn abort(&mut self) -> Result<()> {
        match (&self.state, self.is_open()) {
            (_, false) => return Ok(()),
            // The coordinator refuses if the commit has happened, which the caller must learn.
            (State::Committing, _) => self.end(false).await?,
            _ => match self.end(false).await {
                // The coordinator never heard of this transaction.
                Err(error) if error.code() == Some(ErrorCode::INVALID_TXN_STATE) => self.reset(),
                ended => ended?,
            },
        }
        self.strays |= !self.adds_by_itself;
        Ok(())
    }

    async fn begin(&mut self) -> Result<()> {
        match &self.state {
            State::Open => return Ok(()),
            State::Doomed(error) => return Err(error.clone()),
            State::Committing => return Err(Error::CommitUnsettled),
            State::Idle if self.strays => self.raise_epoch().await?,
            State::Idle => {}
        }
        self.state = State::Open;
        Ok(())
    }

    async fn send_offsets(&mut self, offsets: GroupOffsets<'_>) -> Result<()> {
        let (transactional_id, producer_id, producer_epoch) = (self.id().to_owned(), self.stamp.id, self.stamp.epoch);
        if !self.adds_by_itself {
            let (transactional_id, group_id) = (transactional_id.clone(), offsets.group.id().into());
            let request = AddOffsetsRequest { transactional_id, producer_id, producer_epoch, group_id };
            let read = |response: AddOffsetsResponse| self.coordinator.check(response.error_code);
            self.coordinator.insist(request, Terms::USUAL, &mut self.strays, read).await?;
        }
        let request = TxnOffsetCommitRequest { transactional_id, producer_id, producer_epoch, ..Default::default() };
        offsets.send(request, self.terms(TXN_OFFSET_COMMIT_THAT_ADDS), &mut self.strays).await
    }

    async fn end(&mut self, committed: bool) -> Result<()> {
        let (producer_id, producer_epoch, terms) = (self.stamp.id, self.stamp.epoch, self.terms(END_TXN_THAT_RAISES));
        let request = EndTxnRequest { transactional_id: self.id().into(), producer_id, producer_epoch, committed };
        let read = |response: EndTxnResponse| self.coordinator.check(response.error_code).map(|()| response);
        let ended = self.coordinator.insist(request, terms, &mut self.strays, read).await?;
        if ended.producer_id >= 0 {
            self.adopt(ended.producer_id, ended.producer_epoch);
        }
        self.reset();
        Ok(())
    }

    /// Naming the present epoch keeps a producer that has been fenced from fencing its successor.
    async fn raise_epoch(&mut self) -> Result<()> {
        let request = InitProducerIdRequest {
            transactional_id: Some(self.id().into()),
            transaction_timeout_ms: millis(self.timeout),
            producer_id: self.stamp.id,
            producer_epoch: self.stamp.epoch,
        };
        let read = |response: InitProducerIdResponse| self.coordinator.check(response.error_code).map(|()| response);
        let raised = self.coordinator.insist(request, Terms::USUAL, &mut self.strays, read).await?;
        self.adopt(raised.producer_id, raised.producer_epoch);
        Ok(())
    }

    fn adopt(&mut self, id: i64, epoch: i16) {
        (self.stamp, self.strays) = (ProducerStamp { id, epoch, sequence: 0 }, false);
    }

    fn reset(&mut self) {
        self.state = State::Idle;
        self.added.clear();
    }

    /// A request's version says which protocol it follows.
    fn terms(&self, first_of_second_protocol: i16) -> Terms {
        Terms { highest_version: first_of_second_protocol - i16::from(!self.adds_by_itself), ..Terms::USUAL }
    }
}

/// When one partition is refused, the others say only that they were not attempted.
fn check_added(response: TransactionOutcomes) -> Result<()> {
    let outcomes = response.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |at| (topic, at)));
    let refused = outcomes.filter(|(_, outcome)| outcome.error_code != ErrorCode::NONE);
    match refused.min_by_key(|(_, outcome)| outcome.error_code == ErrorCode::OPERATION_NOT_ATTEMPTED) {
        None => Ok(()),
        Some((topic, outcome)) if outcome.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
            Err(Error::UnknownTopic { topic: topic.name.as_str().into() })
        }
        Some((topic, outcome)) => {
            let partition = TopicPartition::new(topic.name.as_str(), outcome.partition);
            check(format_args!("cannot add {partition} to the transaction"), outcome.error_code, None)
        }
    }
}
