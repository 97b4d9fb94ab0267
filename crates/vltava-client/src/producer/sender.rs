//! The producer's background task: it finds leaders, and carries the queues' batches to them.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::sync::mpsc;
use vltava_host::BoxFuture;
use vltava_wire::TopicPartition;
use vltava_wire::messages::{
    InitProducerIdRequest, PRODUCE_THAT_ADDS, ProducePartition, ProduceRequest, ProduceResponse, ProduceTopic,
};
use vltava_wire::records::{ProducerStamp, SealedBatch};

use super::queue::Queue;
use super::receipt::Receipt;
use super::transaction::Transactions;
use super::{Acks, ProducerOptions};
use crate::connection::{Connections, Terms};
use crate::error::check;
use crate::metadata::{Metadata, by_topic};
use crate::{Client, Error, Result};

/// How many of a producer's batches a broker remembers for each partition.
const REMEMBERED_BATCHES: usize = 5;

pub(super) struct Shipment {
    pub(super) partition: TopicPartition,
    pub(super) batch: SealedBatch,
    /// In a transaction, the stamp of its epoch.
    pub(super) stamp: Option<ProducerStamp>,
    pub(super) receipt: Receipt,
}

/// Work under way on behalf of some partitions.
struct Errand<T> {
    partitions: Vec<TopicPartition>,
    outcome: BoxFuture<'static, Result<T>>,
}

type Preparation = (Metadata, Option<ProducerStamp>);

pub(super) struct Sender {
    client: Client,
    options: ProducerOptions,
    transactional_id: Option<String>,
    terms: Terms,
    connections: Connections,
    queues: BTreeMap<TopicPartition, Queue>,
    identity: Option<ProducerStamp>,
    preparing: Option<Errand<Preparation>>,
    /// Each leader's unanswered requests, oldest first.
    in_flight: BTreeMap<Arc<str>, VecDeque<Errand<ProduceResponse>>>,
    /// The last partition to get into a request. The next request starts after it, so that none is starved.
    served_last: TopicPartition,
}

impl Sender {
    pub(super) fn new(client: &Client, options: ProducerOptions, transactions: Option<&Transactions>) -> Self {
        let plain =
            Terms { highest_version: PRODUCE_THAT_ADDS - 1, is_answered: options.acks != Acks::None, ..Terms::USUAL };
        Self {
            client: client.clone(),
            identity: (!options.is_idempotent).then_some(ProducerStamp::NONE),
            options,
            transactional_id: transactions.map(|transactions| transactions.id().into()),
            terms: transactions.map_or(plain, Transactions::produce_terms),
            connections: Connections::new(&client.dialer),
            queues: BTreeMap::new(),
            preparing: None,
            in_flight: BTreeMap::new(),
            served_last: TopicPartition::new("", 0),
        }
    }

