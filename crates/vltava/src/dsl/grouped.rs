//! Streams grouped by key, and their aggregations.

use std::sync::Arc;

use vltava_codec::Codec;

use super::port::Spec;
use super::{Stream, Table};
use crate::coder::{Codecs, is_absent};
use crate::store::Change;
use crate::{Context, KeyValueStore, Processor, Record, Result, Store};

/// A stream whose records are to be combined key by key.
///
/// Each aggregation takes a [`Store`] or just its name. If keys have changed, the records first pass through a
/// repartition topic named after the store. Records whose key or value is `None` are dropped.
#[must_use = "a grouped stream does nothing until it is aggregated"]
pub struct Grouped<K, V> {
    stream: Stream<K, V>,
    codecs: Codecs<K, V>,
}

impl<K: 'static, V: 'static> Grouped<K, V> {
    pub(super) fn new(stream: Stream<K, V>, codecs: Codecs<K, V>) -> Self {
        Self { stream, codecs }
    }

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
        self.aggregate_rows(store, move |_, row, value| match row {
            Some(total) => reduce(total, value),
            None => *row = Some(value),
        })
    }

    /// For each key, a total that starts as `initial()`, with every value folded in by `add`.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        self.aggregate_rows(store, move |_, row, value| add(row.get_or_insert_with(&initial), value))
    }

    /// The general form: `update` sees the key, and can make, change or delete the key's row.
    pub fn aggregate_rows<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        update: impl Fn(&K, &mut Option<A>, V) + Send + Sync + 'static,
    ) -> Table<K, A> {
        let (Self { stream, codecs }, store, update) = (self, store.into(), Arc::new(update));
        let name = &store.definition.name;
        let port = if stream.rekeyed { stream.port.repartition(name, &codecs) } else { stream.port };
        let spec = Spec { stores: vec![store.definition.clone()], ..Spec::processor(&**name) };
        Table::new(port.attach(spec, move |assembly| {
            let store = KeyValueStore::open_table(&store, assembly)?;
            Ok(Aggregate { store, update: update.clone(), value_codec: codecs.value.clone() })
        }))
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Grouped<K, V> {
    fn clone(&self) -> Self {
        Self::new(self.stream.clone(), self.codecs.clone())
    }
}

struct Aggregate<K, V, A, F> {
    store: KeyValueStore<K, A>,
    update: Arc<F>,
    value_codec: Arc<dyn Codec<V>>,
}

impl<K: 'static, V: 'static, A: 'static, F> Processor<K, V> for Aggregate<K, V, A, F>
where
    F: Fn(&K, &mut Option<A>, V) + 'static,
{
    type Key = K;
    type Value = Change<A>;

    #[inline]
    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, Change<A>>) -> Result<()> {
        if is_absent(&*self.value_codec, &record.value) {
            return Ok(());
        }
        self.store.fold(record, |key, value, row| (self.update)(key, row, value))?;
        self.store.forward_changes(context)
    }

    fn flush(&mut self, context: &mut Context<K, Change<A>>) -> Result<()> {
        self.store.flush()?;
        self.store.forward_changes(context)
    }
}
