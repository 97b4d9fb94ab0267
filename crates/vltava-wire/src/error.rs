//! What can be wrong with bytes.

use crate::records::Compression;

/// The result of reading or writing Kafka's formats.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bytes that are not what Kafka's protocol allows, or that exceed a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Error {
    #[error("malformed data: {0}")]
    Malformed(&'static str),
    #[error("{what} exceeds the limit of {limit}")]
    TooLarge { what: &'static str, limit: usize },
    #[error("bad checksum: the batch says {stored:#010x}, but its bytes give {computed:#010x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("record format {0} is not supported, only format 2 (Kafka 0.11 and later)")]
    RecordFormat(i8),
    #[error("bad {codec} data: {cause}")]
    Compression { codec: Compression, cause: String },
}
