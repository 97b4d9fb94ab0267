//! The window within which two streams' records match.

use std::time::Duration;

use super::parked::Side;
use crate::time::millis;

/// How far apart in time two records may be and still match. Both bounds are included.
///
/// ```
/// use vltava::prelude::*;
///
/// /// What is owed on each order that has a payment within an hour of it.
/// fn owed(orders: Stream<Text, i64>, payments: Stream<Text, i64>) -> Stream<Text, i64> {
///     orders.join("owed", payments.within(JoinWindow::of(HOUR).grace(MINUTE)), |due, paid| due - paid)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct JoinWindow {
    before: i64,
    after: i64,
    pub(super) grace: i64,
    pub(super) idle_ms: Option<i64>,
    pub(super) margin_ms: Option<i64>,
}

impl JoinWindow {
    /// The other stream's record may be this much earlier or later.
    pub fn of(difference: Duration) -> Self {
        Self { before: millis(difference), after: millis(difference), grace: 0, idle_ms: None, margin_ms: None }
    }

    /// How much earlier the other stream's record may be.
    pub fn before(self, before: Duration) -> Self {
        Self { before: millis(before), ..self }
    }

    /// How much later the other stream's record may be.
    pub fn after(self, after: Duration) -> Self {
        Self { after: millis(after), ..self }
    }

    /// Keeps records for this much longer, for matches that arrive out of order. The default is none.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: millis(grace), ..self }
    }

    /// Once neither stream has had a record for `timeout`, and there is none to read, lets the join's time run on with
    /// the wall clock, so that the last unmatched records give their results.
    pub fn close_when_idle(self, timeout: Duration) -> Self {
        Self { idle_ms: Some(millis(timeout)), ..self }
    }

    /// Has the join's [report](crate::JoinReport) count the unmatched records of both streams, and tell those whose key
    /// the other stream had [outside the window](crate::MissReason::OutsideWindow).
    ///
    /// For that it keeps records for `margin` longer, and each unmatched one in a third store until its window closes.
    pub fn explain_misses(self, margin: Duration) -> Self {
        Self { margin_ms: Some(millis(margin)), ..self }
    }

    pub(super) fn size(self) -> i64 {
        self.before.saturating_add(self.after)
    }

    /// How far behind the latest record of its own side a record can still be matched.
    pub(super) fn retention(self) -> i64 {
        self.size().saturating_add(self.grace)
    }

    /// How far into the future a record of this side can match.
    pub(super) fn reach(self, side: Side) -> i64 {
        if side == Side::Left { self.after } else { self.before }
    }

    /// The last time at which a record of this side is still kept for a match.
    pub(super) fn open_until(self, side: Side, time: i64) -> i64 {
        time.saturating_add(self.reach(side)).saturating_add(self.grace)
    }
}
