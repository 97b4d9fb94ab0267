//! A processor's view of what lies around it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::{Clock, Schedule};
use crate::task::{Scope, Trigger};
use crate::time::millis;
use crate::topology::NodeId;
use crate::{Error, ErrorKind, Origin, Record, Result};

/// Takes records from upstream.
pub(crate) trait Receive<K, V> {
    fn receive(&self, record: Record<K, V>) -> Result<()>;

    /// Another way into the same operator, since a merge has several parents.
    fn share(&self) -> Inlet<K, V>;
}

/// The way into an operator.
pub(crate) type Inlet<K, V> = Box<dyn Receive<K, V>>;

/// Clones a record. Only a stream that has been cloned has one, so only a fan-out needs `Clone`.
pub(crate) type Copier<K, V> = fn(&Record<K, V>) -> Record<K, V>;

/// Stands in for a node's children. It is given each record, with the name of the child that it is for, if only one.
pub(crate) type Relay<K, V> = Box<dyn FnMut(Option<&str>, Record<K, V>) -> Result<()>>;

pub(crate) struct Child<K, V> {
    pub(crate) name: Arc<str>,
    pub(crate) inlet: Inlet<K, V>,
}

/// Where a [`Processor`](super::Processor) forwards records with keys `K` and values `V`.
pub struct Context<K, V> {
    node: NodeId,
    children: Vec<Child<K, V>>,
    copier: Option<Copier<K, V>>,
    relay: Option<Relay<K, V>>,
    pub(crate) scope: Rc<Scope>,
}

impl<K, V> Context<K, V> {
    pub(crate) fn new(
        node: NodeId,
        children: Vec<Child<K, V>>,
        copier: Option<Copier<K, V>>,
        scope: Rc<Scope>,
    ) -> Self {
        Self { node, children, copier, relay: None, scope }
    }

    /// A context for the same node, whose records go to the relay that `relay` makes of this one.
    pub(crate) fn relayed<K2, V2>(self, relay: impl FnOnce(Self) -> Relay<K2, V2>) -> Context<K2, V2> {
        Context {
            node: self.node,
            children: Vec::new(),
            copier: None,
            scope: self.scope.clone(),
            relay: Some(relay(self)),
        }
    }

    /// Passes a record to each operator that follows, depth first, and returns when they are done with it.
    #[inline(always)]
    pub fn forward(&mut self, record: Record<K, V>) -> Result<()> {
        match &self.children[..] {
            [only] => only.inlet.receive(record),
            _ => self.fan_out(record),
        }
    }

    #[inline(never)]
    fn fan_out(&mut self, record: Record<K, V>) -> Result<()> {
        let Some((last, others)) = self.children.split_last() else {
            return self.relay.as_mut().map_or(Ok(()), |relay| relay(None, record));
        };
        if let Some(copy) = self.copier {
            others.iter().try_for_each(|child| child.inlet.receive(copy(&record)))?;
        }
        last.inlet.receive(record)
    }

    /// Passes a record to just one of the operators that follow: the one that was [named](crate::Stream::named) so.
    pub fn forward_to(&mut self, name: &str, record: Record<K, V>) -> Result<()> {
        if let Some(relay) = &mut self.relay {
            return relay(Some(name), record);
        }
        match self.children.iter().position(|child| *child.name == *name) {
            Some(index) => self.forward_to_nth(index, record),
            None => {
                let names: Vec<_> = self.children.iter().map(|child| &child.name).collect();
                Err(Error::new(ErrorKind::Processor, format!("cannot forward to `{name}`: what follows is {names:?}")))
            }
        }
    }

    /// Asks for [`Processor::punctuate`](super::Processor::punctuate) at every `interval`, of a millisecond at least.
    ///
    /// On stream time, the first call follows the next record, and the others follow the multiples of the interval.
    /// On the wall clock, the first call is one interval from now. Ticks that are missed become one call.
    pub fn schedule(&mut self, interval: Duration, clock: Clock) -> Schedule {
        let first = if clock == Clock::Stream { 0 } else { self.wall_time().saturating_add(millis(interval).max(1)) };
        self.schedule_from(first, interval, clock)
    }

    /// As [`Context::schedule`], with the ticks at `first` and at each interval after it.
    pub fn schedule_from(&mut self, first: i64, interval: Duration, clock: Clock) -> Schedule {
        self.scope.timetable(clock).add(self.node, first, millis(interval))
    }

    /// Asks for a commit as soon as possible. It has not happened yet when this returns.
    pub fn commit(&mut self) {
        self.scope.outbox.commit_wanted.set(true);
    }

    /// The input record that led to this call, if one did.
    pub fn origin(&self) -> Option<Origin> {
        self.scope.origin()
    }

    /// The application's id.
    pub fn application_id(&self) -> &str {
        &self.scope.shared.settings.application_id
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

    #[inline]
    pub(crate) fn forward_to_nth(&mut self, index: usize, record: Record<K, V>) -> Result<()> {
        self.children.get(index).map_or(Ok(()), |child| child.inlet.receive(record))
    }

    /// As [`Context::forward_for`], for a record that an operator has held. If it fails, it does so by itself, and
    /// `bytes` gives its dead letter.
    #[inline]
    pub(crate) fn release(
        &mut self,
        trigger: Trigger,
        record: Record<K, V>,
        bytes: impl FnOnce(&Record<K, V>) -> Result<[Option<Bytes>; 2]>,
    ) -> Result<()> {
        if !self.scope.undoes() {
            return self.forward_for(trigger, record);
        }
        let ([key, value], scope) = (bytes(&record)?, self.scope.clone());
        let raw = Record { key, value, timestamp: record.timestamp, headers: record.headers.clone() };
        let resume = scope.trigger.replace(trigger);
        scope.attempt(&raw, || self.forward(record)).map(|()| scope.trigger.set(resume))
    }

    /// Forwards on behalf of an earlier record. After an error that record stays the current one, to be named.
    pub(crate) fn forward_for(&mut self, trigger: Trigger, record: Record<K, V>) -> Result<()> {
        let resume = self.scope.trigger.replace(trigger);
        self.forward(record).map(|()| self.scope.trigger.set(resume))
    }
}
