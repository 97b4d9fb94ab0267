//! The processor of every windowed aggregation, and the emitting of windows as they close.

use std::rc::Rc;
use std::sync::Arc;

use vltava_codec::Codec;

use super::kinds::{Kind, Shape};
use crate::coder::{Coder, is_absent};
use crate::dsl::idle::IdleClock;
use crate::store::{Change, WindowRow, WindowRows};
use crate::task::{Mark, Scope};
use crate::{Context, DropReason, Headers, Processor, Record, Result, Schedule, Window, Windowed};

/// Folds a session's total into the one that replaces it.
pub(in crate::dsl) type Merge<A> = Arc<dyn Fn(&mut Option<A>, A) + Send + Sync>;

pub(super) struct WindowAggregate<K, V, A, F> {
    pub(super) target: Target<K, A>,
    pub(super) clock: Mark,
    pub(super) key: Coder<K>,
    pub(super) value_codec: Arc<dyn Codec<V>>,
    pub(super) update: Arc<F>,
    pub(super) starts: Vec<i64>,
    /// Where the records go that no window takes, if not nowhere.
    pub(super) late: Option<Box<Context<K, V>>>,
    /// Only one that emits on close has anything to do when it is idle.
    pub(super) idle: Option<IdleClock>,
}

/// A record, as the code for each kind of window sees it.
pub(super) struct Arrival<'a, Add> {
    pub(super) key: &'a [u8],
    pub(super) time: i64,
    pub(super) headers: &'a Headers,
    /// The aggregation's clock, less the wait: windows that end before this are closed.
    pub(super) close_time: i64,
    /// Folds the record into a row.
    pub(super) add: Add,
}

/// The windows that records are folded into.
pub(super) struct Target<K, A> {
    pub(super) shape: Shape,
    pub(super) rows: WindowRows<K, A>,
    pub(super) closer: Option<Closer>,
    pub(super) merge: Option<Merge<A>>,
    pub(super) scope: Rc<Scope>,
}

