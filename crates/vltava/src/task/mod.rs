//! A task: one partition's share of one subtopology.
//!
//! A task is a function of its input. It has no socket and reads no clock: chunks and the time come in, and records
//! go out through the [`Outbox`].

mod assembly;
mod input;
mod progress;
mod queue;
mod scope;

use std::cell::RefCell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

pub(crate) use assembly::{Assembly, Blueprint, Start};
pub(crate) use input::{Feed, Input};
pub(crate) use queue::Queue;
pub(crate) use scope::{Outbox, Scope, Trigger};

use crate::processor::Lifecycle;
use crate::store::{AnyStore, Logged};
use crate::{Error, Result};

/// Names a task within this process. Other processes know it only by its input partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId {
    pub(crate) subtopology: usize,
    pub(crate) partition: i32,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.subtopology, self.partition)
    }
}

pub(crate) struct Task {
    pub(crate) inputs: Vec<Input>,
    /// Each after its parents.
    nodes: Vec<Rc<RefCell<dyn Lifecycle>>>,
    /// Each after those upstream of it.
    stores: Vec<Rc<RefCell<dyn AnyStore>>>,
    scope: Rc<Scope>,
    /// `max.task.idle.ms`, or `None` never to wait.
    max_idle_ms: Option<i64>,
    /// Whether operators have been left in the middle of a record, so that nothing more may be committed.
    broken: bool,
}

impl Task {
    /// Processes up to `limit` records, always taking the input whose next record is oldest. Returns how many.
    pub(crate) fn process(&mut self, wall_time: i64, limit: usize) -> Result<usize> {
        self.scope.wall_time.set(wall_time);
        self.guarded(|task| {
            for done in 0..limit {
                let Some(oldest) = task.choose_input(wall_time)? else { return Ok(done) };
                task.inputs[oldest].release(&task.scope).inspect_err(|_| task.broken = true)?;
            }
            Ok(limit)
        })
    }

    /// Empties caches and processors into the outbox and the stores, from upstream to downstream.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.each_node(|node| node.flush())?;
        self.guarded(|task| task.stores.iter().try_for_each(|store| store.borrow_mut().flush()))
            .inspect_err(|_| self.broken = true)
    }

    /// The wall time at which it stops waiting for an input that has run dry, if it is waiting.
    pub(crate) fn waits_until(&self) -> Option<i64> {
        let has_work = self.inputs.iter().any(Input::has_head);
        let dry_since = self.inputs.iter().filter_map(Input::dry_since).max().filter(|_| has_work)?;
        Some(dry_since.saturating_add(self.max_idle_ms?)).filter(|&until| until > self.scope.wall_time.get())
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken
    }

    /// The bytes under each of its stores, from downstream to upstream.
    pub(crate) fn stores(&self) -> impl Iterator<Item = std::cell::RefMut<'_, Logged>> {
        self.stores.iter().rev().map(|store| std::cell::RefMut::map(store.borrow_mut(), AnyStore::logged))
    }

    #[inline]
    fn choose_input(&mut self, wall_time: i64) -> Result<Option<usize>> {
        if let [only] = &mut self.inputs[..] {
            return Ok(only.head(&self.scope)?.map(|_| 0));
        }
        let (mut oldest, mut must_wait) = (None, false);
        for (index, input) in self.inputs.iter_mut().enumerate() {
            match input.head(&self.scope)? {
                Some(timestamp) if oldest.is_none_or(|(_, earlier)| timestamp < earlier) => {
                    oldest = Some((index, timestamp))
                }
                Some(_) => {}
                None => must_wait |= self.max_idle_ms.is_some_and(|limit| input.is_worth_waiting_for(wall_time, limit)),
            }
        }
        Ok(oldest.filter(|_| !must_wait).map(|(index, _)| index))
    }

    fn each_node(&mut self, call: impl Fn(&mut dyn Lifecycle) -> Result<()>) -> Result<()> {
        let outcome = self.guarded(|task| {
            task.nodes.iter().try_for_each(|node| {
                task.scope.trigger.set(Trigger::none(task.scope.stream_time.get().max(0)));
                call(&mut *node.borrow_mut())
            })
        });
        outcome.inspect_err(|_| self.broken = true)
    }

    /// Runs the user's code, and names the record at which it failed or panicked.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            self.broken = true;
            Err(Error::from_panic(&*panic))
        });
        outcome.map_err(|error| error.at(self.scope.origin()))
    }
}
