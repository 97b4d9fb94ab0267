//! Reading partitions.
//!
//! A [`Consumer`] keeps one fetch in flight to each broker. The socket is read in the background, so the next
//! response arrives while the caller works on the last one, but nothing more is asked for until the caller polls.
//!
//! When a partition has a new leader, that leader is first asked where the epoch of the last batch ends, since an
//! unclean election may have replaced records that were already read.

mod chunk;
mod cursor;
mod request;

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

pub use chunk::Chunk;
use cursor::Cursor;
use request::{Answer, Request, Response};
use vltava_host::BoxFuture;
use vltava_wire::TopicPartition;

use crate::connection::Connections;
use crate::metadata::Metadata;
use crate::{Client, Error, Result};

/// Whether a consumer sees the records of open and aborted transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// It sees every record.
    #[default]
    ReadUncommitted = 0,
    /// It stops at the first open transaction, and skips aborted ones.
    ReadCommitted = 1,
}

/// How a [`Consumer`] fetches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConsumerOptions {
    /// `isolation.level`.
    pub isolation: Isolation,
    /// `fetch.min.bytes`.
    pub min_bytes: usize,
    /// `fetch.max.bytes`: the size of one response, unless a single batch is larger.
    pub max_bytes: usize,
    /// `max.partition.fetch.bytes`.
    pub partition_bytes: usize,
    /// `fetch.max.wait.ms`.
    pub max_wait: Duration,
    /// `client.rack`. A leader may then send the consumer to a follower in that rack.
    pub rack: Option<String>,
}

impl Default for ConsumerOptions {
    fn default() -> Self {
        Self {
            isolation: Isolation::ReadUncommitted,
            min_bytes: 1,
            max_bytes: 50 << 20,
            partition_bytes: 1 << 20,
            max_wait: Duration::from_millis(500),
            rack: None,
        }
    }
}

struct Lookup {
    partitions: Vec<TopicPartition>,
    metadata: BoxFuture<'static, Result<Metadata>>,
}

/// Reads the partitions that it is given, from the offsets that it is given.
pub struct Consumer {
    client: Client,
    options: ConsumerOptions,
    connections: Connections,
    cursors: BTreeMap<TopicPartition, Cursor>,
    requests: BTreeMap<Arc<str>, Request>,
    /// The last that was looked up, for the addresses of followers.
    metadata: Option<Metadata>,
    lookup: Option<Lookup>,
    ready: VecDeque<(TopicPartition, Result<Chunk>)>,
    /// Counts the chunks delivered, to tell which partition has waited longest.
    turn: u64,
}

impl Consumer {
    /// A consumer with no partitions yet.
    pub fn new(client: &Client, options: ConsumerOptions) -> Self {
        Self {
            client: client.clone(),
            options,
            connections: Connections::new(&client.dialer),
            cursors: BTreeMap::new(),
            requests: BTreeMap::new(),
            metadata: None,
            lookup: None,
            ready: VecDeque::new(),
            turn: 0,
        }
    }

    /// Starts reading a partition at `offset`, or moves there if it is being read.
    pub fn assign(&mut self, partition: TopicPartition, offset: i64) {
        self.assign_after(partition, offset, -1);
    }

    /// As [`Consumer::assign`], after a record that was written in `leader_epoch`. If the log has since lost that
    /// record, the outcome is [`Error::Truncated`].
    pub fn assign_after(&mut self, partition: TopicPartition, offset: i64, leader_epoch: i32) {
        self.unassign(&partition);
        let patience = self.client.patience(self.client.options().retry_timeout);
        self.cursors.insert(partition, Cursor::new(offset, leader_epoch, patience));
    }

    /// Stops reading a partition. Nothing more is delivered for it.
    pub fn unassign(&mut self, partition: &TopicPartition) {
        if let Some(broker) =
            self.cursors.remove(partition).as_ref().filter(|it| it.is_asked_for).and_then(Cursor::source)
        {
            self.abandon(broker);
        }
        self.ready.retain(|(ready, _)| ready != partition);
    }

    /// Stops or resumes fetching a partition. What has already been asked for is still delivered.
    pub fn set_paused(&mut self, partition: &TopicPartition, paused: bool) {
        if let Some(cursor) = self.cursors.get_mut(partition) {
            cursor.paused_at = paused.then(|| cursor.paused_at.unwrap_or_else(|| self.client.host().now()));
        }
    }

    /// The partitions that rest after an error.
    pub fn stopped(&self) -> impl Iterator<Item = &TopicPartition> {
        self.cursors.iter().filter(|(_, cursor)| cursor.stopped).map(|(partition, _)| partition)
    }

    /// Waits for a chunk: records, or just news of where a partition ends. Cancelling the call loses nothing.
    ///
    /// After an error for a partition, that partition rests until it is assigned again.
    pub async fn poll(&mut self) -> Result<Chunk> {
        let host = self.client.host().clone();
        loop {
            let now = host.now();
            if let Some(chunk) = self.try_poll()? {
                return Ok(chunk);
            }
            let wake_at = self.cursors.values().filter_map(|cursor| cursor.patience.waits_until(now)).min();
            tokio::select! {
                biased;
                () = poll_fn(|context| self.poll_responses(context)) => {}
                () = host.sleep_until_some(wake_at) => {}
            }
        }
    }

    /// A chunk that has arrived already. If there is none, the next fetches go out.
    pub fn try_poll(&mut self) -> Result<Option<Chunk>> {
        while self.ready.is_empty() && self.poll_responses(&mut Context::from_waker(Waker::noop())).is_ready() {}
        if self.ready.is_empty() {
            self.ask(self.client.host().now());
        }
        self.ready.pop_front().map(|(_, chunk)| chunk).transpose()
    }

