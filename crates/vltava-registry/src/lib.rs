//! A durable schema registry with Confluent's REST API, to embed in a process.
//!
//! ```
//! use vltava_registry::{Options, Registry};
//!
//! # let dir = tempfile::tempdir()?;
//! let registry = Registry::start(Options::new(dir.path()))?;
//! println!("schema.registry.url={}", registry.url());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `state` is a plain structure that answers questions and plans changes. The `store` lends out snapshots of it,
//! and applies a change once it is on the `disk`. The `api` turns requests into calls of the store.

#![deny(clippy::indexing_slicing)]

mod api;
mod disk;
mod error;
mod limits;
mod options;
mod refusal;
mod registry;
mod state;
mod store;

pub use error::Error;
pub use options::Options;
pub use registry::Registry;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedded-registry.md")]
struct Manual;
