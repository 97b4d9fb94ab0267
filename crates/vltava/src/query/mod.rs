//! Reading stores from outside the topology: from any thread, and on any instance.
//!
//! ```no_run
//! use vltava::client::Wait;
//! use vltava::prelude::*;
//!
//! # fn run(topology: vltava::Topology, config: Config) -> vltava::Result<()> {
//! let app = App::new(topology, config)?;
//! let counts = app.query::<Text, i64>("counts")?;
//! let running = app.start()?;
//! let river = counts.get("river").wait()?.map(|row| row.value);
//! # Ok(())
//! # }
//! ```
//!
//! A query reads only what is committed, and waits for no operator. It reaches other instances through a
//! [service](crate::service) such as the crate `vltava-http`.

mod atlas;
mod changes;
mod copies;
mod desk;
mod excerpt;
mod handle;
mod messages;
mod paging;
mod position;
mod routing;
mod selection;
mod target;

pub(crate) use atlas::Atlas;
pub use changes::Changes;
pub(crate) use copies::{Claim, Copies};
pub(crate) use desk::{Desk, Directory, Member};
pub use handle::{Query, Row};
pub use paging::{Cursor, Page};
pub use selection::Selection;
pub use target::{Queryable, StoreKind};

use crate::{Error, ErrorKind};

/// The most rows that a page can have.
pub const LARGEST_PAGE: usize = 1000;

fn refusal(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::BadQuery, problem.into())
}
