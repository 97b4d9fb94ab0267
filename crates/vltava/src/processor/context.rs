//! A processor's view of what lies around it.

use std::cell::RefCell;
use std::rc::Rc;

use crate::task::Scope;
use crate::{Origin, Record, Result};

/// Takes records from upstream.
pub(crate) trait Receive<K, V> {
    fn receive(&mut self, record: Record<K, V>) -> Result<()>;
}

/// The way into an operator. It is shared, since a merge has several parents.
pub(crate) type Inlet<K, V> = Rc<RefCell<dyn Receive<K, V>>>;

/// Clones a record. Only a stream that has been cloned has one, so only a fan-out needs `Clone`.
pub(crate) type Copier<K, V> = fn(&Record<K, V>) -> Record<K, V>;

/// Where a [`Processor`](super::Processor) forwards records with keys `K` and values `V`.
pub struct Context<K, V> {
    children: Vec<Inlet<K, V>>,
    copier: Option<Copier<K, V>>,
    pub(crate) scope: Rc<Scope>,
}

impl<K, V> Context<K, V> {
    pub(crate) fn new(children: Vec<Inlet<K, V>>, copier: Option<Copier<K, V>>, scope: Rc<Scope>) -> Self {
        Self { children, copier, scope }
    }

    /// Passes a record to each operator that follows, depth first, and returns when they are done with it.
    #[inline]
    pub fn forward(&mut self, record: Record<K, V>) -> Result<()> {
        let Some((last, others)) = self.children.split_last() else { return Ok(()) };
        if let Some(copy) = self.copier {
            others.iter().try_for_each(|child| child.borrow_mut().receive(copy(&record)))?;
        }
        last.borrow_mut().receive(record)
    }

    /// The input record that led to this call, if one did.
    pub fn origin(&self) -> Option<Origin> {
        self.scope.origin()
    }

    /// The partition that this task works on.
    pub fn partition(&self) -> i32 {
        self.scope.partition
    }

    /// The highest timestamp that the task has seen, or -1 before the first.
    pub fn stream_time(&self) -> i64 {
        self.scope.stream_time.get()
    }

    /// The wall clock in milliseconds since the Unix epoch, as read before the current run of records.
    pub fn wall_time(&self) -> i64 {
        self.scope.wall_time.get()
    }
}
