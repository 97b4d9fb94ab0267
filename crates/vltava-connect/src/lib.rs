//! Sources and sinks outside Kafka, as tasks of a Vltava application.
//!
//! A connector is one async function. It is placed, failed over and fenced like any task, and called again after a
//! failure that may pass. [`SourceConnector`] and [`SinkConnector`] each show a whole one, and the [test kit](testing) crashes yours at every step.

#![warn(missing_debug_implementations)]

mod attach;
#[cfg(feature = "avro")]
mod container;
mod failure;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "files")]
pub mod folder;
#[cfg(feature = "http")]
pub mod http;
mod inlet;
mod outlet;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "files")]
mod probe;
pub mod testing;

use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava::Codable;

pub use attach::{Connect, WriteTo};
pub use failure::{Failure, Result};
pub use inlet::{Batch, Inlet};
pub use outlet::{Outlet, Receipt};

/// What a connector promises, however it is crashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantee {
    /// No record is lost, and some may be repeated.
    AtLeastOnce,
    /// Each record has its effect once, if the application is itself exactly-once.
    ExactlyOnce,
}

/// Which of a connector's tasks this is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// Its number, from 0. A sink's is that of its partition.
    pub number: u32,
    /// How many there are.
    pub count: u32,
    /// Whether the application stops once it is drained, so that a source should return at its present end.
    pub is_draining: bool,
}

/// Brings records in. It says how far it has got in named *positions*, which are committed with the records.
///
/// ```
/// use vltava::Record;
/// use vltava_connect::{Guarantee, Outlet, Result, SourceConnector};
///
/// /// The numbers below a limit.
/// struct Numbers(i64);
///
/// impl SourceConnector for Numbers {
///     type Key = ();
///     type Value = i64;
///     type Position = i64;
///
///     fn guarantee(&self) -> Guarantee {
///         Guarantee::ExactlyOnce
///     }
///
///     async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
///         for number in outlet.position("next")?.unwrap_or(0)..self.0 {
///             outlet.push(Record::new((), number, 0));
///             outlet.note("next", &(number + 1))?;
///             outlet.flush().await?;
///         }
///         Ok(())
///     }
/// }
///
/// vltava_connect::testing::check_source(|| Numbers(3)).unwrap();
/// ```
pub trait SourceConnector: Sized + Send + Sync + 'static {
    /// Its records' keys.
    type Key: Codable + Send;
    /// Their values.
    type Value: Codable + Send;
    /// It is stored as JSON, so a later version must be able to read an earlier one's.
    type Position: Serialize + DeserializeOwned;

    /// It is stored with each position. Raise it when an earlier version of the source would misread the new ones: that
    /// version then refuses to run, and leaves them as they are.
    const POSITION_VERSION: u32 = 1;

    /// What it promises.
    fn guarantee(&self) -> Guarantee;

    /// How many tasks share its work. That cannot change once it has run.
    fn parts(&self) -> u32 {
        1
    }

    /// Whether it begins with what the other system already has, such as a table's rows. If so, it must say when it has
    /// [caught up](Outlet::caught_up), since a join [`when_loaded`](vltava::Table::when_loaded) waits for that.
    fn has_history(&self) -> bool {
        false
    }

    /// Reads from the outlet's positions on, and returns if there will be no more. It has a thread of its own and a Tokio
    /// runtime, and may block, but it is stopped only where it awaits.
    fn read(&self, outlet: &mut Outlet<Self>) -> impl Future<Output = Result<()>>;
}

/// Takes one partition's committed records out, in order.
///
/// To write each exactly once, it stores the offset with the data, in one step that fails if the offset there is no longer
/// the one that it has seen. That also stops an owner that has been replaced.
///
/// ```
/// use std::collections::BTreeMap;
/// use std::sync::{Arc, Mutex};
///
/// use vltava::Record;
/// use vltava_connect::{Failure, Guarantee, Inlet, Result, SinkConnector};
///
/// /// It stands in for a database: offsets by their keys, and rows.
/// #[derive(Clone, Default)]
/// struct Ledger(Arc<Mutex<(BTreeMap<String, i64>, Vec<i64>)>>);
///
/// impl SinkConnector<(), i64> for Ledger {
///     fn guarantee(&self) -> Guarantee {
///         Guarantee::ExactlyOnce
///     }
///
///     async fn write(&self, inlet: &mut Inlet<(), i64>) -> Result<()> {
///         let mut seen = self.0.lock().unwrap().0.get(inlet.key()).copied();
///         inlet.resume(seen).await?;
///         loop {
///             let batch = inlet.next().await?;
///             {
///                 let (offsets, rows) = &mut *self.0.lock().unwrap();
///                 if offsets.get(inlet.key()).copied() != seen {
///                     return Err(Failure::retriable("another owner has written"));
///                 }
///                 rows.extend(batch.records.iter().map(|(_, record)| record.value));
///                 offsets.insert(inlet.key().into(), *seen.insert(batch.end));
///             }
///             inlet.done(batch.end).await?;
///         }
///     }
/// }
///
/// let records = [1, 2, 3, 4, 5].map(|number| Record::new((), number, 0));
/// vltava_connect::testing::check_sink(&records, &[1, 2, 3, 4, 5], Ledger::default, |it| it.0.lock().unwrap().1.clone()).unwrap();
/// ```
pub trait SinkConnector<K, V>: Send + Sync + 'static {
    /// What it promises.
    fn guarantee(&self) -> Guarantee;

    /// Writes what the inlet gives, for as long as its task runs. It has a thread and a runtime as a source has.
    fn write(&self, inlet: &mut Inlet<K, V>) -> impl Future<Output = Result<()>>;
}

/// Has the manual's code compiled with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/connectors.md")]
#[cfg_attr(all(feature = "parquet", feature = "s3"), doc = include_str!("../../../docs/files.md"))]
mod manual {}
