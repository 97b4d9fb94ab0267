//! Punctuation: calls at intervals of stream time or of the wall clock.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::topology::NodeId;

/// Which time a [`Schedule`] follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The highest timestamp that the task has seen. It stands still while no records arrive.
    Stream,
    /// The time of day.
    Wall,
}

/// A standing request for [`Processor::punctuate`](super::Processor::punctuate). Clones stand for the same request,
/// and are equal.
#[derive(Clone, Debug)]
pub struct Schedule(Rc<Entry>);

#[derive(Debug)]
struct Entry {
    node: NodeId,
    interval_ms: i64,
    /// `None` once it would next be due beyond the end of time.
    due: Cell<Option<i64>>,
    cancelled: Cell<bool>,
}

impl Schedule {
    /// Stops the calls.
    pub fn cancel(&self) {
        self.0.cancelled.set(true);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.cancelled.get()
    }

    pub(crate) fn node(&self) -> NodeId {
        self.0.node
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Schedule {}

/// One task's schedules on one clock.
#[derive(Default)]
pub(crate) struct Timetable {
    schedules: RefCell<Vec<Schedule>>,
    /// Nothing is due before this.
    earliest: Cell<Option<i64>>,
}

impl Timetable {
    pub(crate) fn add(&self, node: NodeId, first: i64, interval_ms: i64) -> Schedule {
        let schedule = Schedule(Rc::new(Entry {
            node,
            interval_ms: interval_ms.max(1),
            due: Cell::new(Some(first)),
            cancelled: Cell::new(false),
        }));
        self.schedules.borrow_mut().push(schedule.clone());
        self.earliest.set(Some(self.earliest.get().map_or(first, |earliest| earliest.min(first))));
        schedule
    }

    #[inline]
    pub(crate) fn earliest(&self) -> Option<i64> {
        self.earliest.get()
    }

    /// The schedules that are due at `now`, earliest first. Each moves on to its first tick after `now`.
    pub(crate) fn take_due(&self, now: i64) -> Vec<Schedule> {
        let mut schedules = self.schedules.borrow_mut();
        schedules.retain(|schedule| !schedule.is_cancelled());
        let mut due: Vec<_> =
            schedules.iter().filter_map(|s| Some((s.0.due.get().filter(|&due| due <= now)?, s.clone()))).collect();
        due.sort_by_key(|&(due, _)| due);
        for (due, Schedule(entry)) in &due {
            let missed = (i128::from(now) - i128::from(*due)) % i128::from(entry.interval_ms);
            entry.due.set(now.checked_add(entry.interval_ms - missed as i64));
        }
        self.earliest.set(schedules.iter().filter_map(|schedule| schedule.0.due.get()).min());
        due.into_iter().map(|(_, schedule)| schedule).collect()
    }
}
