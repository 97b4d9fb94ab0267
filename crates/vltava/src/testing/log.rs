//! The test driver's stand-in for a topic: one partition, in memory.

use bytes::Bytes;
use vltava_client::Chunk;
use vltava_wire::records::SealedBatch;
use vltava_wire::{BufferPool, TopicPartition};

use crate::Result;
use crate::task::Queue;

#[derive(Default)]
pub(super) struct Log {
    /// Each batch, after the offset that follows it.
    batches: Vec<(i64, Bytes)>,
}

impl Log {
    pub(super) fn end(&self) -> i64 {
        self.batches.last().map_or(0, |&(end, _)| end)
    }

    pub(super) fn append(&mut self, mut batch: SealedBatch) {
        batch.header.base_offset = self.end();
        self.batches.push((batch.header.next_offset(), batch.to_pieces().join()));
    }

    /// Everything from `offset` on.
    pub(super) fn chunk(&self, partition: &TopicPartition, offset: i64) -> Result<Chunk> {
        let later = &self.batches[self.batches.partition_point(|&(end, _)| end <= offset)..];
        Ok(Chunk::of_log(partition.clone(), offset, later.iter().flat_map(|(_, bytes)| bytes).copied().collect())?)
    }

    pub(super) fn queue(&self, partition: &TopicPartition, offset: i64) -> Result<Queue> {
        let mut queue = Queue::new(partition.clone(), offset, BufferPool::new(0));
        queue.push(self.chunk(partition, offset)?);
        Ok(queue)
    }
}
