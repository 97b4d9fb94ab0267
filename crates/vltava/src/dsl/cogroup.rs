//! Several grouped streams, of different types, aggregated into one table.

use std::sync::Arc;

use super::grouped::part_name;
use super::port::Port;
use super::windows::{Merge, Plan, merging};
use super::{Grouped, Sessions, Table, TimeWindows, Windows};
use crate::store::{Change, Initial, Olds};
use crate::{Store, Windowed};

/// One of the streams, with the way to add its values to a total.
trait Part<K, A> {
    /// Whether it needs a repartition topic, and has been given no name for one.
    fn needs_name(&self) -> bool;
    fn fold(
        self: Box<Self>,
        name: &str,
        store: &Store<K, A>,
        olds: &Olds<A>,
        initial: Initial<A>,
    ) -> Port<K, Change<A>>;
    fn fold_windows(
        self: Box<Self>,
        index: usize,
        plan: &Plan<K, A>,
        initial: Initial<A>,
    ) -> Port<Windowed<K>, Change<A>>;
}

impl<K: 'static, V: 'static, A: 'static, F: Fn(&mut A, &V) + Send + Sync + 'static> Part<K, A> for (Grouped<K, V>, F) {
    fn needs_name(&self) -> bool {
        self.0.stream.rekeyed && self.0.stream.repartition_name.is_none()
    }

    fn fold(
        self: Box<Self>,
        name: &str,
        store: &Store<K, A>,
        olds: &Olds<A>,
        initial: Initial<A>,
    ) -> Port<K, Change<A>> {
        let (grouped, add) = *self;
        grouped.fold(name, store, olds, move |_, row, value| add(row.get_or_insert_with(&*initial), &value))
    }

    fn fold_windows(
        self: Box<Self>,
        index: usize,
        plan: &Plan<K, A>,
        initial: Initial<A>,
    ) -> Port<Windowed<K>, Change<A>> {
        let (grouped, add) = *self;
        plan.fold(index, grouped, move |_, row, value| add(row.get_or_insert_with(&*initial), value))
    }
}

/// Streams whose records are to be combined, key by key, into one total of type `A`.
///
/// The streams must be partitioned alike. Those whose keys have changed are repartitioned: the first of them through a
/// topic named after the store, and any others through `store-1`, `store-2` and so on, by their places in the cogroup.
#[must_use = "a cogroup does nothing until it is aggregated"]
pub struct Cogrouped<K, A> {
    first: Box<dyn Part<K, A>>,
    others: Vec<Box<dyn Part<K, A>>>,
}

impl<K: 'static, V: 'static> Grouped<K, V> {
    /// Begins a cogroup, to whose totals `add` adds this stream's values.
    pub fn cogroup<A: 'static>(self, add: impl Fn(&mut A, &V) + Send + Sync + 'static) -> Cogrouped<K, A> {
        Cogrouped { first: Box::new((self, add)), others: Vec::new() }
    }
}

impl<K: 'static, A: 'static> Cogrouped<K, A> {
    /// Takes in another stream, whose values `add` adds to the totals.
    pub fn cogroup<V: 'static>(
        mut self,
        other: Grouped<K, V>,
        add: impl Fn(&mut A, &V) + Send + Sync + 'static,
    ) -> Self {
        self.others.push(Box::new((other, add)));
        self
    }

    /// For each key, a total that starts as `initial()`.
    pub fn aggregate(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
    ) -> Table<K, A> {
        let initial: Initial<A> = Arc::new(initial);
        let (store, olds) = (store.into(), Olds::new(Some(initial.clone())));
        let port = self
            .merged(|index, part| part.fold(&part_name(&store.definition.name, index), &store, &olds, initial.clone()));
        Table::stored(port, &store, olds.demand)
    }

    /// Keeps a total for each key and window.
    pub fn windowed_by<W: Windows>(self, windows: W) -> WindowedCogroup<K, A, W> {
        WindowedCogroup { parts: self, windows, on_close: false }
    }

    fn merged<K2: 'static>(
        self,
        fold: impl Fn(usize, Box<dyn Part<K, A>>) -> Port<K2, Change<A>>,
    ) -> Port<K2, Change<A>> {
        // Java names a topic after the store for whichever part needs one, so that part trades numbers with the first.
        let mut indexes: Vec<_> = (0..=self.others.len()).collect();
        let unnamed = std::iter::once(&self.first).chain(&self.others).position(|part| part.needs_name());
        indexes.swap(0, unnamed.unwrap_or(0));
        indexes[1..].iter().zip(self.others).fold(fold(indexes[0], self.first), |all, (&index, part)| {
            let port = fold(index, part);
            all.line_up(&port);
            all.merge(port)
        })
    }
}

/// A [`Cogrouped`] with windows `W`.
#[must_use = "a cogroup does nothing until it is aggregated"]
pub struct WindowedCogroup<K, A, W> {
    parts: Cogrouped<K, A>,
    windows: W,
    on_close: bool,
}

impl<K: 'static, A: 'static, W: Windows> WindowedCogroup<K, A, W> {
    /// See [`WindowedStream::emit_on_close`](super::WindowedStream::emit_on_close).
    pub fn emit_on_close(self) -> Self {
        Self { on_close: true, ..self }
    }

    fn fold(self, store: Store<K, A>, initial: Initial<A>, merge: Option<Merge<A>>) -> Table<Windowed<K>, A> {
        let plan = Plan::new(&self.windows, self.on_close, store, Some(initial.clone()), merge);
        let port = self.parts.merged(|index, part| part.fold_windows(index, &plan, initial.clone()));
        plan.into_table(port)
    }
}

impl<K: 'static, A: 'static, W: TimeWindows> WindowedCogroup<K, A, W> {
    /// For each key and window, a total that starts as `initial()`.
    pub fn aggregate(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.fold(store.into(), Arc::new(initial), None)
    }
}

impl<K: 'static, A: 'static> WindowedCogroup<K, A, Sessions> {
    /// For each key and session, a total that starts as `initial()`. When sessions join up, `merge` folds each in.
    pub fn aggregate(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        let initial: Initial<A> = Arc::new(initial);
        self.fold(store.into(), initial.clone(), merging(move || initial(), merge))
    }
}
