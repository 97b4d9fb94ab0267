//! State. Each concern is written once, as a layer over the one below:
//!
//! | Layer | Job |
//! |---|---|
//! | [`KeyValueStore`] | Turns the user's keys into a row's key |
//! | [`Rows`] | Holds changed rows decoded, and reports their changes when it is flushed |
//! | [`Logged`] | Writes each row to the changelog as well |
//! | [`vltava_state::Store`] | Keeps bytes in order, commits them and checkpoints them |

mod definition;
mod key_value;
mod logged;
mod rows;

pub(crate) use definition::StoreDef;
pub use definition::{Store, Stores};
pub use key_value::KeyValueStore;
pub(crate) use logged::{Logged, restore_record};
pub(crate) use rows::{Change, Rows};

use crate::Result;

/// What a task asks of every store, whatever its types.
pub(crate) trait AnyStore: 'static {
    /// Moves whatever is cached into the bytes and the changelog.
    fn flush(&mut self) -> Result<()>;

    fn logged(&mut self) -> &mut Logged;
}
