//! A time to live for the rows of a plain store.
//!
//! A row's own timestamp says when it expires, so there is no index and the bytes are those of any other store. Reads
//! pass over an expired row at once, which makes results independent of when it is deleted. A [`Sweep`] deletes it later,
//! as any other write would: so the changelog, the standbys and the operators downstream all follow.
//!
//! A sweep reads the whole store, a few times in each time to live. Every row that it finds was written about that
//! recently, so the cost for each write is constant.

use std::cell::RefCell;
use std::ops::Bound::{self, Excluded, Unbounded};
use std::rc::Rc;
use std::time::Duration;

use super::layout::split_row;
use super::{AnyStore, Layout, Logged, Rows, Store, StoreDef};
use crate::task::{Mark, Scope, Trigger};
use crate::time::millis;
use crate::{Headers, Result};

const SWEEPS_PER_LIFE: i64 = 4;

/// Twice the most records that a task takes between two slices of a sweep, so that sweeps keep up with any input.
const ROWS_PER_SLICE: usize = 8192;

impl<K, V> Store<K, V> {
    /// Deletes each row that has not been written for `ttl`.
    ///
    /// The store's clock is the highest timestamp of the records that have read or written it. Once that is `ttl` past
    /// a row's timestamp, the row cannot be read, and an aggregation starts afresh. Within another quarter of `ttl` its
    /// deletion is logged, and a table forwards it.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|definition| definition.ttl_ms = Some(millis(ttl)))
    }
}

impl StoreDef {
    pub(super) fn ttl_problem(&self) -> Option<String> {
        match self.ttl_ms? {
            0 => Some("its rows would expire as they are written; give them a millisecond at least".into()),
            _ if self.layout == Layout::Plain => None,
            _ => Some("windows, sessions and versions have a retention of their own; declare it without `ttl`".into()),
        }
    }
}

/// One task's clock for a store with a time to live.
pub(super) struct Ttl {
    ttl_ms: i64,
    clock: Mark,
    scope: Rc<Scope>,
}

impl Ttl {
    pub(super) fn of(Logged { definition, scope, .. }: &Logged) -> Option<Self> {
        Some(Self { ttl_ms: definition.ttl_ms?, clock: scope.mark(&definition.time_mark()), scope: scope.clone() })
    }

    /// Moves the clock up to a record's time, and gives it. A processor's handle knows of no record, and goes by the
    /// input's, as its rows do. The time of a schedule or a flush is left out, since it would differ if the input were
    /// processed again.
    pub(super) fn now(&self, time: Option<i64>) -> i64 {
        let Trigger { input, timestamp, .. } = self.scope.trigger.get();
        self.clock.raise(if input < self.scope.inputs.len() { time.unwrap_or(timestamp) } else { -1 })
    }

    /// As [`Ttl::now`], but gives the earliest timestamp that has not expired.
    pub(super) fn horizon(&self, time: Option<i64>) -> i64 {
        self.now(time).saturating_sub(self.ttl_ms - 1)
    }

    /// The same, without moving the clock.
    pub(super) fn standing_horizon(&self) -> i64 {
        self.clock.get().saturating_sub(self.ttl_ms - 1)
    }
}

/// Deletes one store's expired rows, a slice at a time.
pub(crate) trait Sweep {
    /// Whether a sweep is under way, or it is time for the next.
    fn is_due(&self) -> bool;

    /// Does one slice, and says whether that deleted anything.
    fn sweep(&mut self) -> Result<bool>;
}

pub(super) struct Sweeper<K, V> {
    rows: Rc<RefCell<Rows<K, V>>>,
    ttl: Ttl,
    /// Where the sweep that is under way goes on.
    resume: Option<Vec<u8>>,
    /// The time for the next sweep.
    due: i64,
}

impl<K: 'static, V: 'static> Sweeper<K, V> {
    pub(super) fn of(rows: &Rc<RefCell<Rows<K, V>>>) -> Option<Box<dyn Sweep>> {
        let ttl = Ttl::of(rows.borrow().bytes())?;
        Some(Box::new(Self { rows: rows.clone(), due: ttl.ttl_ms, ttl, resume: None }))
    }
}

impl<K: 'static, V: 'static> Sweep for Sweeper<K, V> {
    fn is_due(&self) -> bool {
        self.resume.is_some() || self.ttl.clock.get() >= self.due && self.due < i64::MAX
    }

    fn sweep(&mut self) -> Result<bool> {
        let (now, resume) = (self.ttl.clock.get(), self.resume.take());
        if resume.is_none() {
            self.due = now.saturating_add((self.ttl.ttl_ms / SWEEPS_PER_LIFE).max(1));
        }
        self.ttl.scope.trigger.set(Trigger::none(now));
        let (mut rows, horizon, mut expired) = (self.rows.borrow_mut(), self.ttl.horizon(None), Vec::new());
        rows.settle()?;
        let from: Bound<&[u8]> = resume.as_deref().map_or(Unbounded, Excluded);
        for (count, entry) in (1..=ROWS_PER_SLICE).zip(rows.bytes().bytes.range((from, Unbounded))) {
            let (key, row) = entry?;
            let has_expired = split_row(&row)?.1 < horizon;
            expired.extend(has_expired.then(|| key.clone()));
            if has_expired && !self.ttl.scope.outbox.note_release() || count == ROWS_PER_SLICE {
                self.resume = Some(key.to_vec());
                break;
            }
        }
        for key in &expired {
            let key = rows.split(key);
            rows.put(key, None, now, &Headers::new())?;
        }
        Ok(!expired.is_empty())
    }
}
