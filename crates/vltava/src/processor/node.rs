//! A processor in its place in a task.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use super::context::Receive;
use super::{Context, Inlet, Processor, Schedule};
use crate::{Record, Result};

/// What a task asks of every node, whatever its types.
pub(crate) trait Lifecycle {
    fn init(&mut self) -> Result<()>;
    fn punctuate(&mut self, schedule: &Schedule, now: i64) -> Result<()>;
    fn flush(&mut self) -> Result<()>;
    /// How many records it has received since the last call.
    fn take_count(&mut self) -> u64;
}

pub(crate) struct Node<K, V, P: Processor<K, V>> {
    name: Arc<str>,
    processor: P,
    context: Context<P::Key, P::Value>,
    count: u64,
    input: PhantomData<fn(K, V)>,
}

impl<K, V, P: Processor<K, V>> Node<K, V, P> {
    pub(crate) fn new(name: Arc<str>, processor: P, context: Context<P::Key, P::Value>) -> Self {
        Self { name, processor, context, count: 0, input: PhantomData }
    }
}

impl<K: 'static, V: 'static, P: Processor<K, V>> Receive<K, V> for Rc<RefCell<Node<K, V, P>>> {
    fn receive(&self, record: Record<K, V>) -> Result<()> {
        let Node { name, processor, context, count, .. } = &mut *self.borrow_mut();
        *count += 1;
        processor.process(record, context).map_err(|error| error.in_operator(name))
    }

    fn share(&self) -> Inlet<K, V> {
        Box::new(self.clone())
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

    fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.count)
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
