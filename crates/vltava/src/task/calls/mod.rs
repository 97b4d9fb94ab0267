//! A task's async steps.
//!
//! Each step has a [line](line) that releases results in the order of their records. Other inputs and schedules that
//! could affect the operators after the step wait in the same line, so those see all that a blocking step would have
//! shown them, in the same order.

mod exchange;
mod line;
mod tries;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bytes::Bytes;
use vltava_wire::records::RawRecord;

pub(crate) use self::exchange::{Exchange, Reactor};
use self::line::Entry;
pub(crate) use self::line::{Line, Saved, Waiter, queued_since};
pub(crate) use self::tries::{Finish, Terms, Try};
use super::{Feed, Raw, Task};
use crate::error::Stage;
use crate::topology::{NodeDef, NodeId, reach};
use crate::{Error, Result, Schedule};

/// From upstream to downstream.
#[derive(Default)]
pub(crate) struct Steps {
    steps: Vec<Step>,
    /// The inputs whose records may have to wait, by their indexes.
    gates: BTreeMap<usize, Rc<Gate>>,
}

struct Step {
    line: Rc<RefCell<Line>>,
    after: BTreeSet<NodeId>,
    sources: BTreeSet<NodeId>,
}

impl Steps {
    /// Adds a step before those that it has.
    pub(crate) fn add(&mut self, nodes: &[NodeDef], node: NodeId, line: &Rc<RefCell<Line>>) -> Result<()> {
        let reach = line.borrow().terms.keeps_order.then(|| reach(nodes, node)).transpose().map_err(Error::internal)?;
        let (after, sources) = reach.map(|reach| (reach.after, reach.sources)).unwrap_or_default();
        self.steps.insert(0, Step { line: line.clone(), after, sources });
        Ok(())
    }

    /// Has an input's records wait in the lines whose results they could meet.
    pub(super) fn gate(&mut self, input: usize, source: NodeId, feed: Box<dyn Feed>) -> Box<dyn Feed> {
        let steps = self.steps.iter().enumerate().filter(|(_, step)| step.sources.contains(&source));
        let lines = Vec::from_iter(steps.map(|(index, step)| (index, step.line.clone())));
        if lines.is_empty() {
            return feed;
        }
        let gate = Rc::new(Gate { feed: RefCell::new(feed), lines });
        self.gates.insert(input, gate.clone());
        Box::new(Gated { gate, held: None })
    }

    /// Has a schedule wait, if one of the lines from `first` on is ahead of it. Says whether it does.
    pub(super) fn hold(&self, first: usize, schedule: &Schedule) -> Result<bool> {
        let is_ahead = |step: &&Step| step.after.contains(&schedule.node()) && !step.line.borrow().is_empty();
        let Some(Step { line, .. }) = self.steps.iter().skip(first).find(is_ahead) else { return Ok(false) };
        Line::join(line, Waiter::Schedule(schedule.clone())).map(|()| true)
    }

    /// How many lines feed a store. It counts as downstream of them, wherever the topology has declared it.
    pub(super) fn depth(&self, nodes: &[NodeDef], store: &str) -> usize {
        let uses = |&node: &NodeId| nodes[node].stores.iter().any(|used| *used.name == *store);
        self.steps.iter().filter(|step| step.after.iter().any(uses)).count()
    }

    /// The time of the oldest record that others may overtake, in any line but one.
    fn oldest(&self, except: usize) -> i64 {
        let others = self.steps.iter().enumerate().filter(|(index, _)| *index != except);
        others.map(|(_, step)| step.line.borrow().oldest()).min().unwrap_or(i64::MAX)
    }

    fn any_is_full(&self, first: usize) -> bool {
        self.steps.iter().skip(first).any(|step| step.line.borrow().is_full())
    }
}

struct Gate {
    feed: RefCell<Box<dyn Feed>>,
    /// Each with its step's index.
    lines: Vec<(usize, Rc<RefCell<Line>>)>,
}

impl Gate {
    /// Takes a record through the lines from the step `first` on, and then through the topology.
    fn pass(&self, first: usize, record: Raw, time: i64) -> Result<()> {
        if let Some((_, line)) = self.lines.iter().find(|(index, line)| *index >= first && !line.borrow().is_empty()) {
            return Line::join(line, Waiter::Input(record));
        }
        // It is decoded afresh, since the feed may have held another record meanwhile.
        let mut feed = self.feed.borrow_mut();
        feed.hold(&record.as_raw(), &Bytes::new(), time)?.map_or(Ok(()), |_| feed.release())
    }
}

struct Gated {
    gate: Rc<Gate>,
    held: Option<(Raw, i64)>,
}

impl Feed for Gated {
    fn hold(&mut self, record: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>> {
        let time = self.gate.feed.borrow_mut().hold(record, buffer, partition_time)?;
        self.held = time.map(|time| (Raw::of(record, buffer), time));
        Ok(time)
    }

    fn release(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |(record, time)| self.gate.pass(0, record, time))
    }
}

impl Task {
    /// Whether anything is waiting for an async step.
    pub(crate) fn is_calling(&self) -> bool {
        self.steps.steps.iter().any(|step| !step.line.borrow().is_empty())
    }

    /// Lets calls go on while no record may be processed.
    pub(crate) fn poll_calls(&self) {
        self.steps.steps.iter().for_each(|step| step.line.borrow_mut().poll());
    }

    /// Lets calls go on, and releases what no longer has to wait. Says whether there was any.
    pub(crate) fn release_calls(&mut self) -> Result<bool> {
        let mut any = false;
        for index in 0..self.steps.steps.len() {
            any |= self.guarded(|task| task.release_line(index)).inspect_err(|_| self.broken = true)?;
        }
        self.scope.is_blocked.set(self.steps.any_is_full(0));
        self.scope.time_limit.set(self.steps.oldest(usize::MAX));
        self.worked |= any;
        Ok(any)
    }

    fn release_line(&mut self, index: usize) -> Result<bool> {
        let (line, scope, mut any) = (self.steps.steps[index].line.clone(), self.scope.clone(), false);
        line.borrow_mut().poll();
        let (ready, overtaken) = line.borrow().ready();
        scope.time_limit.set(overtaken.min(self.steps.oldest(index)));
        for number in ready {
            if self.steps.any_is_full(index + 1) {
                break;
            }
            let Some(Entry { waiter, trigger, stream_time }) = line.borrow_mut().take(number)? else { continue };
            // Time after the step stands where it did for this record, or for a slower one that it has overtaken.
            let resume = scope.stream_time.replace(stream_time.min(overtaken));
            scope.trigger.set(trigger);
            match waiter {
                Waiter::Call(record, Some(Ok(finish))) => scope.attempt(&record, || finish(&record))?,
                Waiter::Call(record, outcome) => {
                    let error = outcome.and_then(Result::err).unwrap_or_else(|| Error::internal("a call left early"));
                    let (usual, line) = (scope.shared.settings.policies.at(Stage::Processing), line.borrow());
                    scope.divert(&record, error.in_operator(&line.name), line.terms.on_error.unwrap_or(usual))?;
                }
                Waiter::Input(record) => {
                    let gate = self.steps.gates.get(&trigger.input);
                    gate.ok_or_else(|| line::changed_inputs(&line.borrow().name))?.pass(
                        index + 1,
                        record,
                        trigger.timestamp,
                    )?;
                }
                Waiter::Schedule(schedule) => self.fire(&schedule, trigger.timestamp, index + 1)?,
            }
            scope.stream_time.set(resume);
            any = true;
            if !scope.outbox.note_release() {
                break;
            }
        }
        Ok(any)
    }
}
