//! A task: one partition's share of one subtopology.
//!
//! A task is a function of its input. It has no socket and reads no clock: chunks and the time come in, and records
//! go out through the [`Outbox`].

mod assembly;
mod attempt;
mod blueprint;
mod calls;
mod catching_up;
mod connectors;
mod dead_letter;
mod following;
mod global;
mod input;
mod loading;
mod meters;
mod placement;
mod progress;
mod queue;
mod sampler;
mod scope;
mod spreads;
mod sweeping;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

pub(crate) use assembly::{Assembly, Offsets, Start, Stores};
pub(crate) use blueprint::Blueprint;
use calls::Steps;
pub(crate) use calls::{Finish, Line, Saved, Terms, Try, Waiter, queued_since};
use catching_up::CatchingUp;
pub(crate) use catching_up::{CaughtUp, IDLE_WATCH};
use connectors::Connected;
pub(crate) use connectors::{CAUGHT_UP, Connector, ENDED, Heard, Pumped, Tether};
pub(crate) use dead_letter::Raw;
use following::Following;
pub(crate) use following::{Hold, Sounding, Waiting};
pub(crate) use global::{GlobalDef, OpenFill};
use input::Turn;
pub(crate) use input::{Feed, Input};
pub(crate) use loading::JOIN_WHEN_LOADED;
use loading::Loading;
use meters::Meters;
pub(crate) use meters::StoreMeter;
pub(crate) use placement::{Hash, Locator};
use progress::Progress;
pub(crate) use progress::{Marks, marks_of};
pub(crate) use queue::Queue;
pub(crate) use scope::{Mark, Outbox, Scope, Shared, Trigger};
use sweeping::Sweeping;
use vltava_client::Committed;
use vltava_wire::TopicPartition;

use crate::error::catching;
use crate::processor::Lifecycle;
use crate::query::Claim;
use crate::store::{AnyStore, Logged, StoreSet};
use crate::topology::NodeId;
use crate::{Clock, ErrorKind, Record, Result, Schedule};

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
    pub(crate) store_set: StoreSet,
    nodes: BTreeMap<NodeId, Rc<RefCell<dyn Lifecycle>>>,
    /// Each after those upstream of it.
    stores: Vec<Rc<RefCell<dyn AnyStore>>>,
    steps: Steps,
    connectors: Vec<Connected>,
    meters: Meters,
    /// On the copies of its stores that queries read.
    claims: Vec<(Rc<RefCell<dyn AnyStore>>, Claim)>,
    scope: Rc<Scope>,
    following: Option<Following>,
    catching_up: Option<CatchingUp>,
    loading: Option<Box<Loading>>,
    sweepings: Vec<Sweeping>,
    /// Where the marks stood at the last commit. A schedule on the wall clock can move them without any input.
    committed_marks: Vec<i64>,
    /// `max.task.idle.ms`, or `None` never to wait.
    max_idle_ms: Option<i64>,
    /// Whether operators have been left in the middle of a record, so that nothing more may be committed.
    broken: bool,
    /// Whether it has started or fired a schedule since the last commit, which can write without moving anything.
    worked: bool,
}

impl Task {
    /// Processes up to `limit` records, always taking the input whose next record is oldest. Returns how many.
    ///
    /// It stops after the record that takes the outbox past its ceiling.
    pub(crate) fn process(&mut self, wall_time: i64, limit: usize) -> Result<usize> {
        self.scope.wall_time.set(wall_time);
        let done = self.guarded(|task| {
            if task.loading.is_some() {
                return task.load(limit);
            }
            let mut done = 0;
            while done < limit
                && !task.scope.is_blocked.get()
                && let Some((oldest, until)) = task.choose_input(wall_time)?
            {
                done += task.inputs[oldest].run(&task.scope, &task.stores, Turn { records: limit - done, until })?;
                task.punctuate(Clock::Stream, task.scope.stream_time.get())?;
                if task.scope.outbox.is_full() {
                    break;
                }
            }
            Ok(done)
        });
        self.inputs.iter_mut().for_each(|input| input.meter.end_slice(wall_time));
        done
    }

    /// Releases held records, sweeps stores and fires the wall clock's schedules, and says whether any of that was due.
    pub(crate) fn tick(&mut self, wall_time: i64) -> Result<bool> {
        self.scope.wall_time.set(wall_time);
        if self.scope.is_blocked.get() {
            return Ok(false);
        }
        Ok(self.release_held()? | self.sweep()? | self.guarded(|task| task.punctuate(Clock::Wall, wall_time))?)
    }

    /// What a commit would record. All inputs go together, so that they carry the same marks.
    pub(crate) fn offsets(&self) -> impl Iterator<Item = (TopicPartition, Committed)> {
        let marks = self.scope.marks.borrow();
        let marks: BTreeMap<_, _> =
            marks.iter().map(|(name, mark)| (name.clone(), mark.get())).filter(|&(_, value)| value != -1).collect();
        self.inputs.iter().map(move |input| {
            let metadata = Progress { time: input.time(), marks: marks.clone() }.encode();
            (input.queue.partition().clone(), Committed { offset: input.position(), leader_epoch: -1, metadata })
        })
    }

    /// Notes that the group has what [`Task::offsets`] gave. Only now is it safe to let go of what has expired.
    pub(crate) fn committed(&mut self) -> Result<()> {
        self.inputs.iter_mut().for_each(|input| input.committed = Some(input.position()));
        (self.committed_marks, self.worked) = (self.scope.mark_values(), false);
        self.renew_claims();
        self.connectors.iter_mut().for_each(|connected| connected.connector.committed());
        self.stores().try_for_each(|mut store| store.expire())
    }

