//! Time that passes only when it is read, or when there is nothing to do but wait.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::lock;

/// A moment, as the time since the simulation began.
pub(crate) type Time = Duration;

/// A task that reads the clock this often without waiting never will wait, and would hang the simulation.
const MOST_READINGS: u32 = 1_000_000;

pub(super) struct Clock {
    /// What each reading costs. It stands for the work between two of them.
    tick: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    now: Time,
    readings: u32,
    alarms_made: u64,
    alarms: BTreeMap<(Time, u64), Waker>,
}

impl Clock {
    pub(super) fn new(tick: Duration) -> Arc<Self> {
        Arc::new(Self { tick, state: Mutex::default() })
    }

    pub(super) fn now(&self) -> Time {
        lock(&self.state).now
    }

    /// The time, as a process reads it.
    pub(super) fn read(&self) -> Time {
        let mut state = lock(&self.state);
        state.readings += 1;
        assert!(state.readings != MOST_READINGS, "a task spins, and never waits");
        state.now += self.tick;
        state.now
    }

    /// Begins a step, by waking whoever is due.
    pub(super) fn ring(&self) {
        let state = &mut *lock(&self.state);
        state.readings = 0;
        while let Some(alarm) = state.alarms.first_entry().filter(|alarm| alarm.key().0 <= state.now) {
            alarm.remove().wake();
        }
    }

    /// Jumps to the next alarm, or to `limit` if that is sooner.
    pub(super) fn skip(&self, limit: Time) {
        let mut state = lock(&self.state);
        let next = state.alarms.first_key_value().map_or(limit, |(&(at, _), _)| at.min(limit));
        state.now = state.now.max(next);
    }

    pub(super) fn alarm(self: &Arc<Self>, at: Time) -> Alarm {
        let mut state = lock(&self.state);
        state.alarms_made += 1;
        Alarm { clock: self.clone(), key: (at, state.alarms_made) }
    }
}

/// Completes at a time.
pub(super) struct Alarm {
    clock: Arc<Clock>,
    key: (Time, u64),
}

impl Alarm {
    pub(super) fn check(&self, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.clock.state);
        if self.key.0 <= state.now {
            return Poll::Ready(());
        }
        state.alarms.insert(self.key, waker.clone());
        Poll::Pending
    }
}

impl Future for Alarm {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.check(context.waker())
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        lock(&self.clock.state).alarms.remove(&self.key);
    }
}
