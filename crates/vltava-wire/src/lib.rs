//! Apache Kafka's wire format, with no I/O.
//!
//! This crate is internal to Vltava. Only what `vltava` re-exports of it is kept stable.
//!
//! - [`messages`] declares the requests and responses, and [`frame`] puts them in their envelopes.
//! - [`records`] reads record batches where they lie and writes them in one pass.
//! - [`partition_for`] places a key where Java's producer would.
//!
//! Every length is checked against the bytes that are there, or against a limit, before anything is allocated. No
//! input causes a panic.

#![deny(clippy::indexing_slicing)]

mod error;
mod error_code;
mod field;
pub mod frame;
pub mod messages;
mod partitioner;
mod pool;
pub mod records;
mod topic;
pub mod varint;

pub use error::{Error, Result};
pub use error_code::ErrorCode;
pub use field::{Field, Pieces, Reader, Uuid, Writer};
pub use partitioner::{Partitioner, murmur2, partition_for};
pub use pool::BufferPool;
pub use topic::{TopicPartition, check_topic_name};
