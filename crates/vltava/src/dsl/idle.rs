//! An operator's clock that runs on while no records reach it.
//!
//! Each record notes how far the clock then stands from the wall clock, less the timeout. That distance, added to a wall
//! time up to which the task is known to have [caught up](crate::task::CaughtUp), is where the clock may go. The distance
//! is a mark, so a silence goes on through a restart.
//!
//! An operator moves its clock only as far as the next thing that it holds, so no more records become late than must.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::time::Duration;

use super::port::{Port, Spec};
use crate::task::{CaughtUp, IDLE_WATCH, Mark, Scope};
use crate::{Clock, Context, Processor, Record, Result, Schedule};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// That a clock is to run on when its operator is idle.
#[derive(Clone)]
pub(super) struct Idleness {
    /// The name of the clock's mark.
    clock: String,
    timeout_ms: i64,
}

impl Idleness {
    pub(super) fn of(clock: &str, timeout_ms: Option<i64>) -> Option<Self> {
        Some(Self { clock: clock.into(), timeout_ms: timeout_ms?.max(1) })
    }

    pub(super) fn open(&self, scope: &Scope) -> IdleClock {
        let (clock, distance) = (scope.mark(&self.clock), scope.mark(&format!("{}/idle", self.clock)));
        IdleClock { clock, distance, schedule: OnceCell::new() }
    }
}

pub(super) struct IdleClock {
    pub(super) clock: Mark,
    distance: Mark,
    schedule: OnceCell<Schedule>,
}

impl IdleClock {
    /// Asks for the calls of [`Processor::punctuate`] in which an operator looks at [`IdleClock::time`].
    pub(super) fn start<K, V>(&self, context: &mut Context<K, V>) {
        self.schedule.get_or_init(|| context.schedule(LOOK_EVERY, Clock::Wall));
    }

    /// How far the clock may go, if the operator has been idle for its timeout. It is never the end of time.
    pub(super) fn time(&self, scope: &Scope) -> Option<i64> {
        let CaughtUp { wall_time, upstream_time } = scope.caught_up.get()?;
        let time = wall_time.saturating_add(self.distance.get());
        (time >= self.clock.get()).then(|| time.min(upstream_time).min(scope.time_limit.get()).min(i64::MAX - 1))
    }
}

impl<K: 'static, V: 'static> Port<K, V> {
    /// Notes the records on their way to an operator, if it is to act when there are none.
    pub(super) fn watched(self, idleness: Option<&Idleness>) -> Self {
        let Some(idleness) = idleness.cloned() else { return self };
        self.attach(Spec::new(IDLE_WATCH), move |assembly| {
            Ok(Watch { idle: idleness.open(&assembly.scope), timeout_ms: idleness.timeout_ms, types: PhantomData })
        })
    }
}

struct Watch<K, V> {
    idle: IdleClock,
    timeout_ms: i64,
    types: PhantomData<fn(K, V)>,
}

impl<K, V> Watch<K, V> {
    fn begin_silence(&self, wall_time: i64) {
        self.idle.distance.set(self.idle.clock.get().saturating_sub(wall_time).saturating_sub(self.timeout_ms));
    }
}

impl<K: 'static, V: 'static> Processor<K, V> for Watch<K, V> {
    type Key = K;
    type Value = V;

    fn init(&mut self, context: &mut Context<K, V>) -> Result<()> {
        if self.idle.distance.get() == -1 {
            self.begin_silence(context.wall_time());
        }
        Ok(())
    }

    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, V>) -> Result<()> {
        context.forward(record).map(|()| self.begin_silence(context.wall_time()))
    }
}
