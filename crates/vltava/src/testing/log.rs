//! The test driver's stand-in for a cluster: partitions in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::Chunk;
use vltava_wire::records::SealedBatch;
use vltava_wire::{BufferPool, TopicPartition};

use crate::Result;
use crate::task::Queue;

#[derive(Default)]
pub(super) struct Logs {
    /// Each partition's batches, each after the offset that follows it.
    batches: BTreeMap<TopicPartition, Vec<(i64, Bytes)>>,
    /// For each topic, the batches that the test has yet to read, in the order of their writing.
    unread: BTreeMap<Arc<str>, Vec<(TopicPartition, i64, Bytes)>>,
}

impl Logs {
    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn end(&self, partition: &TopicPartition) -> i64 {
        self.batches.get(partition).and_then(|batches| batches.last()).map_or(0, |&(end, _)| end)
    }

    /// Adds a batch, and gives its offset.
    pub(super) fn append(&mut self, partition: &TopicPartition, mut batch: SealedBatch) -> i64 {
        let offset = self.end(partition);
        batch.header.base_offset = offset;
        let bytes = batch.to_pieces().join();
        self.batches.entry(partition.clone()).or_default().push((batch.header.next_offset(), bytes.clone()));
        self.unread.entry(partition.topic.clone()).or_default().push((partition.clone(), offset, bytes));
        offset
    }

    pub(super) fn remove(&mut self, topic: &str) {
        self.batches.retain(|partition, _| *partition.topic != *topic);
        self.unread.remove(topic);
    }

    /// Everything from `offset` on.
    pub(super) fn chunk(&self, partition: &TopicPartition, offset: i64) -> Result<Chunk> {
        let all = self.batches.get(partition).map_or(&[][..], Vec::as_slice);
        let later = &all[all.partition_point(|&(end, _)| end <= offset)..];
        Ok(Chunk::of_log(partition.clone(), offset, later.iter().flat_map(|(_, bytes)| bytes).copied().collect())?)
    }

    pub(super) fn queue(&self, partition: &TopicPartition) -> Result<Queue> {
        Ok(queue_of(self.chunk(partition, 0)?, 0))
    }

    /// A queue for each of a topic's batches that has come since the last call.
    pub(super) fn take_unread(&mut self, topic: &str) -> impl Iterator<Item = Result<Queue>> + use<> {
        let unread = self.unread.remove(topic).into_iter().flatten();
        unread.map(|(partition, offset, bytes)| Ok(queue_of(Chunk::of_log(partition, offset, bytes)?, offset)))
    }
}

fn queue_of(chunk: Chunk, offset: i64) -> Queue {
    let mut queue = Queue::new(chunk.partition().clone(), offset, BufferPool::new(0));
    queue.push(chunk);
    queue
}