    /// Sends a request to each broker that has none in flight, and looks for the leaders that are unknown.
    fn ask(&mut self, now: Instant) {
        let waiting = self.cursors.values().filter(|cursor| !cursor.is_asked_for && !cursor.is_paused());
        let is_held = |broker: &&Arc<str>| self.requests.get(*broker).is_some_and(|request| request.is_held);
        let in_the_way: Vec<_> = waiting.filter_map(Cursor::source).filter(is_held).cloned().collect();
        in_the_way.iter().for_each(|broker| self.abandon(broker));

        let mut by_broker = BTreeMap::<Arc<str>, Vec<TopicPartition>>::new();
        let (mut unrouted, mut expects_more) = (Vec::new(), false);
        for (partition, cursor) in &self.cursors {
            match cursor.source() {
                _ if cursor.stopped => {}
                Some(_) if cursor.is_paused() => expects_more |= cursor.may_resume_soon(now),
                Some(broker) if self.requests.contains_key(broker) => {}
                Some(broker) => by_broker.entry(broker.clone()).or_default().push(partition.clone()),
                None => unrouted.extend(cursor.patience.waits_until(now).is_none().then(|| partition.clone())),
            }
        }
        for (broker, partitions) in by_broker {
            let wanted = partitions.iter().filter_map(|at| self.cursors.get_key_value(at)).collect();
            let request = Request::send(self.connections.to(&broker), &self.options, wanted, expects_more);
            self.mark(&request, true);
            self.requests.insert(broker, request);
        }
        if self.lookup.is_none() && !unrouted.is_empty() {
            let metadata = self.client.metadata(unrouted.iter().map(|partition| &*partition.topic));
            // Spawned, because a caller that is busy elsewhere polls seldom, and the lookup may take several steps.
            let metadata = self.client.host().spawn(metadata);
            let metadata = Box::pin(async { metadata.await.unwrap_or(Err(Error::Closed)) });
            self.lookup = Some(Lookup { partitions: unrouted, metadata });
        }
    }

    /// Completes once a response has been taken in.
    fn poll_responses(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(lookup) = &mut self.lookup
            && let Poll::Ready(metadata) = lookup.metadata.as_mut().poll(context)
        {
            let partitions = std::mem::take(&mut lookup.partitions);
            self.lookup = None;
            partitions.into_iter().for_each(|partition| self.take_route(partition, &metadata));
            self.metadata = metadata.ok().or(self.metadata.take());
            return Poll::Ready(());
        }
        let answered =
            self.requests.iter_mut().find_map(|(broker, request)| match request.response.as_mut().poll(context) {
                Poll::Ready(response) => Some((broker.clone(), std::mem::take(&mut request.asked), response)),
                Poll::Pending => None,
            });
        let Some((broker, asked, response)) = answered else { return Poll::Pending };
        self.requests.remove(&broker);
        for partition in asked {
            if let Err(error) = self.take_answer(&partition, &response) {
                self.take_failure(partition, error);
            }
        }
        Poll::Ready(())
    }

    fn take_route(&mut self, partition: TopicPartition, metadata: &Result<Metadata>) {
        let Some(cursor) = self.cursors.get_mut(&partition) else { return };
        let route = metadata.as_ref().map_err(Error::clone).and_then(|metadata| metadata.route(&partition));
        if let Err(error) = route.and_then(|route| cursor.follow(&partition, route)) {
            self.take_failure(partition, error);
        }
    }

    fn take_answer(&mut self, partition: &TopicPartition, response: &Result<Response>) -> Result<()> {
        let Some(cursor) = self.cursors.get_mut(partition) else { return Ok(()) };
        cursor.is_asked_for = false;
        match response.as_ref().map_err(Error::clone)?.answer(partition, cursor.topic_id)? {
            Answer::EpochEnd(end) => cursor.verify(partition, end)?,
            Answer::Elsewhere(replica) => {
                let follower = self.metadata.as_ref().and_then(|metadata| metadata.broker(replica));
                cursor.redirect(partition, follower, self.client.host().now())?;
            }
            Answer::Fetched(fetched) => {
                if let Some(chunk) = cursor.advance(partition, fetched, self.options.isolation)? {
                    self.turn += 1;
                    cursor.served_at = if chunk.size() > 0 { self.turn } else { cursor.served_at };
                    self.ready.push_back((partition.clone(), Ok(chunk)));
                }
                cursor.reconsider_follower(self.client.host());
            }
        }
        Ok(())
    }

    fn take_failure(&mut self, partition: TopicPartition, error: Error) {
        let (host, Some(cursor)) = (self.client.host(), self.cursors.get_mut(&partition)) else { return };
        cursor.forget_route();
        if let Err(error) = cursor.patience.fail(error, host.now(), host.random()) {
            cursor.stopped = true;
            self.ready.push_back((partition, Err(error)));
        }
    }

    /// A request cannot be withdrawn, except by hanging up.
    fn abandon(&mut self, broker: &str) {
        if let Some(request) = self.requests.remove(broker) {
            self.mark(&request, false);
            self.connections.close(broker);
        }
    }

    fn mark(&mut self, request: &Request, is_asked_for: bool) {
        for partition in &request.asked {
            if let Some(cursor) = self.cursors.get_mut(partition) {
                cursor.is_asked_for = is_asked_for;
            }
        }
    }
}

impl std::fmt::Debug for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Consumer").field("partitions", &self.cursors.keys()).finish_non_exhaustive()
    }
}
