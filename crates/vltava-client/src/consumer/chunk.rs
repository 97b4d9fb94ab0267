//! What one fetch brought for one partition.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use vltava_wire::messages::{AbortedTransaction, FetchedPartition};
use vltava_wire::records::{Batch, BatchHeader, Batches, Records};
use vltava_wire::{BufferPool, TopicPartition};

use super::Isolation;
use crate::{Error, Result};

/// The key of a marker that aborts a transaction: version 0, type 0.
const ABORT_MARKER: &[u8] = &[0; 4];

/// A run of one partition's batches, still in the buffer that they arrived in.
///
/// Each batch is verified and decompressed only when its turn comes. So memory holds one plain batch at a time, and
/// the records before a damaged batch can still be used.
#[derive(Debug)]
pub struct Chunk {
    partition: TopicPartition,
    first_offset: i64,
    next_offset: i64,
    end_offset: i64,
    leader_epoch: i32,
    batches: Batches,
    /// Aborted transactions that have not begun yet, earliest first.
    aborted: VecDeque<AbortedTransaction>,
    aborting_producers: BTreeSet<i64>,
}

impl Chunk {
    pub(super) fn new(
        partition: TopicPartition,
        first_offset: i64,
        fetched: &FetchedPartition,
        isolation: Isolation,
    ) -> Result<Self> {
        let bytes = fetched.records.join();
        let (mut whole, mut next_offset, mut leader_epoch) = (0, first_offset, -1);
        for batch in Batches::new(bytes.clone()) {
            match batch {
                Ok(batch) => {
                    whole += batch.bytes().len();
                    next_offset = next_offset.max(batch.header().next_offset());
                    leader_epoch = batch.header().leader_epoch;
                }
                // The next fetch will begin with the bad batch, and fail there.
                Err(_) if next_offset > first_offset => break,
                Err(cause) => return Err(Error::BadBatch { partition, offset: first_offset, cause }),
            }
        }
        // A broker sends the first batch whole or not at all, so asking again would only bring the same bytes.
        if !bytes.is_empty() && next_offset == first_offset {
            let cause = vltava_wire::Error::Malformed("the broker sent no whole batch that reaches this offset");
            return Err(Error::BadBatch { partition, offset: first_offset, cause });
        }
        let (end_offset, mut aborted) = match isolation {
            Isolation::ReadUncommitted => (fetched.high_watermark, Vec::new()),
            Isolation::ReadCommitted => (fetched.last_stable_offset, fetched.aborted_transactions.clone()),
        };
        aborted.sort_by_key(|transaction| transaction.first_offset);
        // An empty slice would keep the whole response alive.
        let batches = Batches::new(if whole == 0 { Bytes::new() } else { bytes.slice(..whole) });
        let (aborted, aborting_producers) = (aborted.into(), BTreeSet::new());
        Ok(Self {
            partition,
            first_offset,
            next_offset,
            end_offset,
            leader_epoch,
            batches,
            aborted,
            aborting_producers,
        })
    }

    /// Whole batches as a log would hold them from `offset` on, for running without a broker.
    pub fn of_log(partition: TopicPartition, offset: i64, batches: Bytes) -> Result<Self> {
        let fetched = FetchedPartition { records: batches.into(), ..Default::default() };
        let chunk = Self::new(partition, offset, &fetched, Isolation::ReadUncommitted)?;
        Ok(Self { end_offset: chunk.next_offset, ..chunk })
    }

    /// Whose records these are.
    pub fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// Where reading goes on after this chunk. Markers and compaction can put it well past the last record.
    pub fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// Where the partition ended, for the consumer's isolation, when the chunk was fetched.
    pub fn end_offset(&self) -> i64 {
        self.end_offset
    }

    /// The epoch in which the last batch was written, or -1.
    pub fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The size of the batches that have not been opened yet.
    pub fn size(&self) -> usize {
        self.batches.rest().len()
    }

    /// Copies the unopened batches out of the response, which other partitions may long have finished with.
    pub fn detach(&mut self) {
        self.batches = Batches::new(Bytes::copy_from_slice(self.batches.rest()));
    }

    /// Opens the next batch of data, past any records below the offset that was asked for.
    pub fn next_batch(&mut self, buffers: &BufferPool) -> Result<Option<Records>> {
        while let Some(Ok(batch)) = self.batches.next() {
            let offset = batch.header().base_offset.max(self.first_offset);
            let opened = self.open(&batch, buffers);
            let opened =
                opened.map_err(|cause| Error::BadBatch { partition: self.partition.clone(), offset, cause })?;
            if opened.is_some() {
                return Ok(opened);
            }
        }
        Ok(None)
    }

