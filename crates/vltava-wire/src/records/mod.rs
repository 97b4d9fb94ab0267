//! Record batches, in the format that Kafka has used since 0.11.
//!
//! A batch is a 61-byte [`BatchHeader`] and a body of records, which may be compressed. [`Batches`] cuts fetched
//! bytes into [`Batch`]es and [`Records`] walks a body; neither copies anything. [`BatchBuilder`] writes a body, and
//! the header is made only when the batch is sent, since that is when its sequence number is known.

mod batch;
mod builder;
mod compression;
mod header;
mod headers;
mod record;

pub use batch::{Batch, Batches};
pub use builder::{BatchBuilder, SealedBatch};
pub use compression::Compression;
pub use header::{BatchHeader, ProducerStamp, next_sequence};
pub use headers::Headers;
pub use record::{RawRecord, RecordReader, Records};

use bytes::Bytes;

/// `part` as a slice of `buffer` if it lies there, and as a copy otherwise.
#[inline]
pub fn share(part: &[u8], buffer: &Bytes) -> Bytes {
    let start = part.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
    if start < buffer.len() && part.len() <= buffer.len() - start {
        buffer.slice(start..start + part.len())
    } else {
        Bytes::copy_from_slice(part)
    }
}
