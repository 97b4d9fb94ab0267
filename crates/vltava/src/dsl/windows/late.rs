//! The records that come too late for all their windows.

use super::aggregate::Target;
use super::kinds::Kind;
use super::plan::Plan;
use crate::dsl::port::Port;
use crate::store::Change;
use crate::{Result, Stream, Table, Windowed};

pub(super) const OUTLET: &str = "late";

/// What a [`WindowedStream`](super::WindowedStream) does with late records, and so what its aggregations return.
#[allow(private_interfaces, reason = "the hidden method's types are what seal the trait")]
pub trait Lateness {
    /// What an aggregation of values `V` into totals `A` returns.
    type Output<K, V, A>;

    #[doc(hidden)]
    fn finish<K: 'static, V: 'static, A: 'static>(
        plan: Plan<K, A>,
        changes: Port<Windowed<K>, Change<A>>,
    ) -> Self::Output<K, V, A>;
}

/// Late records are dropped and counted. An aggregation returns its table.
#[derive(Debug)]
pub enum DropLate {}

/// An aggregation returns its table, and the stream of late records. From
/// [`with_late`](super::WindowedStream::with_late).
#[derive(Debug)]
pub enum KeepLate {}

#[allow(private_interfaces)]
impl Lateness for DropLate {
    type Output<K, V, A> = Table<Windowed<K>, A>;

    fn finish<K: 'static, V: 'static, A: 'static>(
        plan: Plan<K, A>,
        changes: Port<Windowed<K>, Change<A>>,
    ) -> Self::Output<K, V, A> {
        plan.into_table(changes)
    }
}

#[allow(private_interfaces)]
impl Lateness for KeepLate {
    type Output<K, V, A> = (Table<Windowed<K>, A>, Stream<K, V>);

    fn finish<K: 'static, V: 'static, A: 'static>(
        plan: Plan<K, A>,
        changes: Port<Windowed<K>, Change<A>>,
    ) -> Self::Output<K, V, A> {
        let late = Stream::new(changes.outlet(OUTLET), false);
        (plan.into_table(changes), late)
    }
}

impl<K: 'static, A: 'static> Target<K, A> {
    /// Whether a record has windows, and none of them would take it.
    #[inline(never)]
    pub(super) fn is_too_late(&self, key: &[u8], time: i64, close_time: i64, starts: &mut Vec<i64>) -> Result<bool> {
        let first_open = self.shape.first_open(close_time);
        Ok(match &self.shape.kind {
            Kind::Hopping { advance } => time / advance * advance < first_open,
            Kind::Custom(assign) => {
                assign(time, starts);
                starts.drain(..).max().is_some_and(|last| last < first_open)
            }
            Kind::Sliding => time < first_open,
            Kind::Sessions => time < first_open && self.touched(key, time)?.iter().all(|it| it.window.end < first_open),
        })
    }
}
