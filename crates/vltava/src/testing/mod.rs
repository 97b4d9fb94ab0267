//! Testing topologies and processors with no broker, no threads and no disk.
//!
//! ```
//! use vltava::prelude::*;
//! use vltava::testing::TestDriver;
//!
//! # fn main() -> vltava::Result<()> {
//! let (words, counts) = (Topic::<Text, Text>::new("words"), Topic::<Text, i64>::new("counts"));
//! let mut driver = TestDriver::of(|builder| builder.stream(&words).group_by_key().count("counts").to(&counts))?;
//! driver.pipe(&words, "river", "")?.pipe(&words, "river", "")?;
//! assert_eq!(driver.read_values(&counts)?, [1, 2]);
//! # Ok(())
//! # }
//! ```

mod driver;
mod log;
mod processor;

pub use driver::TestDriver;
pub use processor::ProcessorTest;

/// Whether an offset's metadata says that its task still holds records back, for the simulator.
#[doc(hidden)]
pub fn holds_records(metadata: &str) -> bool {
    let (highest, released) = crate::task::Hold::committed(metadata);
    released < highest || crate::task::queued_since(metadata).is_some()
}
