//! A consumer's partitions: where each stands, and its fetched records.
//!
//! Responses are taken only when no record is left to return. So memory holds one round of them, and the next round
//! arrives while the caller works.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use futures_util::stream::{FuturesUnordered, StreamExt};
use vltava_client::{Chunk, ConsumerOptions};
use vltava_codec::registry::Pending;
use vltava_host::Task;
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::Received;
use super::starts::{Position, Starts};
use crate::client::Place;
use crate::coder::RecordCoder;
use crate::task::Queue;
use crate::{Error, ErrorKind, Origin, Result};

type Found = Result<BTreeMap<TopicPartition, Position>>;

pub(super) struct Reader<K, V> {
    starts: Starts,
    fetcher: vltava_client::Consumer,
    partitions: BTreeMap<TopicPartition, Reading<K, V>>,
    /// Looks for the starts of all partitions that were seeking when it began.
    lookup: Option<Task<Found>>,
    /// The next poll begins after this partition, so that none is starved.
    served_last: TopicPartition,
}

struct Reading<K, V> {
    coder: RecordCoder<K, V>,
    state: State,
    is_paused: bool,
    /// A failure that waits until the records before it have been returned.
    deferred: Option<Error>,
    /// What the next record needs from the schema registry. Fetching pauses until it comes.
    awaited: Option<Pending>,
}

enum State {
    /// `None` is the group's offset.
    Seeking(Option<Place>),
    /// With the leader epoch of the last batch that was fetched.
    Fetching(Box<Queue>, i32),
}

/// What [`Reader::next`] has waited for.
pub(super) enum Event {
    Found(Found),
    Fetched(vltava_client::Result<Chunk>),
    Answered,
}

impl<K: 'static, V: 'static> Reader<K, V> {
    pub(super) fn new(starts: Starts, options: ConsumerOptions) -> Self {
        let (fetcher, served_last) =
            (vltava_client::Consumer::new(&starts.client, options), TopicPartition::new("", 0));
        Self { starts, fetcher, partitions: BTreeMap::new(), lookup: None, served_last }
    }

    pub(super) fn partitions(&self) -> Vec<TopicPartition> {
        self.partitions.keys().cloned().collect()
    }

    pub(super) fn has(&self, partition: &TopicPartition) -> bool {
        self.partitions.contains_key(partition)
    }

    /// Starts at the group's offset, unless it is being read already.
    pub(super) fn add(&mut self, partition: TopicPartition, coder: RecordCoder<K, V>) {
        self.partitions.entry(partition).or_insert(Reading {
            coder,
            state: State::Seeking(None),
            is_paused: false,
            deferred: None,
            awaited: None,
        });
    }

    pub(super) fn remove(&mut self, partition: &TopicPartition) {
        self.seek(partition, None);
        self.partitions.remove(partition);
    }

    pub(super) fn seek(&mut self, partition: &TopicPartition, place: Option<Place>) {
        let Some(reading) = self.partitions.get_mut(partition) else { return };
        if let State::Seeking(_) = std::mem::replace(&mut reading.state, State::Seeking(place)) {
            self.lookup = None;
        }
        (reading.deferred, reading.awaited) = (None, None);
        self.fetcher.unassign(partition);
        if let Some(Place::Offset(offset)) = place {
            self.start(partition, (offset, -1));
        }
    }

    pub(super) fn set_paused(&mut self, partition: &TopicPartition, is_paused: bool) {
        self.partitions.get_mut(partition).into_iter().for_each(|reading| reading.is_paused = is_paused);
        self.fetcher.set_paused(partition, is_paused);
    }

    /// Where the next record to be returned lies, once that is known.
    pub(super) fn position(&self, partition: &TopicPartition) -> Option<Position> {
        match &self.partitions.get(partition)?.state {
            State::Seeking(_) => None,
            State::Fetching(queue, epoch) => Some((queue.position(), *epoch)),
        }
    }

    /// Waits until no partition is seeking. Cancelling the call loses nothing.
    pub(super) async fn settle(&mut self) -> Result<()> {
        self.look_up();
        while let Some(lookup) = &mut self.lookup {
            let found = finish(lookup).await;
            self.handle(Event::Found(found))?;
            self.look_up();
        }
        Ok(())
    }

    /// Waits for something to [`handle`](Reader::handle). Cancelling the call loses nothing.
    pub(super) async fn next(&mut self) -> Event {
        self.look_up();
        let lookup = self.lookup.as_mut();
        let awaited = self.partitions.values().filter(|reading| !reading.is_paused).filter_map(|it| it.awaited.clone());
        let mut answers = FuturesUnordered::from_iter(awaited.map(Pending::wait));
        tokio::select! {
            biased;
            Some(found) = async { Some(finish(lookup?).await) } => Event::Found(found),
            Some(()) = answers.next() => Event::Answered,
            fetched = self.fetcher.poll() => Event::Fetched(fetched),
        }
    }