    /// Tells queries how far the stores' last commit goes, and what has expired by then.
    fn renew_claims(&self) {
        for (store, claim) in &self.claims {
            let inputs = self.inputs.iter().map(|input| (input.queue.partition().clone(), input.position()));
            claim.renew(inputs.collect(), store.borrow_mut().logged().visible_from());
        }
    }

    pub(crate) fn has_moved(&self) -> bool {
        self.inputs.iter().any(|input| input.committed != Some(input.position()))
            || self.scope.mark_values() != self.committed_marks
    }

    pub(crate) fn has_worked(&self) -> bool {
        self.worked
    }

    /// How far its stores have got, all told.
    pub(crate) fn changelog_offsets(&self) -> i64 {
        self.stores().filter_map(|store| store.bytes.position()).fold(0, |sum, at| sum.saturating_add(at.offset))
    }

    /// Ends the task, and gives its stores as they were at their last commit.
    pub(crate) fn into_stores(self) -> Stores {
        let take = |mut store: RefMut<'_, Logged>| {
            store.bytes.rollback();
            (store.definition.name.clone(), std::mem::replace(&mut store.bytes, vltava_state::Store::in_memory()))
        };
        self.stores().map(take).collect()
    }

    /// Empties caches and processors into the outbox and the stores, from upstream to downstream.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.each_node(|node| node.flush())?;
        self.guarded(|task| task.stores.iter().try_for_each(|store| store.borrow_mut().flush()))
            .inspect_err(|_| self.broken = true)
    }

    /// The wall time at which it has something to do without new input: a schedule is due, or it stops waiting for
    /// an input that has run dry.
    pub(crate) fn wakes_at(&self) -> Option<i64> {
        let has_work = self.inputs.iter().any(Input::has_head);
        let dry_since = self.inputs.iter().filter_map(Input::dry_since).max().filter(|_| has_work);
        let idle_over = dry_since.zip(self.max_idle_ms).map(|(since, limit)| since.saturating_add(limit));
        let idle_over = idle_over.filter(|&until| until > self.scope.wall_time.get());
        idle_over
            .into_iter()
            .chain(self.scope.timetable(Clock::Wall).earliest())
            .min()
            .filter(|_| !self.scope.is_blocked.get())
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.broken || self.inputs.iter().any(Input::has_failed)
    }

    /// The bytes under each of its stores, from downstream to upstream.
    pub(crate) fn stores(&self) -> impl Iterator<Item = RefMut<'_, Logged>> {
        self.stores.iter().rev().map(|store| RefMut::map(store.borrow_mut(), AnyStore::logged))
    }

    /// The input whose next record is oldest, and the timestamp of the oldest that any other has.
    #[inline]
    fn choose_input(&mut self, wall_time: i64) -> Result<Option<(usize, i64)>> {
        if let [only] = &mut self.inputs[..] {
            return Ok(only.head(&self.scope)?.map(|_| (0, i64::MAX)));
        }
        let (mut oldest, mut second, mut must_wait) = (None, i64::MAX, false);
        for (index, input) in self.inputs.iter_mut().enumerate() {
            match (input.head(&self.scope)?, oldest) {
                (Some(timestamp), Some((_, earlier))) if timestamp >= earlier => second = second.min(timestamp),
                (Some(timestamp), _) => second = oldest.replace((index, timestamp)).map_or(second, |(_, later)| later),
                (None, _) => {
                    must_wait |= self.max_idle_ms.is_some_and(|limit| input.is_worth_waiting_for(wall_time, limit))
                }
            }
        }
        Ok(oldest.filter(|_| !must_wait).map(|(index, _)| (index, second)))
    }

    #[inline]
    fn punctuate(&mut self, clock: Clock, now: i64) -> Result<bool> {
        if self.scope.timetable(clock).earliest().is_none_or(|earliest| earliest > now) {
            return Ok(false);
        }
        for schedule in &self.scope.timetable(clock).take_due(now) {
            self.fire(schedule, now, 0).inspect_err(|_| self.broken = true)?;
        }
        Ok(true)
    }

    /// Calls a schedule's processor, unless one of the async steps from `first_step` on is ahead of it.
    fn fire(&mut self, schedule: &Schedule, now: i64, first_step: usize) -> Result<()> {
        self.scope.trigger.set(Trigger::none(now));
        // One call may cancel another that is due at the same time.
        let node = self.nodes.get(&schedule.node()).filter(|_| !schedule.is_cancelled());
        let Some(node) = node else { return Ok(()) };
        if self.steps.hold(first_step, schedule)? {
            return Ok(());
        }
        self.worked = true;
        self.scope.attempt(&Record::new(None, None, now), || node.borrow_mut().punctuate(schedule, now))
    }

    fn each_node(&mut self, call: impl Fn(&mut dyn Lifecycle) -> Result<()>) -> Result<()> {
        let outcome = self.guarded(|task| {
            task.nodes.values().try_for_each(|node| {
                task.scope.trigger.set(Trigger::none(task.scope.stream_time.get().max(0)));
                call(&mut *node.borrow_mut())
            })
        });
        outcome.inspect_err(|_| self.broken = true)
    }

    /// Runs the user's code, and names the record at which it failed or panicked.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = catching(|| work(self)).inspect_err(|error| self.broken |= error.kind() == ErrorKind::Panic);
        outcome.map_err(|error| error.at(self.scope.origin()))
    }
}
