//! Writing batches.

use bytes::Bytes;

use super::{Batch, BatchHeader, Batches, Compression, ProducerStamp, RawRecord};
use crate::{BufferPool, Error, Pieces, Result, varint};

/// A batch's body, growing record by record.
#[derive(Debug, Default)]
pub struct BatchBuilder {
    body: Vec<u8>,
    count: i32,
    last_offset_delta: i32,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl BatchBuilder {
    /// Writes into `buffer`, to reuse its memory.
    pub fn with_buffer(mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        Self { body: buffer, ..Self::default() }
    }

    /// How many records it holds.
    #[inline]
    pub fn count(&self) -> i32 {
        self.count
    }

    /// The batch's size so far, header included, before compression.
    #[inline]
    pub fn size(&self) -> usize {
        BatchHeader::SIZE + self.body.len()
    }

    /// A bound on what `record` adds to a batch's size.
    #[inline]
    pub fn size_bound(record: &RawRecord<'_>) -> usize {
        32 + record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len) + record.headers.len()
    }

    /// Appends a record.
    #[inline]
    pub fn push(&mut self, record: &RawRecord<'_>) {
        self.push_at(self.count, record);
    }

    /// Appends a record at a given distance from the base offset, which is how compaction leaves gaps.
    #[inline]
    pub fn push_at(&mut self, offset_delta: i32, record: &RawRecord<'_>) {
        if self.count == 0 {
            (self.base_timestamp, self.max_timestamp) = (record.timestamp, record.timestamp);
        }
        let timestamp_delta = record.timestamp.wrapping_sub(self.base_timestamp);
        let length = 1
            + varint::size(timestamp_delta)
            + varint::size(offset_delta.into())
            + varint::size_of_bytes(record.key)
            + varint::size_of_bytes(record.value)
            + record.headers.len().max(1);
        let body = &mut self.body;
        varint::write(body, length as i64);
        body.push(0);
        varint::write(body, timestamp_delta);
        varint::write(body, offset_delta.into());
        varint::write_bytes(body, record.key);
        varint::write_bytes(body, record.value);
        match record.headers {
            [] => body.push(0),
            headers => body.extend_from_slice(headers),
        }
        self.count += 1;
        self.last_offset_delta = offset_delta;
        self.max_timestamp = self.max_timestamp.max(record.timestamp);
    }

    /// Closes the batch and compresses it. Its memory goes to `pool` when it is done with.
    pub fn seal(self, compression: Compression, pool: &BufferPool) -> Result<SealedBatch> {
        let body = match compression {
            Compression::None => self.body,
            codec => {
                let packed = codec.compress(&self.body)?;
                pool.give_back(self.body);
                packed
            }
        };
        let header = BatchHeader {
            base_offset: 0,
            leader_epoch: -1,
            attributes: compression as i16,
            last_offset_delta: self.last_offset_delta,
            base_timestamp: self.base_timestamp,
            max_timestamp: self.max_timestamp,
            producer: ProducerStamp::NONE,
            count: self.count,
        };
        Ok(SealedBatch { header, body: pool.share(body) })
    }
}

/// A finished body, and a header that can still change.
#[derive(Clone, Debug)]
pub struct SealedBatch {
    /// The header. A producer fills in its stamp, a broker the offset.
    pub header: BatchHeader,
    /// The records, compressed as the header says.
    pub body: Bytes,
}

impl SealedBatch {
    /// Its size on the wire.
    pub fn size(&self) -> usize {
        BatchHeader::SIZE + self.body.len()
    }

    /// Its bytes, with the checksum computed now.
    pub fn to_pieces(&self) -> Pieces {
        Pieces(vec![Bytes::copy_from_slice(&self.header.write(&self.body)), self.body.clone()])
    }

    /// A copy, as a reader would find it.
    pub fn to_batch(&self) -> Result<Batch> {
        Batches::new(self.to_pieces().join()).next().unwrap_or(Err(Error::Malformed("a batch is cut short")))
    }

    /// Two batches with half of the records each, in order and without a stamp.
    pub fn split(&self, pool: &BufferPool) -> Result<[Self; 2]> {
        let mut records = self.to_batch()?.records(pool)?;
        let mut reader = records.reader();
        let (mut first, mut second) = (BatchBuilder::default(), BatchBuilder::default());
        while let Some((_, record)) = reader.read()? {
            if first.count < self.header.count / 2 { &mut first } else { &mut second }.push(&record);
        }
        let compression = self.header.compression()?;
        Ok([first.seal(compression, pool)?, second.seal(compression, pool)?])
    }
}
