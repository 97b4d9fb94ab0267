//! Batches made and read by hand, for tests to which their boundaries matter.

use vltava_client::{Chunk, Client, Producer, ProducerOptions};
use vltava_wire::BufferPool;
use vltava_wire::records::{BatchBuilder, Compression, RawRecord, SealedBatch};

use super::*;

/// A batch with one record for each word, which is both its key and its value.
pub(crate) fn batch(words: &str) -> SealedBatch {
    batch_at(0, words)
}

pub(crate) fn batch_at(timestamp: i64, words: &str) -> SealedBatch {
    let mut builder = BatchBuilder::default();
    for word in words.split_whitespace().map(str::as_bytes) {
        builder.push(&RawRecord { timestamp, key: Some(word), value: Some(word), headers: &[] });
    }
    builder.seal(Compression::None, &BufferPool::new(0)).unwrap()
}

/// Writes batches as they are, through one new producer.
pub(crate) fn produce(
    client: &Client,
    partition: &TopicPartition,
    batches: impl IntoIterator<Item = SealedBatch>,
) -> vltava_client::Result<()> {
    let mut producer = Producer::new(client, ProducerOptions::default());
    block_on(producer.send(batches.into_iter().map(|batch| (partition.clone(), batch))))?;
    block_on(producer.flush())
}

/// The offsets of a chunk's records.
pub(crate) fn offsets_in(mut chunk: Chunk) -> Vec<i64> {
    let mut offsets = Vec::new();
    while let Some(mut records) = chunk.next_batch(&BufferPool::new(0)).unwrap() {
        let mut reader = records.reader();
        offsets.extend(std::iter::from_fn(|| reader.read().unwrap()).map(|(offset, _)| offset));
    }
    offsets
}
