//! Windowed aggregations.
//!
//! An aggregation has a clock of its own: the highest timestamp that has reached it. A window closes when that clock
//! passes its end by the grace period, and takes no more records. The clock is committed with the offsets, so a
//! restart reopens nothing.

mod aggregate;
mod kinds;
mod late;
mod plan;
mod session;
mod sliding;

use std::marker::PhantomData;
use std::sync::Arc;

pub(super) use aggregate::Merge;
pub use kinds::{CustomWindows, Hopping, Sessions, Sliding, TimeWindows, Tumbling, Windows};
pub use late::{DropLate, KeepLate, Lateness};
pub(super) use plan::{Plan, merging};

use super::Grouped;
use super::grouped::fold_into;
use crate::Store;
use crate::store::Initial;

/// A stream whose records are to be combined by key and by windows `W`.
///
/// A record can fall into several windows, so aggregators borrow it. One whose key is `None` is dropped; so is one
/// whose value is `None`, but only by sliding windows, as in Java.
///
/// Each aggregation returns a `Table<Windowed<K>, _>`, and after [`with_late`](Self::with_late) a stream beside it.
///
/// ```
/// use vltava::prelude::*;
///
/// /// One count for each page and minute, given ten seconds after that minute's end.
/// fn views_by_minute(views: Stream<Text, Text>) -> Table<Windowed<Text>, i64> {
///     views.group_by_key().windowed_by(Tumbling::of(MINUTE).grace(10 * SECOND)).emit_on_close().count("views")
/// }
/// ```
#[must_use = "a windowed stream does nothing until it is aggregated"]
pub struct WindowedStream<K, V, W, L = DropLate> {
    grouped: Grouped<K, V>,
    windows: W,
    on_close: bool,
    lateness: PhantomData<L>,
}

impl<K: 'static, V: 'static> Grouped<K, V> {
    /// Combines the records by window as well: [`Tumbling`], [`Hopping`], [`Sliding`] or [`Sessions`].
    pub fn windowed_by<W: Windows>(self, windows: W) -> WindowedStream<K, V, W> {
        WindowedStream { grouped: self, windows, on_close: false, lateness: PhantomData }
    }
}

impl<K: 'static, V: 'static, W: Windows, L: Lateness> WindowedStream<K, V, W, L> {
    /// Emits each window once, when it closes, and not at each update. Only a later record can close a window,
    /// unless the windows [close when idle](Tumbling::close_when_idle).
    pub fn emit_on_close(self) -> Self {
        Self { on_close: true, ..self }
    }

    /// Has the aggregation return, beside its table, a stream of the records that were too late for all their windows.
    pub fn with_late(self) -> WindowedStream<K, V, W, KeepLate> {
        WindowedStream { grouped: self.grouped, windows: self.windows, on_close: self.on_close, lateness: PhantomData }
    }

    /// How many records each key has had in each window.
    pub fn count(self, store: impl Into<Store<K, i64>>) -> L::Output<K, V, i64> {
        self.fold(
            store.into(),
            |_, row, _| *row.get_or_insert(0) += 1,
            Some(Arc::new(|| 0)),
            merging(|| 0, |count, other| *count += other),
        )
    }

    /// Each key's first value in each window, with every later one folded in by `reduce`.
    pub fn reduce(
        self,
        store: impl Into<Store<K, V>>,
        reduce: impl Fn(&mut V, V) + Send + Sync + 'static,
    ) -> L::Output<K, V, V>
    where
        V: Clone,
    {
        let merge: Merge<V> = Arc::new(move |row, value| fold_into(row, value, &reduce));
        let add = merge.clone();
        self.fold(store.into(), move |_, row, value| add(row, value.clone()), None, Some(merge))
    }

    fn fold<A: 'static>(
        self,
        store: Store<K, A>,
        update: impl Fn(&K, &mut Option<A>, &V) + Send + Sync + 'static,
        initial: Option<Initial<A>>,
        merge: Option<Merge<A>>,
    ) -> L::Output<K, V, A> {
        let plan = Plan::new(&self.windows, self.on_close, store, initial, merge);
        let port = plan.fold(0, self.grouped, update);
        L::finish(plan, port)
    }
}

impl<K: 'static, V: 'static, W: TimeWindows, L: Lateness> WindowedStream<K, V, W, L> {
    /// For each key and window, a total that starts as `initial()`, with every value folded in by `add`.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, &V) + Send + Sync + 'static,
    ) -> L::Output<K, V, A> {
        let initial: Initial<A> = Arc::new(initial);
        let start = initial.clone();
        self.fold(store.into(), move |_, row, value| add(row.get_or_insert_with(&*start), value), Some(initial), None)
    }

    /// The general form: `update` sees the key, and can make, change or delete the window's row.
    pub fn aggregate_rows<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        update: impl Fn(&K, &mut Option<A>, &V) + Send + Sync + 'static,
    ) -> L::Output<K, V, A> {
        self.fold(store.into(), update, None, None)
    }
}

impl<K: 'static, V: 'static, L: Lateness> WindowedStream<K, V, Sessions, L> {
    /// For each key and session, a total. A record starts from `initial()`; `merge` folds in each session that it
    /// touches, oldest first, and then `add` folds in the record.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, &V) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> L::Output<K, V, A> {
        let initial = Arc::new(initial);
        let start = initial.clone();
        self.fold(
            store.into(),
            move |_, row, value| add(row.get_or_insert_with(&*start), value),
            None,
            merging(move || initial(), merge),
        )
    }
}
