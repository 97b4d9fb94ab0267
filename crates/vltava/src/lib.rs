//! Kafka Streams for Rust: a library that makes a program a stateful, fault-tolerant stream processor.
//!
//! Describe the work with a [`Builder`], and run the resulting [`Topology`] as an [`App`]:
//!
//! ```no_run
//! use vltava::prelude::*;
//!
//! fn main() -> vltava::Result<()> {
//!     let lines = Topic::<(), Text>::new("lines");
//!     let counts = Topic::<Text, Option<i64>>::new("word-counts");
//!
//!     let builder = Builder::new();
//!     builder
//!         .stream(&lines)
//!         .flat_map_values(|line| line.to_lowercase().split_whitespace())
//!         .group_by(|_, word| word.clone())
//!         .count("counts")
//!         .to_stream()
//!         .to(&counts);
//!
//!     App::new(builder.build()?, Config::from_env("word-count")?)?.run()
//! }
//! ```

mod app;
mod cluster;
mod coder;
mod config;
mod dsl;
mod embedded;
mod error;
mod processor;
mod record;
mod runtime;
mod store;
mod task;
mod topic;
mod topology;

pub use app::{App, Running};
pub use bytes::Bytes;
pub use cluster::{Cluster, TopicReader};
pub use config::Config;
pub use dsl::{Builder, Grouped, OffsetReset, Source, Stream, Table};
pub use error::{Error, ErrorKind, Result};
pub use processor::{Context, Processor};
pub use record::{Origin, Record};
pub use store::{KeyValueStore, Store, Stores};
pub use topic::Topic;
pub use topology::Topology;
pub use vltava_codec::{Codable, Headers, Text};

/// Codecs: the built-in ones, and what it takes to write another.
pub mod codec {
    pub use vltava_codec::*;
}

/// The names that most programs use.
pub mod prelude {
    #[cfg(feature = "json")]
    pub use crate::codec::Json;
    pub use crate::{
        App, Builder, Bytes, Cluster, Codable, Config, Context, KeyValueStore, OffsetReset, Processor, Record, Source,
        Store, Stream, Table, Text, Topic,
    };
}
