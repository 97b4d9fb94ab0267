//! The DSL: typed handles that add nodes to a graph. Each operator's processor is beside the method that adds it.

mod buffered;
mod builder;
mod calls;
mod cogroup;
mod combine;
pub(crate) mod connectors;
mod deduplicate;
mod ends;
mod fallible;
mod future;
mod global;
mod grouped;
mod held;
mod idle;
mod join;
mod lookup;
mod port;
mod regroup;
mod repartition;
mod sink;
mod source;
mod split;
mod stream;
mod suppress;
mod table;
mod ungrouped;
mod upgrade;
mod windows;

pub use builder::Builder;
pub use calls::{Calls, Lookup};
pub use cogroup::{Cogrouped, WindowedCogroup};
pub use combine::Combined;
pub use ends::{IntoSink, IntoSource};
pub use global::GlobalTable;
pub use grouped::Grouped;
pub use join::{Awaited, ByKey, JoinWindow, Joinable, Within};
pub use regroup::GroupedTable;
pub use repartition::Repartition;
pub use sink::Sink;
pub use source::{InvalidTime, Source};
pub use split::Split;
pub use stream::{Metadata, Stream};
pub use suppress::Suppress;
pub use table::Table;
pub use windows::{
    CustomWindows, DropLate, Hopping, KeepLate, Lateness, Sessions, Sliding, TimeWindows, Tumbling, WindowedStream,
    Windows,
};
