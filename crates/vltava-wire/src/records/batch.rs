//! Batches as they lie in a log or a response.

use bytes::Bytes;

use super::header::verify_checksum;
use super::{BatchHeader, Compression, Records};
use crate::frame::MAX_FRAME_BYTES;
use crate::{BufferPool, Result};

/// The whole batches at the front of some bytes.
///
/// A fetch's byte limit can fall inside a batch. That tail is left in [`Batches::rest`], to be fetched again.
#[derive(Clone, Debug)]
pub struct Batches(Bytes);

impl Batches {
    /// Starts at the front of `bytes`.
    pub fn new(bytes: Bytes) -> Self {
        Self(bytes)
    }

    /// What has not been given out as a batch.
    pub fn rest(&self) -> &Bytes {
        &self.0
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        match BatchHeader::read(&self.0).transpose()? {
            Ok((header, size)) => (size <= self.0.len()).then(|| Ok(Batch { header, bytes: self.0.split_to(size) })),
            Err(error) => {
                self.0.clear();
                Some(Err(error))
            }
        }
    }
}

/// One whole batch, of which only the header has been looked at.
#[derive(Clone, Debug)]
pub struct Batch {
    header: BatchHeader,
    bytes: Bytes,
}

impl Batch {
    /// The header.
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// All of the batch, header included.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// What follows the header, still compressed.
    pub fn body(&self) -> Bytes {
        self.bytes.slice(BatchHeader::SIZE..)
    }

    /// Checks the checksum.
    pub fn verify(&self) -> Result<()> {
        verify_checksum(&self.bytes)
    }

    /// Checks the checksum and opens the records. Only a compressed body is copied, into a buffer from `pool`.
    pub fn records(&self, pool: &BufferPool) -> Result<Records> {
        self.verify()?;
        let body = match self.header.compression()? {
            Compression::None => self.body(),
            codec => {
                let mut plain = pool.take(self.bytes.len().saturating_mul(4).min(MAX_FRAME_BYTES));
                codec.decompress(&self.body(), &mut plain, MAX_FRAME_BYTES)?;
                pool.share(plain)
            }
        };
        Ok(Records::new(self.header, body))
    }
}
