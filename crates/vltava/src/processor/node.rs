//! A processor in its place in a task.

use std::marker::PhantomData;
use std::sync::Arc;

use super::context::Receive;
use super::{Context, Processor, Schedule};
use crate::{Record, Result};

/// What a task asks of every node, whatever its types.
pub(crate) trait Lifecycle {
    fn init(&mut self) -> Result<()>;
    fn punctuate(&mut self, schedule: &Schedule, now: i64) -> Result<()>;
    fn flush(&mut self) -> Result<()>;
}

pub(crate) struct Node<K, V, P: Processor<K, V>> {
    name: Arc<str>,
    processor: P,
    context: Context<P::Key, P::Value>,
    input: PhantomData<fn(K, V)>,
}

impl<K, V, P: Processor<K, V>> Node<K, V, P> {
    pub(crate) fn new(name: Arc<str>, processor: P, context: Context<P::Key, P::Value>) -> Self {
        Self { name, processor, context, input: PhantomData }
    }
}

impl<K, V, P: Processor<K, V>> Receive<K, V> for Node<K, V, P> {
    fn receive(&mut self, record: Record<K, V>) -> Result<()> {
        self.processor.process(record, &mut self.context).map_err(|error| error.in_operator(&self.name))
    }
}

impl<K, V, P: Processor<K, V>> Lifecycle for Node<K, V, P> {
    fn init(&mut self) -> Result<()> {
        self.processor.init(&mut self.context).map_err(|error| error.in_operator(&self.name))
    }

    fn punctuate(&mut self, schedule: &Schedule, now: i64) -> Result<()> {
        self.processor.punctuate(schedule, now, &mut self.context).map_err(|error| error.in_operator(&self.name))
    }

    fn flush(&mut self) -> Result<()> {
        self.processor.flush(&mut self.context).map_err(|error| error.in_operator(&self.name))
    }
}

/// A processor that is only a function, which all tasks share.
pub(crate) struct Step<F, K2, V2> {
    function: Arc<F>,
    output: PhantomData<fn() -> (K2, V2)>,
}

impl<F, K2, V2> Step<F, K2, V2> {
    pub(crate) fn new(function: &Arc<F>) -> Self {
        Self { function: function.clone(), output: PhantomData }
    }
}

impl<K, V, K2: 'static, V2: 'static, F> Processor<K, V> for Step<F, K2, V2>
where
    F: Fn(Record<K, V>, &mut Context<K2, V2>) -> Result<()> + 'static,
{
    type Key = K2;
    type Value = V2;

    #[inline]
    fn process(&mut self, record: Record<K, V>, context: &mut Context<K2, V2>) -> Result<()> {
        (self.function)(record, context)
    }
}
