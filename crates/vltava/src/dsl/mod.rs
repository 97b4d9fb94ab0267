//! The DSL: typed handles that add nodes to a graph.

mod builder;
mod grouped;
mod port;
mod sink;
mod source;
mod stream;
mod table;

pub use builder::Builder;
pub use grouped::Grouped;
pub use source::{OffsetReset, Source};
pub use stream::Stream;
pub use table::Table;
