//! What the operators and stores of one task, or of one thread, have in common.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use vltava_client::{Accumulator, BatchOptions};
use vltava_wire::{BufferPool, TopicPartition};

use crate::Origin;

/// Where a thread's tasks write.
pub(crate) struct Outbox {
    pub(crate) outputs: RefCell<Accumulator>,
    /// Kept apart, because they are held back until what follows from them has been acknowledged.
    pub(crate) changelogs: RefCell<Accumulator>,
    /// The memory taken by the caches of the thread's stores.
    pub(crate) cached_bytes: Cell<usize>,
}

impl Outbox {
    pub(crate) fn new(options: BatchOptions, buffers: &BufferPool) -> Self {
        let accumulator = || RefCell::new(Accumulator::new(options, buffers.clone()));
        Self { outputs: accumulator(), changelogs: accumulator(), cached_bytes: Cell::new(0) }
    }
}

/// The input record on whose behalf the task is working.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trigger {
    /// An index into [`Scope::inputs`], or beyond it if no record is the cause.
    pub(crate) input: usize,
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
}

impl Trigger {
    pub(crate) fn none(timestamp: i64) -> Self {
        Self { input: usize::MAX, offset: -1, timestamp }
    }
}

pub(crate) struct Scope {
    pub(crate) partition: i32,
    pub(crate) inputs: Vec<TopicPartition>,
    pub(crate) trigger: Cell<Trigger>,
    pub(crate) stream_time: Cell<i64>,
    pub(crate) wall_time: Cell<i64>,
    pub(crate) outbox: Rc<Outbox>,
}

impl Scope {
    pub(crate) fn origin(&self) -> Option<Origin> {
        let Trigger { input, offset, .. } = self.trigger.get();
        Some(Origin::new(self.inputs.get(input)?.clone(), offset))
    }
}