    fn open(&mut self, batch: &Batch, buffers: &BufferPool) -> vltava_wire::Result<Option<Records>> {
        let header = batch.header();
        while let Some(begun) = self.aborted.pop_front_if(|aborted| aborted.first_offset < header.next_offset()) {
            self.aborting_producers.insert(begun.producer_id);
        }
        let mut records = batch.records(buffers)?;
        if header.is(BatchHeader::CONTROL) {
            if records.reader().read()?.is_some_and(|(_, marker)| marker.key == Some(ABORT_MARKER)) {
                self.aborting_producers.remove(&header.producer.id);
            }
            return Ok(None);
        }
        if header.is(BatchHeader::TRANSACTIONAL) && self.aborting_producers.contains(&header.producer.id) {
            return Ok(None);
        }
        records.skip_to(self.first_offset)?;
        Ok(Some(records))
    }
}

#[cfg(test)]
mod tests {
    use vltava_wire::records::{BatchBuilder, Compression, RawRecord, SealedBatch};

    use super::*;

    /// A batch that spans `base..=last` and still holds the records at `offsets`.
    fn batch(base: i64, last: i64, offsets: &[i64], key: &[u8]) -> SealedBatch {
        let mut builder = BatchBuilder::default();
        let record = RawRecord { key: Some(key), ..RawRecord::default() };
        offsets.iter().for_each(|offset| builder.push_at((offset - base) as i32, &record));
        let mut batch = builder.seal(Compression::None, &BufferPool::new(0)).unwrap();
        (batch.header.base_offset, batch.header.last_offset_delta) = (base, (last - base) as i32);
        batch
    }

    fn transactional(offset: i64, producer: i64, marker: Option<&[u8]>) -> SealedBatch {
        let mut batch = batch(offset, offset, &[offset], marker.unwrap_or(b"data"));
        batch.header.producer.id = producer;
        batch.header.attributes = BatchHeader::TRANSACTIONAL | marker.map_or(0, |_| BatchHeader::CONTROL);
        batch
    }

    fn log(batches: &[SealedBatch]) -> Vec<u8> {
        batches.iter().flat_map(|batch| batch.to_pieces().join()).collect()
    }

    /// The offsets delivered, and the position afterwards.
    fn read(bytes: &[u8], from: i64, aborted: &[(i64, i64)]) -> Result<(Vec<i64>, i64)> {
        let aborted =
            aborted.iter().map(|&(producer_id, first_offset)| AbortedTransaction { producer_id, first_offset });
        let records = Bytes::copy_from_slice(bytes).into();
        let fetched = FetchedPartition { records, aborted_transactions: aborted.collect(), ..Default::default() };
        let mut chunk = Chunk::new(TopicPartition::new("t", 3), from, &fetched, Isolation::ReadCommitted)?;
        let mut offsets = Vec::new();
        while let Some(mut records) = chunk.next_batch(&BufferPool::new(0))? {
            let mut reader = records.reader();
            offsets.extend(std::iter::from_fn(|| reader.read().unwrap()).map(|(offset, _)| offset));
        }
        Ok((offsets, chunk.next_offset()))
    }

    #[test]
    fn a_partial_batch_is_dropped_to_be_fetched_again() {
        let bytes = log(&[batch(0, 1, &[0, 1], b"k"), batch(2, 3, &[2, 3], b"k"), batch(4, 4, &[4], b"k")]);
        assert_eq!(read(&bytes[..bytes.len() / 2], 1, &[]).unwrap(), (vec![1], 2));
    }

    #[test]
    fn the_position_passes_a_batch_whose_last_records_were_compacted_away() {
        assert_eq!(read(&log(&[batch(0, 9, &[0, 2], b"k")]), 5, &[]).unwrap(), (vec![], 10));
    }

    #[test]
    fn aborted_records_and_markers_are_passed_over() {
        let (abort, commit) = (Some(ABORT_MARKER), Some(&[0, 0, 0, 1][..]));
        let steps = [(1, None), (2, None), (1, abort), (1, None), (2, commit), (1, commit), (2, None), (2, abort)];
        let batches: Vec<_> =
            (0..).zip(steps).map(|(at, (producer, marker))| transactional(at, producer, marker)).collect();
        assert_eq!(read(&log(&batches), 0, &[(2, 6), (1, 0)]).unwrap(), (vec![1, 3], 8));
    }

    #[test]
    fn a_bad_checksum_names_its_place() {
        let mut bytes = log(&[batch(0, 0, &[0], b"k"), batch(1, 1, &[1], b"k")]);
        *bytes.last_mut().unwrap() ^= 1;
        let error = read(&bytes, 0, &[]).unwrap_err().to_string();
        assert!(error.starts_with("topic `t` partition 3 offset 1: bad checksum"), "{error}");
    }
}
