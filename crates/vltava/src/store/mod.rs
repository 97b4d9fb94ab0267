//! State. Each concern is written once, as a layer over the one below:
//!
//! | Layer | Job |
//! |---|---|
//! | [`KeyValueStore`], [`WindowStore`], [`SessionStore`], [`VersionedStore`] | Turn the user's keys into a row's key |
//! | [`ListStore`], [`MapStore`] | Do the same with a row for each element |
//! | [`Rows`] | Holds changed rows decoded, and reports their changes when it is flushed |
//! | [`Logged`] | Writes each row to the changelog, and to the disk in the store's [`Layout`] |
//! | [`vltava_state::Store`] | Keeps bytes in order, commits them and checkpoints them |
//!
//! A row's key is its key in the changelog, which is Java's. Only the layout knows how it is arranged on disk.

mod attach;
mod change;
mod collections;
mod contents;
mod definition;
mod global;
mod java_names;
mod key_value;
mod layout;
mod logged;
mod rows;
mod scan;
mod segments;
mod session;
mod source_log;
mod ttl;
mod versioned;
pub(crate) mod versions;
mod window;
mod window_rows;

pub use attach::Stores;
pub(crate) use attach::{Attached, StoreSet};
pub(crate) use change::{Change, Demand, Initial, Olds};
pub use collections::{ListStore, MapStore};
pub(crate) use definition::{Backing, StoreDef};
pub use definition::{Named, Store, kind};
pub use global::{GlobalStore, GlobalWriter};
pub(crate) use global::{Replica, Write};
pub use key_value::KeyValueStore;
pub(crate) use layout::{Layout, Scratch, Stored, misshapen};
pub(crate) use logged::Logged;
pub(crate) use rows::{FORWARDED, Rows};
pub use scan::Scan;
pub(crate) use segments::Segments;
pub use session::SessionStore;
pub(crate) use source_log::SourceLog;
pub(crate) use ttl::Sweep;
pub use versioned::{Version, VersionedStore};
pub use versions::Put;
pub use window::WindowStore;
pub(crate) use window_rows::{WindowRow, WindowRows};

use crate::Result;

/// What a task asks of every store, whatever its types.
pub(crate) trait AnyStore: 'static {
    /// Moves whatever is cached into the bytes and the changelog.
    fn flush(&mut self) -> Result<()>;

    /// Copies whatever is cached into the bytes alone, so that a scan of them misses nothing.
    fn settle(&mut self) -> Result<()>;

    /// Whether [`AnyStore::foresee`] has anything to gain.
    fn is_large(&self) -> bool;

    /// Says that records with these keys come next, so that the waits for their rows can overlap.
    fn foresee(&self, keys: &[&[u8]]);

    fn logged(&mut self) -> &mut Logged;
}
