//! The Processor API, on which every operator of the DSL is written.

mod context;
mod fixed_key;
mod node;
mod schedule;

pub use context::Context;
pub(crate) use context::{Child, Copier, Inlet, Relay};
pub use fixed_key::FixedKey;
pub(crate) use node::{Lifecycle, Node, Step};
pub(crate) use schedule::Timetable;
pub use schedule::{Clock, Schedule};

use crate::{Record, Result};

/// One step of a topology. Each task has an instance of its own, which stays on one thread.
///
/// By default an error or a panic stops the application, and nothing since the last commit is committed. Under another
/// [policy](crate::OnError), what the record did to stores and outputs is undone, but not what it did to the processor.
///
/// ```
/// use vltava::prelude::*;
///
/// /// Passes on only the first record of each key.
/// struct FirstOnly {
///     seen: KeyValueStore<Text, ()>,
/// }
///
/// impl Processor<Text, Text> for FirstOnly {
///     type Key = Text;
///     type Value = Text;
///
///     fn process(&mut self, record: Record<Text, Text>, context: &mut Context<Text, Text>) -> vltava::Result<()> {
///         if self.seen.get(&record.key)?.is_some() {
///             return Ok(());
///         }
///         self.seen.put(&record.key, ())?;
///         context.forward(record)
///     }
/// }
///
/// let builder = Builder::new();
/// builder
///     .stream(&Topic::<Text, Text>::new("payments"))
///     .process(&Store::new("seen"), |seen| FirstOnly { seen })
///     .to(&Topic::new("unique-payments"));
/// ```
pub trait Processor<K, V>: 'static {
    /// The type of the keys that it forwards.
    type Key: 'static;
    /// The type of the values that it forwards.
    type Value: 'static;

    /// Handles one record.
    fn process(&mut self, record: Record<K, V>, context: &mut Context<Self::Key, Self::Value>) -> Result<()>;

    /// Called once its stores are restored, before the first record.
    fn init(&mut self, _context: &mut Context<Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }

    /// Called when one of its [schedules](Context::schedule) is due, with the time on that schedule's clock.
    fn punctuate(
        &mut self,
        _schedule: &Schedule,
        _now: i64,
        _context: &mut Context<Self::Key, Self::Value>,
    ) -> Result<()> {
        Ok(())
    }

    /// Called before each commit, and when memory runs short. Whatever the processor holds outside a store must be
    /// forwarded now, since the commit will count its records as done.
    fn flush(&mut self, _context: &mut Context<Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}
