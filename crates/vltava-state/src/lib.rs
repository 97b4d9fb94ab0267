//! Ordered, checkpointed stores for Vltava.
//!
//! This crate is internal to Vltava. Only what `vltava` re-exports of it is kept stable.
//!
//! A [`Store`] is a checkpoint of a log that is kept elsewhere. It has no journal of its own: its data reaches the disk
//! together with the [`Position`] in that log, and after a crash its owner replays the log from there. For the same
//! reason a damaged store is wiped, never repaired.
//!
//! This crate knows no Kafka and no codecs, and reads no clock. Its only threads merge the files of large stores.
//!
//! ```
//! use vltava_state::{Position, StateDir};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let path = tempfile::tempdir()?;
//! let dir = StateDir::open(path.path(), 16 << 20)?;
//! let position = Position { log_id: 7, offset: 1, epoch: 0, time_ms: 1_700_000_000_000 };
//!
//! let mut store = dir.store("counts", 0)?;
//! store.put(b"river", Some(b"1"))?;
//! store.commit(position);
//! store.put(b"river", Some(b"2"))?;
//! store.checkpoint()?;
//! drop(store);
//!
//! let store = dir.store("counts", 0)?;
//! assert_eq!(store.get(b"river")?.as_deref(), Some(&b"1"[..]));
//! assert_eq!(store.position(), Some(position));
//! # Ok(())
//! # }
//! ```

mod ahead;
mod cache;
mod dir;
mod engine;
mod error;
mod position;
mod scan;
mod shape;
mod shard;
mod slots;
mod store;
mod view;

pub use ahead::AHEAD;
pub use cache::{Cache, Key, Place};
pub use dir::StateDir;
pub use engine::{Bounds, Engine, EngineReader, Entries, Writes};
pub use error::{Error, Result};
pub use position::Position;
pub use scan::Scan;
pub use shape::{Shape, Span, borrow, prefix_span};
pub use store::Store;
pub use view::{Committed, View};