    pub(super) fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Found(found) => {
                self.lookup = None;
                found?.into_iter().for_each(|(partition, position)| self.start(&partition, position));
                Ok(())
            }
            Event::Fetched(fetched) => self.queue(fetched).and_then(|()| self.queue_arrivals()),
            Event::Answered => Ok(()),
        }
    }

    /// Takes up to `limit` of the records that have arrived.
    pub(super) fn take(&mut self, limit: usize) -> Result<Vec<Received<K, V>>> {
        let records = self.take_queued(limit)?;
        if !records.is_empty() {
            return Ok(records);
        }
        self.look_up();
        self.queue_arrivals()?;
        self.take_queued(limit)
    }

    /// The next round of fetches goes out once all of this one is queued.
    fn queue_arrivals(&mut self) -> Result<()> {
        while let Some(fetched) = self.fetcher.try_poll().transpose() {
            self.queue(fetched)?;
        }
        Ok(())
    }

    fn queue(&mut self, fetched: vltava_client::Result<Chunk>) -> Result<()> {
        let chunk = match fetched {
            Ok(chunk) => chunk,
            Err(error) => return self.recover(error),
        };
        if let Some(Reading { state: State::Fetching(queue, epoch), .. }) = self.partitions.get_mut(chunk.partition()) {
            *epoch = chunk.leader_epoch().max(*epoch);
            queue.push(chunk);
        }
        Ok(())
    }

    fn take_queued(&mut self, limit: usize) -> Result<Vec<Received<K, V>>> {
        let mut unpaused = self.partitions.values_mut().filter(|reading| !reading.is_paused);
        unpaused.find_map(|reading| reading.deferred.take()).map_or(Ok(()), Err)?;
        let later = self.partitions.range((Excluded(&self.served_last), Unbounded));
        let turns: Vec<_> =
            later.chain(self.partitions.range(..=&self.served_last)).map(|(at, _)| at.clone()).collect();
        let mut records = Vec::new();
        for partition in turns {
            let Some(reading) = self.partitions.get_mut(&partition).filter(|it| !it.is_paused) else { continue };
            let (was_waiting, outcome) = (reading.awaited.take().is_some(), reading.take(limit, &mut records));
            reading.awaited = outcome.as_ref().err().and_then(Error::pending);
            if was_waiting || reading.awaited.is_some() {
                self.fetcher.set_paused(&partition, reading.awaited.is_some());
            }
            if let Some(error) = outcome.err().filter(|_| reading.awaited.is_none()) {
                self.restart(&partition);
                if records.is_empty() {
                    return Err(error);
                }
                self.partitions.entry(partition).and_modify(|reading| reading.deferred = Some(error));
            } else if records.len() == limit {
                self.served_last = partition;
                break;
            }
        }
        Ok(records)
    }

    /// Has a partition go on after a failure: from elsewhere if the policy allows, or else from where it stood.
    fn recover(&mut self, error: vltava_client::Error) -> Result<()> {
        use vltava_client::Error::{OffsetOutOfRange, TopicRecreated, Truncated};
        let fallback = self.starts.fallback();
        match &error {
            // What was lost had been fetched, but not returned yet.
            Truncated { partition, end, .. } if self.position(partition).is_some_and(|(at, _)| at <= *end) => {
                self.seek(partition, self.position(partition).map(|(at, _)| Place::Offset(at)));
            }
            Truncated { partition, end, .. } if fallback.is_some() => {
                tracing::warn!("{error}; going on from there");
                self.seek(partition, Some(Place::Offset(*end)));
            }
            OffsetOutOfRange { partition, .. } if fallback.is_some() => {
                tracing::warn!("{error}; going on as auto.offset.reset says");
                self.seek(partition, fallback);
            }
            Truncated { partition, end: offset, .. } | OffsetOutOfRange { partition, offset } => {
                self.restart(partition);
                let origin = Origin::new(partition.clone(), *offset);
                return Err(Error::new(ErrorKind::DataLoss, error).at(Some(origin)));
            }
            TopicRecreated { topic } => {
                self.partitions().iter().filter(|at| at.topic == *topic).for_each(|at| self.seek(at, None));
                return Err(error.into());
            }
            _ => {
                Vec::from_iter(self.fetcher.stopped().cloned()).iter().for_each(|partition| self.restart(partition));
                return Err(error.into());
            }
        }
        Ok(())
    }

    fn restart(&mut self, partition: &TopicPartition) {
        self.position(partition).into_iter().for_each(|position| self.start(partition, position));
    }

    fn start(&mut self, partition: &TopicPartition, (offset, epoch): Position) {
        let Some(reading) = self.partitions.get_mut(partition) else { return };
        let queue = Queue::new(partition.clone(), offset, self.starts.client.buffers().clone());
        reading.state = State::Fetching(Box::new(queue), epoch);
        self.fetcher.assign_after(partition.clone(), offset, epoch);
        self.fetcher.set_paused(partition, reading.is_paused);
    }

    fn look_up(&mut self) {
        let seeking = self.partitions.iter().filter_map(|(partition, reading)| match reading.state {
            State::Seeking(place) => Some((partition.clone(), place)),
            State::Fetching(..) => None,
        });
        if self.lookup.is_none() {
            let wishes = Some(Vec::from_iter(seeking)).filter(|wishes| !wishes.is_empty());
            self.lookup = wishes.map(|wishes| self.starts.client.host().spawn(self.starts.clone().find(wishes)));
        }
    }
}

impl<K: 'static, V: 'static> Reading<K, V> {
    fn take(&mut self, limit: usize, records: &mut Vec<Received<K, V>>) -> Result<()> {
        let State::Fetching(queue, _) = &mut self.state else { return Ok(()) };
        let partition = queue.partition().clone();
        let decode = |offset, raw: &RawRecord<'_>, buffer: &_| {
            let origin = Origin::new(partition.clone(), offset);
            match self.coder.decode(raw, buffer) {
                Ok(record) => Ok(Received { record, origin }),
                Err(error) => Err(error.at(Some(origin))),
            }
        };
        while records.len() < limit
            && let Some(received) = queue.take(decode)?
        {
            records.push(received);
        }
        Ok(())
    }
}

async fn finish(lookup: &mut Task<Found>) -> Found {
    lookup.await.unwrap_or_else(|| Err(vltava_client::Error::Closed.into()))
}
