//! Streams grouped by key, and their aggregations.

use std::sync::Arc;

use vltava_codec::Codec;

use super::port::{Port, Spec};
use super::sink::Keys;
use super::{Stream, Table};
use crate::coder::{Codecs, is_absent};
use crate::store::{Change, Initial, Olds};
use crate::{BoxError, Context, DropReason, Error, KeyValueStore, Processor, Record, Result, Store};

/// A stream whose records are to be combined key by key.
///
/// Each aggregation takes a [`Store`] or just its name. If keys have changed, the records first pass through a
/// repartition topic named after the store. Records whose key or value is `None` are dropped.
#[must_use = "a grouped stream does nothing until it is aggregated"]
pub struct Grouped<K, V> {
    pub(super) stream: Stream<K, V>,
    pub(super) codecs: Codecs<K, V>,
}

impl<K: 'static, V: 'static> Grouped<K, V> {
    /// How many records each key has had.
    pub fn count(self, store: impl Into<Store<K, i64>>) -> Table<K, i64> {
        self.aggregate(store, || 0, |count, _| *count += 1)
    }

    /// Each key's first value, with every later one folded in by `reduce`.
    pub fn reduce(
        self,
        store: impl Into<Store<K, V>>,
        reduce: impl Fn(&mut V, V) + Send + Sync + 'static,
    ) -> Table<K, V> {
        self.aggregate_rows(store, move |_, row, value| fold_into(row, value, &reduce))
    }

    /// For each key, a total that starts as `initial()`, with every value folded in by `add`.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        let initial: Initial<A> = Arc::new(initial);
        self.into_table(store.into(), Olds::new(Some(initial.clone())), move |_, row, value| {
            add(row.get_or_insert_with(&*initial), value)
        })
    }

    /// As [`Grouped::aggregate`], with a function that can fail. The total is then as it was before.
    pub fn try_aggregate<A: 'static, E: Into<BoxError>>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) -> Result<(), E> + Send + Sync + 'static,
    ) -> Table<K, A> {
        let (store, initial): (_, Initial<A>) = (store.into(), Arc::new(initial));
        let olds = Olds::new(Some(initial.clone()));
        let port = self.try_fold(&store.definition.name, &store, &olds, move |_, row, value| {
            add(row.get_or_insert_with(&*initial), value).map_err(Error::custom)
        });
        Table::stored(port, &store, olds.demand)
    }

    /// The general form: `update` sees the key, and can make, change or delete the key's row.
    pub fn aggregate_rows<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        update: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        self.into_table(store.into(), Olds::new(None), update)
    }

    pub(super) fn into_table<A: 'static>(
        self,
        store: Store<K, A>,
        olds: Olds<A>,
        update: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        Table::stored(self.fold(&store.definition.name, &store, &olds, update), &store, olds.demand)
    }

    /// Adds the node that folds these records into `store`, after a repartition called `name` if one is needed.
    pub(super) fn fold<A: 'static>(
        self,
        name: &str,
        store: &Store<K, A>,
        olds: &Olds<A>,
        update: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
    ) -> Port<K, Change<A>> {
        self.try_fold(name, store, olds, move |key, row, value| {
            update(key, row, value);
            Ok(())
        })
    }

    fn try_fold<A: 'static>(
        self,
        name: &str,
        store: &Store<K, A>,
        olds: &Olds<A>,
        update: impl Fn(&K, &mut Option<A>, V) -> Result<()> + Send + Sync + 'static,
    ) -> Port<K, Change<A>> {
        let (Self { stream, codecs }, store, olds, update) = (self, store.clone(), olds.clone(), Arc::new(update));
        stream.by_key(name, &codecs, Keys::Required).attach(
            Spec::keeping("aggregate", &store.definition),
            move |assembly| {
                let store = KeyValueStore::open_table(&store, &olds, &mut assembly.stores)?;
                Ok(Aggregate { store, update: update.clone(), value_codec: codecs.value.clone() })
            },
        )
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Grouped<K, V> {
    fn clone(&self) -> Self {
        Self { stream: self.stream.clone(), codecs: self.codecs.clone() }
    }
}

/// What names the repartition and the clock of a cogroup's part.
pub(super) fn part_name(store: &str, index: usize) -> String {
    if index == 0 { store.into() } else { format!("{store}-{index}") }
}

/// A reduction's step: the first value becomes the row.
pub(super) fn fold_into<V>(row: &mut Option<V>, value: V, reduce: impl FnOnce(&mut V, V)) {
    match row {
        Some(total) => reduce(total, value),
        None => *row = Some(value),
    }
}

struct Aggregate<K, V, A, F> {
    store: KeyValueStore<K, A>,
    update: Arc<F>,
    value_codec: Arc<dyn Codec<V>>,
}

impl<K: 'static, V: 'static, A: 'static, F> Processor<K, V> for Aggregate<K, V, A, F>
where
    F: Fn(&K, &mut Option<A>, V) -> Result<()> + 'static,
{
    type Key = K;
    type Value = Change<A>;

    #[inline]
    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, Change<A>>) -> Result<()> {
        if is_absent(&*self.value_codec, &record.value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        let mut outcome = Ok(());
        self.store.fold(record, |key, value, row| outcome = (self.update)(key, row, value))?;
        outcome?;
        self.store.forward_changes(context)
    }

    fn flush(&mut self, context: &mut Context<K, Change<A>>) -> Result<()> {
        self.store.flush(context)
    }
}