impl<K: 'static, V: 'static, A: 'static, F> Processor<K, V> for WindowAggregate<K, V, A, F>
where
    F: Fn(&K, &mut Option<A>, &V) + 'static,
{
    type Key = Windowed<K>;
    type Value = Change<A>;

    fn process(&mut self, record: Record<K, V>, context: &mut Context<Windowed<K>, Change<A>>) -> Result<()> {
        let Self { target, clock, key: coder, value_codec, update, starts, late, .. } = self;
        let Some(key) = coder.encode_internal(&record.key, &mut Headers::new())? else {
            return context.scope.dropped(DropReason::NullKey);
        };
        if matches!(target.shape.kind, Kind::Sliding) && is_absent(&**value_codec, &record.value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        let (time, size) = (record.timestamp, target.shape.size);
        if time < 0 {
            return context.scope.dropped(DropReason::InvalidTimestamp);
        }
        let close_time = clock.raise(time).max(target.least_time()).saturating_sub(target.shape.wait());
        if let Some(late) = late
            && target.is_too_late(key, time, close_time, starts)?
        {
            return late.forward(record);
        }
        let add = |row: &mut Option<A>| update(&record.key, row, &record.value);
        let arrival = Arrival { key, time, headers: &record.headers, close_time, add };
        let may_close = match &target.shape.kind {
            &Kind::Hopping { advance } => {
                let first = (time - (size - advance)).max(0) / advance * advance;
                let mut starts = std::iter::successors(Some(first), |start| start.checked_add(advance))
                    .take_while(|&start| start <= time);
                starts.try_for_each(|start| target.add_to(start, &arrival)).map(|()| true)
            }
            Kind::Custom(assign) => {
                assign(time, starts);
                starts.drain(..).try_for_each(|start| target.add_to(start, &arrival)).map(|()| true)
            }
            Kind::Sliding => target.slide(&arrival),
            Kind::Sessions => target.extend_session(&arrival).map(|()| true),
        }?;
        match &target.closer {
            Some(closer) if may_close => {
                closer.emit(close_time, &record.headers, &target.shape, &mut target.rows, coder, context)
            }
            _ => target.rows.forward_changes(context),
        }
    }

    fn init(&mut self, context: &mut Context<Windowed<K>, Change<A>>) -> Result<()> {
        self.idle.iter().for_each(|idle| idle.start(context));
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, _: i64, context: &mut Context<Windowed<K>, Change<A>>) -> Result<()> {
        let Target { shape, rows, closer: Some(closer), scope, .. } = &mut self.target else { return Ok(()) };
        let Some(time) = self.idle.as_ref().and_then(|idle| idle.time(scope)) else { return Ok(()) };
        let is_due = |close_time: &i64| close_time.saturating_add(shape.wait()) <= time;
        while let Some(close_time) = Some(closer.next_close_time(shape)).filter(is_due) {
            self.clock.raise(close_time + shape.wait());
            closer.emit(close_time, &Headers::new(), shape, rows, &self.key, context)?;
        }
        Ok(())
    }

    fn flush(&mut self, context: &mut Context<Windowed<K>, Change<A>>) -> Result<()> {
        self.target.rows.flush(context)
    }
}

impl<K: 'static, A: 'static> Target<K, A> {
    /// A clock that stood earlier than this would leave windows open whose rows have expired, and their totals would
    /// start afresh. One can, where another part of a cogroup has moved the store's time on.
    #[inline]
    fn least_time(&self) -> i64 {
        self.rows.expired_until().map_or(-1, |time| time.saturating_add(self.shape.least_retention()))
    }

    /// Folds the record into the window that starts at `start`, unless that is closed.
    #[inline]
    pub(super) fn add_to(&mut self, start: i64, arrival: &Arrival<'_, impl Fn(&mut Option<A>)>) -> Result<()> {
        if start < self.shape.first_open(arrival.close_time) {
            return self.scope.dropped(DropReason::Late);
        }
        self.closer.iter().for_each(|closer| closer.expect(start));
        self.rows.update(
            arrival.key,
            Window::of_size(start, self.shape.size),
            arrival.time,
            arrival.headers,
            &arrival.add,
        )
    }

    /// Sets a window's row.
    pub(super) fn put(
        &mut self,
        key: &[u8],
        window: Window,
        value: Option<A>,
        timestamp: i64,
        headers: &Headers,
    ) -> Result<()> {
        let time = if let Kind::Sessions = self.shape.kind { window.end } else { window.start };
        self.closer.iter().for_each(|closer| closer.expect(time));
        self.rows.put(key, window, value, timestamp, headers)
    }
}

/// Emits windows as they close.
pub(super) struct Closer {
    /// The close time up to which all has been emitted. Java commits the same mark under the same name.
    emitted: Mark,
    /// No window that has yet to be emitted is earlier than this, so most records need no look at the store.
    next: Mark,
}

impl Closer {
    pub(super) fn new<K: 'static, A: 'static>(
        store: &str,
        shape: &Shape,
        rows: &mut WindowRows<K, A>,
        scope: &Scope,
    ) -> Self {
        let closer = Self { emitted: scope.mark(store), next: scope.mark(&format!("{store}/next")) };
        rows.release_before(shape.first_open(closer.emitted.get()));
        closer
    }

    fn expect(&self, time: i64) {
        self.next.set(self.next.get().min(time));
    }

    /// Nothing can be emitted before this.
    fn next_close_time(&self, shape: &Shape) -> i64 {
        shape.closes_at(self.next.get().max(shape.first_open(self.emitted.get())).max(0))
    }

    fn emit<K: 'static, A: 'static>(
        &self,
        close_time: i64,
        headers: &Headers,
        shape: &Shape,
        rows: &mut WindowRows<K, A>,
        coder: &Coder<K>,
        context: &mut Context<Windowed<K>, Change<A>>,
    ) -> Result<()> {
        let (from, until) = (shape.first_open(self.emitted.get()).max(0), shape.first_open(close_time));
        if until <= from {
            return Ok(());
        }
        if self.next.get() < until {
            for closed in rows.by_time(from..=until - 1, coder) {
                let (key, WindowRow { window, value, timestamp }) = closed?;
                let (key, value) = (Windowed { key, window }, Change { new: Some(value), old: None, latest: true });
                let record = Record { key, value, timestamp, headers: headers.clone() };
                context.release(context.scope.trigger.get(), record, |record| {
                    rows.bytes_of(&record.key, record.value.new.as_ref(), coder)
                })?;
            }
            self.next.set(rows.first_time(until)?.unwrap_or(i64::MAX));
        }
        self.emitted.set(close_time);
        rows.release_before(until);
        Ok(())
    }
}
