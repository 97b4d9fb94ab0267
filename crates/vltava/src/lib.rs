//! Kafka Streams for Rust: a library that makes a program a stateful, fault-tolerant stream processor.
//!
//! Describe the work with a [`Builder`], and run the resulting [`Topology`] as an [`App`]:
//!
//! ```no_run
//! use vltava::prelude::*;
//!
//! fn main() -> vltava::Result<()> {
//!     let lines = Topic::<(), Text>::new("lines");
//!     let counts = Topic::<Text, i64>::new("word-counts");
//!
//!     let builder = Builder::new();
//!     builder
//!         .stream(&lines)
//!         .flat_map_values(|line| line.to_lowercase().split_whitespace())
//!         .group_by(|_, word| word.clone())
//!         .count("counts")
//!         .to(&counts);
//!
//!     App::new(builder.build()?, Config::from_env("word-count")?)?.run()
//! }
//! ```

#![warn(missing_debug_implementations)]

mod app;
pub mod client;
mod cluster;
mod coder;
mod config;
mod dead_letter;
mod drops;
mod dsl;
mod embedded;
mod error;
mod joins;
mod link;
mod manifest;
pub mod metrics;
mod monitor;
mod notices;
mod offset_reset;
mod opaque;
mod policy;
mod processor;
pub mod query;
mod record;
#[cfg(feature = "avro")]
mod registered_avro;
mod runtime;
#[doc(hidden)]
pub mod service;
mod store;
mod task;
pub mod testing;
pub mod time;
mod topic;
mod topology;
mod window;

pub use app::{App, Remedy, RestoreProgress, Running, State};
pub use bytes::Bytes;
pub use cluster::{Cluster, TopicReader};
pub use config::Config;
pub use dead_letter::DeadLetter;
pub use drops::{DropReason, DroppedRecord};
pub use dsl::*;
pub use error::{BoxError, Error, ErrorKind, Result};
pub use joins::{JoinReport, Miss, MissReason};
pub use manifest::Manifest;
pub use monitor::{Monitor, TaskReport, TaskRole};
pub use notices::{Notice, NoticeKind};
pub use offset_reset::OffsetReset;
pub use policy::OnError;
pub use processor::{Clock, Context, FixedKey, Processor, Schedule};
pub use record::{Origin, Record};
pub use store::{
    GlobalStore, GlobalWriter, KeyValueStore, ListStore, MapStore, Named, Put, Scan, SessionStore, Store, Stores,
    Version, VersionedStore, WindowStore, kind,
};
pub use topic::Topic;
pub use topology::{Description, Topology};
pub use vltava_codec::{Codable, Headers, Text};
pub use vltava_wire::Partitioner;
pub use window::{Window, Windowed};

/// Codecs: the built-in ones, and what it takes to write another.
pub mod codec {
    pub use vltava_codec::*;

    pub use crate::window::{SessionWindowed, TimeWindowed};
}

/// What it takes to keep a [`Store`]'s bytes in an engine of one's own; see [`Store::engine`].
pub mod engine {
    pub use vltava_state::{Bounds, Engine, EngineReader, Entries, Error, Position, Result, Writes};
}

/// The names that most programs use.
pub mod prelude {
    #[cfg(feature = "json")]
    pub use crate::codec::Json;
    pub use crate::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND};
    pub use crate::{
        App, Builder, Bytes, Calls, Clock, Cluster, Codable, Config, Context, DropReason, Hopping, JoinWindow,
        KeyValueStore, ListStore, MapStore, OffsetReset, OnError, Partitioner, Processor, Record, Repartition,
        Schedule, Sessions, Sink, Sliding, Source, Store, Stream, Suppress, Table, Text, Topic, Tumbling, Window,
        Windowed,
    };
}

/// Has the manual's code compiled and run with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/async.md")]
#[doc = include_str!("../../../docs/avro.md")]
#[doc = include_str!("../../../docs/bad-records.md")]
#[doc = include_str!("../../../docs/client.md")]
#[doc = include_str!("../../../docs/configuration.md")]
#[doc = include_str!("../../../docs/dsl.md")]
#[doc = include_str!("../../../docs/formats.md")]
#[doc = include_str!("../../../docs/joins.md")]
#[doc = include_str!("../../../docs/monitoring.md")]
#[doc = include_str!("../../../docs/partitions.md")]
#[doc = include_str!("../../../docs/processors.md")]
#[doc = include_str!("../../../docs/protobuf.md")]
#[doc = include_str!("../../../docs/queries.md")]
#[doc = include_str!("../../../docs/running.md")]
#[doc = include_str!("../../../docs/schema-registry.md")]
#[doc = include_str!("../../../docs/small-state.md")]
#[doc = include_str!("../../../docs/taking-over.md")]
#[doc = include_str!("../../../docs/testing.md")]
#[doc = include_str!("../../../docs/time.md")]
#[doc = include_str!("../../../docs/tutorial.md")]
#[doc = include_str!("../../../docs/upgrading.md")]
mod manual {}
