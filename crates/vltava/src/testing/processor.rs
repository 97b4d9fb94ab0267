//! Runs one processor alone.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::TestDriver;
use crate::{Context, Processor, Record, Result, Stores, Topic};

/// Gives one [`Processor`] real stores and a context that only collects what is forwarded. No type needs a codec,
/// except in a store.
///
/// ```
/// # use vltava::prelude::*;
/// # use vltava::testing::ProcessorTest;
/// struct Double;
///
/// impl Processor<(), u32> for Double {
///     type Key = ();
///     type Value = u32;
///
///     fn process(&mut self, record: Record<(), u32>, context: &mut Context<(), u32>) -> vltava::Result<()> {
///         context.forward(record.map_value(|value| 2 * value))
///     }
/// }
///
/// # fn main() -> vltava::Result<()> {
/// let mut test = ProcessorTest::new((), |()| Double)?;
/// assert_eq!(test.process(Record::new((), 21, 0))?, [Record::new((), 42, 0)]);
/// # Ok(())
/// # }
/// ```
pub struct ProcessorTest<K, V, K2, V2> {
    driver: TestDriver,
    /// Its records carry nothing: each only makes the task take one from `inputs`.
    ticks: Topic<(), ()>,
    inputs: Sender<Record<K, V>>,
    outputs: Receiver<(Option<String>, Record<K2, V2>)>,
    addressees: Vec<Option<String>>,
}

impl<K: Send + 'static, V: Send + 'static, K2: Send + 'static, V2: Send + 'static> ProcessorTest<K, V, K2, V2> {
    /// Makes the processor as [`Stream::process`](crate::Stream::process) would, and initialises it.
    pub fn new<S: Stores, P>(stores: S, make: impl Fn(S::Handles) -> P + Send + Sync + 'static) -> Result<Self>
    where
        P: Processor<K, V, Key = K2, Value = V2>,
    {
        let (ticks, (inputs, next_input), (forwarded, outputs)) = (Topic::new("input"), channel(), channel());
        let next_input = Mutex::new(next_input);
        let driver = TestDriver::of(|builder| {
            let take = move |()| next_input.lock().unwrap_or_else(PoisonError::into_inner).try_recv().ok();
            let records = builder.stream(&ticks).filter_map_values(take).process((), |()| Unwrap);
            let collect = move |nothing: Context<(), ()>| {
                let forwarded = forwarded.clone();
                // The receiver lives as long as the task.
                nothing.relayed(|_| {
                    Box::new(move |child, record| forwarded.send((child.map(String::from), record)).or(Ok(())))
                })
            };
            drop(records.process_through(stores, make, collect));
        })?;
        Ok(Self { driver, ticks, inputs, outputs, addressees: Vec::new() })
    }

    /// Processes a record, and gives all that was forwarded since the last call. Stream time moves to its timestamp.
    pub fn process(&mut self, record: Record<K, V>) -> Result<Vec<Record<K2, V2>>> {
        let timestamp = record.timestamp;
        // The receiver lives in the driver's topology, so this cannot fail.
        let _ = self.inputs.send(record);
        self.driver.pipe_at(&self.ticks, (), (), timestamp)?;
        Ok(self.collect())
    }

    /// Moves the wall clock on, and gives all that was forwarded since the last call.
    pub fn advance_wall_clock(&mut self, by: Duration) -> Result<Vec<Record<K2, V2>>> {
        self.driver.advance_wall_clock(by)?;
        Ok(self.collect())
    }

    /// For each record that the last call gave, the name that it was [forwarded to](Context::forward_to), if any.
    pub fn addressees(&self) -> Vec<Option<&str>> {
        self.addressees.iter().map(Option::as_deref).collect()
    }

    /// A handle to one of the processor's stores.
    pub fn store<S: Stores>(&mut self, store: S) -> Result<S::Handles> {
        self.driver.store(store)
    }

    fn collect(&mut self) -> Vec<Record<K2, V2>> {
        let records;
        (self.addressees, records) = self.outputs.try_iter().unzip();
        records
    }
}

struct Unwrap;

impl<K: 'static, V: 'static> Processor<(), Record<K, V>> for Unwrap {
    type Key = K;
    type Value = V;

    fn process(&mut self, tick: Record<(), Record<K, V>>, context: &mut Context<K, V>) -> Result<()> {
        context.forward(tick.value)
    }
}
