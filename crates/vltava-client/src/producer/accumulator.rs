//! Gathers records into batches, one open batch for each partition.

use std::mem;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_wire::records::{BatchBuilder, BatchHeader, Compression, RawRecord, SealedBatch};
use vltava_wire::{BufferPool, TopicPartition, partition_for};

use super::withheld::Withheld;
use crate::{Error, Result};

/// How an [`Accumulator`] makes batches.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BatchOptions {
    /// `batch.size`: the uncompressed size at which a batch is sealed. A larger record gets a batch to itself.
    pub batch_bytes: usize,
    /// `max.request.size`: the largest record.
    pub record_bytes: usize,
    /// `compression.type`.
    pub compression: Compression,
    /// The first partition for records without a key, counted round a topic's partitions.
    pub first_turn: u32,
}

impl Default for BatchOptions {
    fn default() -> Self {
        Self { batch_bytes: 512 << 10, record_bytes: 1 << 20, compression: Compression::None, first_turn: 0 }
    }
}

/// Stands for a topic in the [`Accumulator`] that issued it, so that no name is looked up for each record.
#[derive(Clone, Copy, Debug)]
pub struct TopicSlot {
    first: usize,
    partitions: NonZeroU32,
}

impl TopicSlot {
    /// How many partitions the topic has.
    pub fn partitions(self) -> NonZeroU32 {
        self.partitions
    }
}

/// Records on their way into batches. It does no I/O and reads no clock: its owner decides how long records linger.
#[derive(Debug)]
pub struct Accumulator {
    options: BatchOptions,
    buffers: BufferPool,
    /// Each topic's partitions, side by side.
    open: Vec<OpenBatch>,
    sealed: Vec<(TopicPartition, SealedBatch)>,
    size: usize,
    /// A topic's records without a key all go to one partition, which changes whenever such a batch is sealed.
    turns: Vec<u32>,
    is_withholding: bool,
    withheld: Withheld,
}

#[derive(Debug)]
struct OpenBatch {
    partition: TopicPartition,
    /// Its topic's place among the turns.
    topic: usize,
    builder: BatchBuilder,
    /// The size of the last batch, which is the best guess at the next one's.
    last_size: usize,
    has_keyless: bool,
    /// The largest record that is withheld for it.
    record_bytes: usize,
}

impl Accumulator {
    /// An accumulator that takes its memory from `buffers`.
    pub fn new(mut options: BatchOptions, buffers: BufferPool) -> Self {
        options.batch_bytes = options.batch_bytes.min(options.record_bytes);
        let (open, sealed, turns, withheld) = Default::default();
        Self { options, buffers, open, sealed, size: 0, turns, is_withholding: false, withheld }
    }

    /// The slot of a topic with this many partitions.
    pub fn slot(&mut self, topic: &Arc<str>, partitions: NonZeroU32) -> TopicSlot {
        let last = TopicPartition::new(topic.clone(), partitions.get() as i32 - 1);
        let end =
            self.open.iter().position(|open| open.partition == last).map(|index| index + 1).unwrap_or_else(|| {
                self.open.extend((0..=last.partition).map(|partition| OpenBatch {
                    partition: TopicPartition::new(topic.clone(), partition),
                    topic: self.turns.len(),
                    builder: BatchBuilder::default(),
                    last_size: 0,
                    has_keyless: false,
                    record_bytes: self.options.record_bytes,
                }));
                self.turns.push(self.options.first_turn);
                self.open.len()
            });
        TopicSlot { first: end - partitions.get() as usize, partitions }
    }

    /// Adds a record to the partition that Java's producer would choose for its key.
    #[inline]
    pub fn append(&mut self, topic: TopicSlot, record: &RawRecord<'_>) -> Result<()> {
        self.append_to(topic, self.choose(topic, record.key), record)
    }

    /// The partition for the next record with this key, counted round the topic's partitions.
    #[inline]
    pub fn choose(&self, topic: TopicSlot, key: Option<&[u8]>) -> u32 {
        match key {
            Some(key) => partition_for(key, topic.partitions),
            None => self.turns[self.open[topic.first].topic],
        }
    }

    /// Adds a record to a given partition, counted round the topic's partitions.
    #[inline]
    pub fn append_to(&mut self, topic: TopicSlot, partition: u32, record: &RawRecord<'_>) -> Result<()> {
        let partition = if partition < topic.partitions.get() { partition } else { partition % topic.partitions };
        let index = topic.first + partition as usize;
        if self.is_withholding { self.withhold_record(index, record) } else { self.push(index, record) }
    }

    /// From now on keeps records out of their batches, so that they can be taken back. Gives how many it has so far.
    pub fn withhold(&mut self) -> usize {
        self.is_withholding = true;
        self.withheld.count()
    }

    /// Drops the withheld records after the first `count`.
    pub fn take_back(&mut self, count: usize) {
        self.withheld.truncate(count);
    }

    /// Puts the withheld records into their batches, and withholds no more.
    pub fn let_through(&mut self) -> Result<()> {
        let mut withheld = mem::take(&mut self.withheld);
        withheld.iter().try_for_each(|(index, record)| self.push(index, &record))?;
        withheld.truncate(0);
        (self.withheld, self.is_withholding) = (withheld, false);
        Ok(())
    }

