//! One partition's fetched records, waiting their turn.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::Chunk;
use vltava_wire::records::{RawRecord, Records};
use vltava_wire::{BufferPool, TopicPartition};

use super::sampler::Sampler;
use crate::{Error, ErrorKind, Origin, Result};

pub(crate) struct Queue {
    partition: TopicPartition,
    chunks: VecDeque<Chunk>,
    open: Option<Records>,
    position: i64,
    end: Option<i64>,
    buffers: BufferPool,
    pub(super) sampler: Option<Arc<Sampler>>,
}

impl Queue {
    pub(crate) fn new(partition: TopicPartition, position: i64, buffers: BufferPool) -> Self {
        Self { partition, chunks: VecDeque::new(), open: None, position, end: None, buffers, sampler: None }
    }

    pub(crate) fn partition(&self) -> &TopicPartition {
        &self.partition
    }

    /// Everything below this offset has been taken, or does not exist.
    pub(crate) fn position(&self) -> i64 {
        self.position
    }

    /// Where the partition ended at the last fetch.
    pub(super) fn end(&self) -> Option<i64> {
        self.end
    }

    /// Whether it has reached the partition's end, as far as is known.
    pub(crate) fn is_at_end(&self) -> bool {
        self.end.is_some_and(|end| self.position >= end)
    }

    pub(crate) fn size(&self) -> usize {
        self.chunks.iter().map(Chunk::size).sum::<usize>() + self.open.as_ref().map_or(0, Records::size)
    }

    pub(crate) fn push(&mut self, chunk: Chunk) {
        self.end = Some(chunk.end_offset());
        self.chunks.push_back(chunk);
    }

    /// Goes on from another offset, once what is queued has been taken.
    pub(crate) fn seek(&mut self, position: i64) -> Result<()> {
        self.chunks.push_back(Chunk::of_log(self.partition.clone(), position, Bytes::new())?);
        self.end = None;
        Ok(())
    }

    /// Moves on to an offset that a sink has reached by itself.
    pub(super) fn pass(&mut self, offset: i64) {
        self.position = self.position.max(offset);
    }

    /// Copies what is queued out of the responses that it arrived in, so that those can be freed.
    pub(crate) fn detach(&mut self) {
        self.chunks.iter_mut().for_each(Chunk::detach);
        self.open.iter_mut().for_each(Records::detach);
    }

    /// The keys of the next records, to the end of the open batch.
    #[inline]
    pub(super) fn coming_keys(&self) -> Option<impl Iterator<Item = &[u8]>> {
        Some(self.open.as_ref()?.coming_keys().map(Option::unwrap_or_default))
    }

    /// Shows the next record, its offset and its buffer to `read`. The position moves only if that succeeds, and
    /// a record that has to [wait](Error::pending) stays the next.
    #[inline(always)]
    pub(crate) fn take<T>(&mut self, read: impl FnOnce(i64, &RawRecord<'_>, &Bytes) -> Result<T>) -> Result<Option<T>> {
        loop {
            if let Some(records) = &mut self.open {
                let mut reader = records.reader();
                match reader.read() {
                    Ok(Some((offset, record))) => {
                        let taken =
                            read(offset, &record, reader.buffer()).map_err(|error| self.put_back(offset, error))?;
                        self.position = offset.saturating_add(1);
                        return Ok(Some(taken));
                    }
                    Ok(None) => {}
                    Err(cause) => return Err(self.malformed(cause)),
                }
            }
            if !self.open_next()? {
                return Ok(None);
            }
        }
    }

    /// Shows all its records to `read`, up to one that fails.
    #[inline]
    pub(crate) fn take_all(&mut self, mut read: impl FnMut(i64, &RawRecord<'_>, &Bytes) -> Result<()>) -> Result<()> {
        while self.take(&mut read)?.is_some() {}
        Ok(())
    }

    /// The same, and waits whenever one needs the schema registry.
    pub(crate) async fn drain(
        &mut self,
        mut read: impl FnMut(i64, &RawRecord<'_>, &Bytes) -> Result<()>,
    ) -> Result<()> {
        while let Err(error) = self.take_all(&mut read) {
            error.pending().ok_or(error)?.wait().await;
        }
        Ok(())
    }

    #[cold]
    fn put_back(&mut self, offset: i64, error: Error) -> Error {
        let records = self.open.as_mut().filter(|_| error.pending().is_some());
        match records.map(|records| records.rewind_to(offset)) {
            Some(Err(cause)) => self.malformed(cause),
            _ => error,
        }
    }

    fn open_next(&mut self) -> Result<bool> {
        self.open = None;
        while let Some(chunk) = self.chunks.front_mut() {
            self.open = chunk.next_batch(&self.buffers)?;
            if let Some(batch) = &self.open {
                self.sampler.iter().for_each(|sampler| sampler.sample(batch.clone(), self.partition.partition));
                return Ok(true);
            }
            self.position = chunk.next_offset();
            self.chunks.pop_front();
        }
        Ok(false)
    }

    #[cold]
    fn malformed(&self, cause: vltava_wire::Error) -> Error {
        Error::new(ErrorKind::BadRecord, cause).at(Some(Origin::new(self.partition.clone(), self.position)))
    }
}
