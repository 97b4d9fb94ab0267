//! Whether a task that gets no records has none to get.
//!
//! An empty queue proves nothing: the task may have been paused, its thread held up or its broker out of reach. So it goes
//! by [`Sounding`]s. Once it has committed up to the ends that one found, all that was written before then has been
//! through its operators and out of their caches.

use std::collections::VecDeque;
use std::sync::Arc;

use super::following::MOST_SOUNDINGS;
use super::{Blueprint, Input, Scope, Sounding};

/// The kind of node that needs its task to keep track of this.
pub(crate) const IDLE_WATCH: &str = "idle_watch";

/// The last moment that a task is known to have caught up with.
#[derive(Clone, Copy)]
pub(crate) struct CaughtUp {
    pub(crate) wall_time: i64,
    /// How far the slowest task upstream had got, if any had a backlog. Its next records may be that early.
    pub(crate) upstream_time: i64,
}

/// The soundings whose ends a task has yet to reach.
pub(super) struct CatchingUp(VecDeque<Arc<Sounding>>);

impl CatchingUp {
    pub(super) fn new(blueprint: &Blueprint, subtopology: usize) -> Option<Self> {
        blueprint.nodes_of_kind(subtopology, IDLE_WATCH).next().map(|_| Self(VecDeque::new()))
    }

    pub(super) fn hear(&mut self, sounding: &Arc<Sounding>, inputs: &[Input], scope: &Scope) {
        self.0.truncate(MOST_SOUNDINGS - 1);
        self.0.push_back(sounding.clone());
        let is_reached = |sounding: &mut Arc<Sounding>| {
            inputs.iter().all(|input| sounding.offsets.is_end(input.queue.partition(), input.committed.unwrap_or(0)))
        };
        while let Some(sounding) = self.0.pop_front_if(is_reached) {
            let upstream_time = if sounding.is_idle { i64::MAX } else { sounding.time };
            scope.caught_up.set(Some(CaughtUp { wall_time: sounding.offsets.wall_time, upstream_time }));
        }
    }
}