    /// Refuses to withhold a record that its topic would refuse, by the topic's `max.message.bytes`.
    pub fn limit(&mut self, topic: TopicSlot, record_bytes: usize) {
        let partitions = &mut self.open[topic.first..][..topic.partitions.get() as usize];
        partitions.iter_mut().for_each(|open| open.record_bytes = open.record_bytes.min(record_bytes));
    }

    #[inline(never)]
    fn withhold_record(&mut self, index: usize, record: &RawRecord<'_>) -> Result<()> {
        self.check_size(index, BatchBuilder::size_bound(record), self.open[index].record_bytes)?;
        self.withheld.push(index, record);
        Ok(())
    }

    fn check_size(&self, index: usize, record: usize, limit: usize) -> Result<()> {
        match BatchHeader::SIZE + record {
            size if size > limit => {
                Err(Error::RecordTooLarge { partition: self.open[index].partition.clone(), size, limit })
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn push(&mut self, index: usize, record: &RawRecord<'_>) -> Result<()> {
        let bound = BatchBuilder::size_bound(record);
        let builder = &self.open[index].builder;
        if builder.count() == 0 || builder.size() + bound > self.options.batch_bytes {
            self.start_batch(index, bound)?;
        }
        let open = &mut self.open[index];
        let before = open.builder.size();
        open.builder.push(record);
        open.has_keyless |= record.key.is_none();
        self.size += open.builder.size() - before;
        Ok(())
    }

    /// The bytes that it holds, in open and sealed batches.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Takes the batches that are full.
    pub fn take_full(&mut self) -> Vec<(TopicPartition, SealedBatch)> {
        self.size -= self.sealed.iter().map(|(_, batch)| batch.size()).sum::<usize>();
        mem::take(&mut self.sealed)
    }

    /// Has one partition's open batch count as full.
    pub fn close(&mut self, topic: TopicSlot, partition: u32) -> Result<()> {
        self.seal(topic.first + (partition % topic.partitions) as usize)
    }

    /// Takes every batch, full or not.
    pub fn take_all(&mut self) -> Result<Vec<(TopicPartition, SealedBatch)>> {
        (0..self.open.len()).try_for_each(|index| self.seal(index))?;
        Ok(self.take_full())
    }

    #[cold]
    fn start_batch(&mut self, index: usize, first_record: usize) -> Result<()> {
        self.check_size(index, first_record, self.options.record_bytes)?;
        self.seal(index)?;
        let open = &mut self.open[index];
        open.builder = BatchBuilder::with_buffer(self.buffers.take(open.last_size.min(self.options.batch_bytes)));
        Ok(())
    }

    fn seal(&mut self, index: usize) -> Result<()> {
        let open = &mut self.open[index];
        if open.builder.count() == 0 {
            return Ok(());
        }
        open.last_size = open.builder.size();
        self.turns[open.topic] = self.turns[open.topic].wrapping_add(mem::take(&mut open.has_keyless).into());
        let partition = open.partition.clone();
        match mem::take(&mut open.builder).seal(self.options.compression, &self.buffers) {
            Ok(batch) => {
                self.size = self.size + batch.size() - (open.last_size - BatchHeader::SIZE);
                self.sealed.push((partition, batch));
                Ok(())
            }
            Err(cause) => Err(Error::Unwritable { partition, cause }),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn accumulator(partitions: u32) -> (Accumulator, TopicSlot) {
        let options = BatchOptions { batch_bytes: 1000, record_bytes: 5000, ..BatchOptions::default() };
        let mut accumulator = Accumulator::new(options, BufferPool::new(0));
        accumulator.slot(&"other".into(), NonZeroU32::MIN);
        let slot = accumulator.slot(&"t".into(), NonZeroU32::new(partitions).unwrap());
        (accumulator, slot)
    }

    fn record<'a>(key: Option<&'a [u8]>, value: &'a [u8]) -> RawRecord<'a> {
        RawRecord { key, value: Some(value), ..RawRecord::default() }
    }

    #[test]
    fn batches_stay_within_their_size_and_lose_nothing() {
        let (mut accumulator, slot) = accumulator(12);
        (0..100).for_each(|_| accumulator.append(slot, &record(Some(b"a"), &[0; 50])).unwrap());
        let full = accumulator.take_full();
        let rest = accumulator.take_all().unwrap();
        assert_eq!((rest.len(), accumulator.size()), (1, 0));
        let all = [full, rest].concat();
        assert!(all.iter().all(|(partition, batch)| *partition == TopicPartition::new("t", 4) && batch.size() <= 1000));
        assert_eq!(all.iter().map(|(_, batch)| batch.header.count).sum::<i32>(), 100);
    }

    #[test]
    fn records_without_a_key_reach_every_partition() {
        let (mut accumulator, slot) = accumulator(4);
        (0..200).for_each(|_| accumulator.append(slot, &record(None, &[0; 50])).unwrap());
        let used: BTreeSet<_> = accumulator.take_all().unwrap().iter().map(|(at, _)| at.partition).collect();
        assert_eq!(used.len(), 4);
    }

    #[test]
    fn a_large_record_travels_alone_up_to_the_limit() {
        let (mut accumulator, slot) = accumulator(1);
        [10, 3000, 10].iter().for_each(|&size| accumulator.append(slot, &record(None, &vec![0; size])).unwrap());
        let refusal = accumulator.append(slot, &record(None, &[0; 6000])).unwrap_err();
        assert!(matches!(refusal, Error::RecordTooLarge { limit: 5000, .. }), "{refusal}");
        assert_eq!(accumulator.take_all().unwrap().len(), 3);
    }
}
