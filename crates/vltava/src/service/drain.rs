//! A sink's reading of its topic.
//!
//! The sink's thread has a consumer of its own, so it can go back after a failure, and a slow destination holds up no
//! stream thread. Its task only commits the offset that the destination has reached, and deals with bad records.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use tokio::sync::oneshot;
use vltava_client::{Client, Consumer, ConsumerOptions, Isolation};
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::connector::{Line, Message, Post, Receipt};
use crate::coder::RecordCoder;
use crate::error::{Stage, catching};
use crate::task::{Queue, Raw};
use crate::{BoxError, Error, ErrorKind, Record, Result};

/// What a sink tells its task.
pub(crate) enum Drained {
    /// It has taken so many records, of which one has this timestamp.
    Took(u64, i64),
    /// The destination has all before this offset.
    Reached(i64),
    Rejected(Vec<Reject>, oneshot::Sender<()>),
}

pub(crate) struct Reject {
    pub(crate) offset: i64,
    pub(crate) record: Raw,
    pub(crate) error: Error,
    pub(crate) stage: Stage,
}

/// Committed records of one partition, in order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Portion<K, V> {
    /// Each with its offset.
    pub records: Vec<(i64, Record<K, V>)>,
    /// The offset after them, and after whatever was passed over.
    pub end: i64,
    /// Whether the partition had no more.
    pub is_at_end: bool,
}

/// The way from a partition into a sink's thread.
pub struct Drain<K, V> {
    /// Which task.
    pub post: Post,
    line: Line<Drained>,
    client: Client,
    consumer: Consumer,
    coder: RecordCoder<K, V>,
    queue: Queue,
    /// The portion under way, and what must be done before it is handed over.
    records: Vec<(i64, Record<K, V>)>,
    rejects: Vec<Reject>,
    receipts: VecDeque<Receipt>,
    is_fetched: bool,
    /// The offsets that have been given to the policy, of those that the sink may still go back for.
    rejected: BTreeSet<i64>,
    /// Records before this offset have been counted, however often the sink goes back for them.
    counted: i64,
    /// How many of those, good or bad, the task has yet to hear of.
    untold: u64,
}

impl<K: 'static, V: 'static> Drain<K, V> {
    pub(crate) fn new(
        post: Post,
        line: Line<Drained>,
        client: Client,
        mut options: ConsumerOptions,
        coder: RecordCoder<K, V>,
        (partition, offset): (TopicPartition, i64),
    ) -> Self {
        options.isolation = Isolation::ReadCommitted;
        let (consumer, queue) =
            (Consumer::new(&client, options), Queue::new(partition, offset, client.buffers().clone()));
        let (records, rejects, receipts) = Default::default();
        let mut drain = Self {
            post,
            line,
            client,
            consumer,
            coder,
            queue,
            records,
            rejects,
            receipts,
            is_fetched: false,
            rejected: BTreeSet::new(),
            counted: offset,
            untold: 0,
        };
        drain.seek(offset);
        drain
    }

    /// The offset of the first record that it has not yet read: at first, the one that the group has committed.
    pub fn position(&self) -> i64 {
        self.queue.position()
    }

    /// Tells the topic from any other that has had its name, in which the offsets meant something else.
    pub async fn topic_id(&self) -> Result<u128> {
        Ok(self.client.topic(&self.queue.partition().topic).await?.id.0)
    }

    /// Goes on from another offset.
    pub fn seek(&mut self, offset: i64) {
        let partition = self.queue.partition().clone();
        self.consumer.unassign(&partition);
        self.consumer.assign(partition.clone(), offset);
        self.queue = Queue::new(partition, offset, self.client.buffers().clone());
        (self.records, self.rejects, self.is_fetched) = Default::default();
    }

    /// The next portion, once those of its records that will not decode have been dealt with for good. It loses nothing
    /// if it is dropped unfinished.
    pub async fn next(&mut self) -> Result<Portion<K, V>> {
        if !self.is_fetched {
            self.queue.push(self.consumer.poll().await?);
            self.is_fetched = true;
        }
        let Self { queue, coder, records, rejects, counted, untold, .. } = self;
        let decode = |offset, raw: &RawRecord<'_>, buffer: &Bytes| {
            if offset >= *counted {
                (*counted, *untold) = (offset + 1, *untold + 1);
            }
            match catching(|| coder.decode(raw, buffer)) {
                Ok(record) => records.push((offset, record)),
                Err(error) if error.kind() == ErrorKind::SchemaRegistry => return Err(error),
                Err(error) => {
                    rejects.push(Reject { offset, record: Raw::of(raw, buffer), error, stage: Stage::Decoding })
                }
            }
            Ok(())
        };
        queue.drain(decode).await?;
        self.settle().await?;
        let timestamp = self.records.first().map_or(0, |(_, record)| record.timestamp);
        let permit = self.line.reserve().await?;
        permit.send(Message::News(Drained::Took(std::mem::take(&mut self.untold), timestamp)));
        self.is_fetched = false;
        Ok(Portion {
            records: std::mem::take(&mut self.records),
            end: self.queue.position(),
            is_at_end: self.queue.is_at_end(),
        })
    }

    /// Says that the destination will not take a record. It follows `production.exception.handler`, by the time that this
    /// returns.
    pub async fn reject(&mut self, offset: i64, record: &mut Record<K, V>, why: BoxError) -> Result<()> {
        let record = Raw::of(&self.coder.encode(record)?, &Bytes::new());
        self.rejects.push(Reject {
            offset,
            record,
            error: Error::new(ErrorKind::BadRecord, why),
            stage: Stage::Producing,
        });
        self.settle().await
    }

    /// Says that the destination has all before `offset`, for good, so that the group may commit it.
    pub async fn reached(&mut self, offset: i64) -> Result<()> {
        self.rejected = self.rejected.split_off(&offset);
        self.line.reserve().await.map(|permit| permit.send(Message::News(Drained::Reached(offset))))
    }

    /// The destination's own offset may soon pass a reject, so its dead letter must be committed first.
    async fn settle(&mut self) -> Result<()> {
        self.rejects.retain(|reject| !self.rejected.contains(&reject.offset));
        if !self.rejects.is_empty() {
            let (permit, (committed, receipt)) = (self.line.reserve().await?, Receipt::new());
            self.rejected.extend(self.rejects.iter().map(|reject| reject.offset));
            permit.send(Message::News(Drained::Rejected(std::mem::take(&mut self.rejects), committed)));
            self.receipts.push_back(receipt);
        }
        while let Some(receipt) = self.receipts.front_mut() {
            receipt.await?;
            self.receipts.pop_front();
        }
        Ok(())
    }
}
