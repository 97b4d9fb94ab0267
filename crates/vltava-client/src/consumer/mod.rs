//! Reading partitions.
//!
//! A [`Consumer`] keeps one fetch in flight to each leader. The socket is read in the background, so the next
//! response arrives while the caller works on the last one, but nothing more is asked for until the caller polls.

mod chunk;
mod cursor;

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

pub use chunk::Chunk;
use cursor::Cursor;
use vltava_host::BoxFuture;
use vltava_wire::messages::{FetchPartition, FetchRequest, FetchResponse, FetchTopic, FetchedPartition};
use vltava_wire::{TopicPartition, Uuid};

use crate::client::millis;
use crate::connection::{Connections, Terms};
use crate::error::check;
use crate::metadata::{Metadata, Route, by_topic};
use crate::{Client, Error, Result};

/// A fetch that leaves a partition out waits at most this long, since the partition cannot join it until it returns.
const PARTIAL_FETCH_WAIT: Duration = Duration::from_millis(10);

/// The last version of Fetch that names topics, for clusters that give them no ids.
const FETCH_BY_NAME: i16 = 12;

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
    /// `client.rack`.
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

struct Fetch {
    /// Each partition asked for, with its topic's id.
    asked: Vec<(TopicPartition, Uuid)>,
    response: BoxFuture<'static, Result<FetchResponse>>,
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
    fetches: BTreeMap<Arc<str>, Fetch>,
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
            fetches: BTreeMap::new(),
            lookup: None,
            ready: VecDeque::new(),
            turn: 0,
        }
    }

    /// Starts reading a partition at `offset`, or moves there if it is being read.
    pub fn assign(&mut self, partition: TopicPartition, offset: i64) {
        self.unassign(&partition);
        let patience = self.client.patience(self.client.options().retry_timeout);
        self.cursors.insert(partition, Cursor::new(offset, patience));
    }

    /// Stops reading a partition. Nothing more is delivered for it.
    pub fn unassign(&mut self, partition: &TopicPartition) {
        if let Some(Route { address, .. }) = self.cursors.remove(partition).and_then(|cursor| cursor.route) {
            self.abandon_fetch(&address);
        }
        self.ready.retain(|(ready, _)| ready != partition);
    }

    /// Stops or resumes fetching a partition. What has already been asked for is still delivered.
    pub fn set_paused(&mut self, partition: &TopicPartition, paused: bool) {
        if let Some(cursor) = self.cursors.get_mut(partition) {
            cursor.paused = paused;
        }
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

    /// Sends a fetch to each leader that has none in flight, and looks for the leaders that are unknown.
    fn ask(&mut self, now: Instant) {
        let mut by_leader = BTreeMap::<Arc<str>, Vec<TopicPartition>>::new();
        let (mut unrouted, mut leaves_some_out) = (Vec::new(), false);
        for (partition, cursor) in &self.cursors {
            match &cursor.route {
                _ if cursor.stopped => {}
                Some(route) if !cursor.paused => {
                    if !self.fetches.contains_key(&route.address) {
                        by_leader.entry(route.address.clone()).or_default().push(partition.clone());
                    }
                }
                Some(_) => leaves_some_out = true,
                None => unrouted.extend(cursor.patience.waits_until(now).is_none().then(|| partition.clone())),
            }
        }
        for (leader, partitions) in by_leader {
            let fetch = self.fetch(&leader, partitions, leaves_some_out);
            self.fetches.insert(leader, fetch);
        }
        if self.lookup.is_none() && !unrouted.is_empty() {
            let metadata = self.client.metadata(unrouted.iter().map(|partition| &*partition.topic));
            // Spawned, because a caller that is busy elsewhere polls seldom, and the lookup may take several steps.
            let metadata = self.client.host().spawn(metadata);
            let metadata = Box::pin(async { metadata.await.unwrap_or(Err(Error::Closed)) });
            self.lookup = Some(Lookup { partitions: unrouted, metadata });
        }
    }

    fn fetch(&mut self, leader: &Arc<str>, partitions: Vec<TopicPartition>, leaves_some_out: bool) -> Fetch {
        let options = &self.options;
        let mut wanted: Vec<_> = partitions.iter().filter_map(|at| Some((at, self.cursors.get(at)?))).collect();
        // A broker fills its response in the order asked, so whoever has waited longest goes first.
        wanted.sort_by_key(|(_, cursor)| cursor.served_at);
        let wait = match wanted.iter().all(|(_, cursor)| cursor.knows_end()) {
            false => Duration::ZERO,
            true if leaves_some_out => options.max_wait.min(PARTIAL_FETCH_WAIT),
            true => options.max_wait,
        };
        let asked: Vec<_> = wanted.iter().map(|&(at, cursor)| (at.clone(), cursor.topic_id)).collect();
        let ids: BTreeMap<&str, Uuid> = asked.iter().map(|(at, id)| (&*at.topic, *id)).collect();
        let entries = wanted.iter().map(|&(at, cursor)| {
            let entry = FetchPartition {
                partition: at.partition,
                current_leader_epoch: cursor.route.as_ref().map_or(-1, |route| route.leader_epoch),
                fetch_offset: cursor.position,
                partition_max_bytes: clamp(options.partition_bytes),
                ..Default::default()
            };
            (at, entry)
        });
        let request = FetchRequest {
            max_wait_ms: millis(wait),
            min_bytes: clamp(options.min_bytes),
            max_bytes: clamp(options.max_bytes),
            isolation_level: options.isolation as i8,
            topics: by_topic(entries, |name, partitions| FetchTopic {
                topic_id: ids.get(&*name).copied().unwrap_or_default(),
                name,
                partitions,
            }),
            ..Default::default()
        };
        let highest_version = if ids.values().any(|&id| id == Uuid::ZERO) { FETCH_BY_NAME } else { i16::MAX };
        let response =
            self.connections.to(leader).send(request, Terms { held_for: wait, highest_version, ..Terms::USUAL });
        Fetch { asked, response: Box::pin(response) }
    }

    /// Completes once a response has been taken in.
    fn poll_responses(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(lookup) = &mut self.lookup
            && let Poll::Ready(metadata) = lookup.metadata.as_mut().poll(context)
        {
            let partitions = std::mem::take(&mut lookup.partitions);
            self.lookup = None;
            partitions.into_iter().for_each(|partition| self.take_route(partition, &metadata));
            return Poll::Ready(());
        }
        let answered =
            self.fetches.iter_mut().find_map(|(leader, fetch)| match fetch.response.as_mut().poll(context) {
                Poll::Ready(response) => Some((leader.clone(), std::mem::take(&mut fetch.asked), response)),
                Poll::Pending => None,
            });
        let Some((leader, asked, response)) = answered else { return Poll::Pending };
        self.fetches.remove(&leader);
        let response = response.and_then(|response| {
            check(format_args!("cannot fetch from {leader}"), response.error_code, None).map(|()| response)
        });
        for (partition, topic_id) in asked {
            match response.as_ref().map(|response| find(response, &partition, topic_id)) {
                Ok(Some(fetched)) => self.take_fetched(partition, fetched),
                Ok(None) => self.take_failure(partition.clone(), Error::unanswered(partition)),
                Err(error) => self.take_failure(partition, error.clone()),
            }
        }
        Poll::Ready(())
    }

    fn take_route(&mut self, partition: TopicPartition, metadata: &Result<Metadata>) {
        let Some(cursor) = self.cursors.get_mut(&partition) else { return };
        let route = metadata.as_ref().map_err(Error::clone).and_then(|metadata| metadata.route(&partition));
        match route.and_then(|route| cursor.follow(&partition, route)) {
            // The leader may be holding a fetch that lacks this partition.
            Ok(leader) if !cursor.knows_end() => self.abandon_fetch(&leader),
            Ok(_) => {}
            Err(error) => self.take_failure(partition, error),
        }
    }

    fn take_fetched(&mut self, partition: TopicPartition, fetched: &FetchedPartition) {
        let Some(cursor) = self.cursors.get_mut(&partition) else { return };
        match cursor.advance(&partition, fetched, self.options.isolation) {
            Ok(Some(chunk)) => {
                self.turn += 1;
                cursor.served_at = if chunk.size() > 0 { self.turn } else { cursor.served_at };
                self.ready.push_back((partition, Ok(chunk)));
            }
            Ok(None) => {}
            Err(error) => self.take_failure(partition, error),
        }
    }

    fn take_failure(&mut self, partition: TopicPartition, error: Error) {
        let (host, Some(cursor)) = (self.client.host(), self.cursors.get_mut(&partition)) else { return };
        cursor.route = None;
        if let Err(error) = cursor.patience.fail(error, host.now(), host.random()) {
            cursor.stopped = true;
            self.ready.push_back((partition, Err(error)));
        }
    }

    /// A request cannot be withdrawn, except by hanging up.
    fn abandon_fetch(&mut self, leader: &str) {
        if self.fetches.remove(leader).is_some() {
            self.connections.close(leader);
        }
    }
}

impl std::fmt::Debug for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Consumer").field("partitions", &self.cursors.keys()).finish_non_exhaustive()
    }
}

fn find<'a>(response: &'a FetchResponse, partition: &TopicPartition, topic_id: Uuid) -> Option<&'a FetchedPartition> {
    let topics = response.topics.iter().filter(|topic| match topic.topic_id {
        Uuid::ZERO => topic.name == *partition.topic,
        id => id == topic_id,
    });
    topics.flat_map(|topic| &topic.partitions).find(|fetched| fetched.partition == partition.partition)
}

fn clamp(bytes: usize) -> i32 {
    bytes.try_into().unwrap_or(i32::MAX)
}
