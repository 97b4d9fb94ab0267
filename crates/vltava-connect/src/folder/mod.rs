//! A directory or an S3 prefix as a sink, of text lines, JSON lines, CSV, Avro or Parquet.
//!
//! ```no_run
//! use vltava::prelude::*;
//! use vltava_connect::Connect;
//! use vltava_connect::folder::Folder;
//!
//! let builder = Builder::new();
//! let archive = Folder::at("archive").by_time("day=%Y-%m-%d").lines();
//! builder.export("archive", &Topic::<(), Text>::new("log-lines"), archive);
//! ```

mod encoding;
mod formats;
mod ledger;
mod place;
mod sink;
mod subfolders;
mod table;

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

pub use self::formats::csv::CsvStyle;
use self::formats::lines::{self, Lines};
#[cfg(feature = "parquet")]
pub use self::formats::parquet::{Compression, Parquet, Statistics};
use self::place::Address;
#[cfg(feature = "s3")]
pub use self::place::s3::S3;
use self::sink::FolderSink;
pub use self::table::Columns;
use self::table::Tabular;
use crate::SinkConnector;

/// Where to write files, and when to begin the next. Each record's value is written exactly once, and a file appears only
/// when it is whole.
#[derive(Clone, Debug)]
pub struct Folder {
    address: Address,
    pattern: Option<String>,
    file_bytes: u64,
    file_age: Duration,
}

impl Folder {
    /// A directory, which is made if it is missing.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self::new(Address::Local(path.into()))
    }

    /// A prefix in a bucket: an [`S3`], or just its `s3://bucket/prefix`.
    #[cfg(feature = "s3")]
    pub fn s3(address: impl Into<S3>) -> Self {
        Self::new(Address::S3(address.into()))
    }

    fn new(address: Address) -> Self {
        Self { address, pattern: None, file_bytes: 128 << 20, file_age: Duration::from_secs(60) }
    }

    /// Puts each record in the subfolder that its timestamp gives, in UTC, by a pattern such as `day=%Y-%m-%d/hour=%H`.
    #[must_use]
    pub fn by_time(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.into()), ..self }
    }

    /// Publishes a file once it has about so many bytes: 128 MiB by default.
    #[must_use]
    pub fn roll_at(self, bytes: u64) -> Self {
        Self { file_bytes: bytes, ..self }
    }

    /// Publishes a file at the latest so long after it was begun: a minute by default.
    #[must_use]
    pub fn roll_after(self, age: Duration) -> Self {
        Self { file_age: age, ..self }
    }

    /// Each value as a line of text. One that has a line break in it is refused.
    pub fn lines<K: 'static, V: AsRef<str> + 'static>(self) -> impl SinkConnector<K, V> {
        FolderSink::new(self, Lines { extension: "txt", write: lines::text::<V> })
    }

    /// Each value as a line of JSON.
    pub fn json_lines<K: 'static, V: Serialize + 'static>(self) -> impl SinkConnector<K, V> {
        FolderSink::new(self, Lines { extension: "jsonl", write: lines::json::<V> })
    }

    /// Each value as a row under a header. What is nested is JSON in its cell.
    pub fn csv<K: 'static, V: Serialize + 'static>(
        self,
        style: CsvStyle,
        columns: Columns<V>,
    ) -> impl SinkConnector<K, V> {
        FolderSink::new(self, Tabular { format: style, columns })
    }

    /// Avro container files, in the type's own schema.
    #[cfg(feature = "avro")]
    pub fn avro<K: 'static, V: vltava::codec::HasSchema + Serialize + 'static>(self) -> impl SinkConnector<K, V> {
        FolderSink::new(self, formats::avro::Container)
    }

    /// Avro container files of values whose type has no schema, by way of their JSON.
    #[cfg(feature = "avro")]
    pub fn avro_from_json<K: 'static, V: Serialize + 'static>(self, columns: Columns<V>) -> impl SinkConnector<K, V> {
        FolderSink::new(self, Tabular { format: formats::avro::Container, columns })
    }

    /// Each value as a row of Parquet, with its nested and repeated fields.
    #[cfg(feature = "parquet")]
    pub fn parquet<K: 'static, V: Serialize + 'static>(
        self,
        options: Parquet,
        columns: Columns<V>,
    ) -> impl SinkConnector<K, V> {
        FolderSink::new(self, Tabular { format: options, columns })
    }
}