    pub(super) async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Shipment>) {
        let host = self.client.host().clone();
        let mut arrived = Vec::new();
        loop {
            // The pauses are read first: one that ends during the next two steps must still wake the loop.
            let now = host.now();
            self.queues.values_mut().for_each(|queue| queue.expire(now, self.options.delivery_timeout));
            let wake_at = self.queues.values().filter_map(|queue| queue.wake_at(now)).min();
            self.prepare();
            while self.dispatch() {}
            tokio::select! {
                biased;
                () = poll_fn(|context| self.poll_errands(context)) => {}
                count = inbox.recv_many(&mut arrived, usize::MAX) => if count == 0 { return },
                () = host.sleep_until_some(wake_at) => {}
            }
            for Shipment { partition, batch, stamp, receipt } in arrived.drain(..) {
                let patience = self.client.patience(self.options.delivery_timeout);
                let queue = self
                    .queues
                    .entry(partition)
                    .or_insert_with_key(|key| Queue::new(key.clone(), patience, self.options.retries));
                stamp.into_iter().for_each(|stamp| queue.enter_transaction(stamp));
                queue.push(batch, receipt);
            }
        }
    }

    /// Starts looking for the leaders, and the producer id, that some queues lack.
    fn prepare(&mut self) {
        let now = self.client.host().now();
        let waiting: Vec<_> = self.queues.iter().filter(|(_, queue)| queue.needs_preparing(now)).collect();
        if self.preparing.is_some() || waiting.is_empty() {
            return;
        }
        let needs_id = waiting.iter().any(|(_, queue)| queue.needs_new_id(self.identity));
        let metadata = self.client.metadata(waiting.iter().map(|(partition, _)| &*partition.topic));
        let client = self.client.clone();
        let outcome = Box::pin(async move {
            let identity = if needs_id { Some(new_identity(&client).await?) } else { None };
            Ok((metadata.await?, identity))
        });
        self.preparing = Some(Errand { partitions: waiting.iter().map(|&(at, _)| at.clone()).collect(), outcome });
    }

    /// Sends at most one request to each leader, and says whether it sent any.
    fn dispatch(&mut self) -> bool {
        let now = self.client.host().now();
        let window = self.options.max_in_flight.clamp(1, REMEMBERED_BATCHES);
        let mut loads = BTreeMap::<Arc<str>, (usize, Vec<(TopicPartition, SealedBatch)>)>::new();
        let (earlier, later): (Vec<_>, Vec<_>) = self.queues.iter_mut().partition(|(at, _)| **at <= self.served_last);
        for (partition, queue) in later.into_iter().chain(earlier) {
            let Some(leader) = queue.leader(now).map(|route| route.address.clone()) else { continue };
            if self.in_flight.get(&leader).is_some_and(|requests| requests.len() >= window) {
                continue;
            }
            let (size, load) = loads.entry(leader).or_default();
            let room = if load.is_empty() { usize::MAX } else { self.options.request_bytes.saturating_sub(*size) };
            if let Some(batch) = queue.next_batch(now, room, self.client.buffers()) {
                *size += batch.size();
                load.push((partition.clone(), batch));
                self.served_last = partition.clone();
            }
        }
        loads.retain(|_, (_, load)| !load.is_empty());
        let sent = !loads.is_empty();
        loads.into_iter().for_each(|(leader, (_, load))| self.send(leader, load));
        sent
    }

    fn send(&mut self, leader: Arc<str>, mut load: Vec<(TopicPartition, SealedBatch)>) {
        load.sort_by(|(a, _), (b, _)| a.cmp(b));
        let entries = load
            .iter()
            .map(|(at, batch)| (at, ProducePartition { partition: at.partition, records: batch.to_pieces() }));
        let topics = by_topic(entries, |name, partitions| ProduceTopic { name, partitions });
        let (transactional_id, acks) = (self.transactional_id.clone(), self.options.acks as i16);
        let request = ProduceRequest { transactional_id, acks, timeout_ms: self.client.broker_timeout(), topics };
        let outcome = Box::pin(self.connections.to(&leader).send(request, self.terms));
        let partitions = load.into_iter().map(|(partition, _)| partition).collect();
        self.in_flight.entry(leader).or_default().push_back(Errand { partitions, outcome });
    }

    /// Completes once an errand has ended and its outcome has reached the queues.
    fn poll_errands(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let answered = self.in_flight.values_mut().find_map(|requests| {
            let Poll::Ready(response) = requests.front_mut()?.outcome.as_mut().poll(context) else { return None };
            Some((requests.pop_front()?.partitions, response))
        });
        if let Some((partitions, response)) = answered {
            self.settle(&partitions, &response);
            return Poll::Ready(());
        }
        let Some(errand) = &mut self.preparing else { return Poll::Pending };
        let preparation = ready!(errand.outcome.as_mut().poll(context));
        let partitions = std::mem::take(&mut errand.partitions);
        self.preparing = None;
        self.apply(&partitions, &preparation);
        Poll::Ready(())
    }

    fn settle(&mut self, partitions: &[TopicPartition], response: &Result<ProduceResponse>) {
        let host = self.client.host();
        for partition in partitions {
            let outcome = response.as_ref().map_err(Error::clone).and_then(|response| match self.options.acks {
                Acks::None => Ok(-1),
                _ => base_offset(response, partition),
            });
            if let Some(queue) = self.queues.get_mut(partition) {
                queue.settle(outcome, host.now(), host.random());
            }
        }
    }

    fn apply(&mut self, partitions: &[TopicPartition], preparation: &Result<Preparation>) {
        let host = self.client.host();
        if let Ok((_, Some(identity))) = preparation {
            self.identity = Some(*identity);
        }
        for partition in partitions {
            let Some(queue) = self.queues.get_mut(partition) else { continue };
            match preparation.as_ref().map_err(Error::clone).and_then(|(metadata, _)| metadata.route(partition)) {
                Ok(route) => queue.prepare(route, host.now() + self.options.metadata_max_age, self.identity),
                Err(error) => queue.fail(error, host.now(), host.random()),
            }
        }
    }
}

async fn new_identity(client: &Client) -> Result<ProducerStamp> {
    let response = client.send_to_any(InitProducerIdRequest::default()).await?;
    check("cannot get a producer id", response.error_code, None)?;
    Ok(ProducerStamp { id: response.producer_id, epoch: response.producer_epoch, sequence: 0 })
}

fn base_offset(response: &ProduceResponse, partition: &TopicPartition) -> Result<i64> {
    let topics = response.topics.iter().filter(|topic| topic.name == *partition.topic);
    let produced = topics.flat_map(|topic| &topic.partitions).find(|found| found.partition == partition.partition);
    let produced = produced.ok_or_else(|| Error::unanswered(partition))?;
    let detail = produced.record_errors.first().map_or(&produced.error_message, |first| &first.message);
    check(format_args!("cannot write to {partition}"), produced.error_code, detail.clone())?;
    Ok(produced.base_offset)
}
