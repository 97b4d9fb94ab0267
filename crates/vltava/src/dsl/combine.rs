//! Aggregations that do part of their work before the repartition.

use std::rc::Rc;
use std::sync::Arc;

use vltava_codec::Codec;
use vltava_state::{Cache, Key};

use super::grouped::fold_into;
use super::port::Spec;
use super::repartition::Passage;
use super::sink::Keys;
use super::{Grouped, Stream, Table};
use crate::coder::{Codecs, RecordCoder, is_absent};
use crate::store::{Initial, Olds};
use crate::task::Outbox;
use crate::topology::{Purpose, TopicName};
use crate::{Context, DropReason, Error, Headers, Processor, Record, Result, Store};

/// A grouped stream whose records are combined before they are repartitioned. From [`Grouped::combine_first`].
#[must_use = "a grouped stream does nothing until it is aggregated"]
pub struct Combined<K, V> {
    grouped: Grouped<K, V>,
}

impl<K: 'static, V: 'static> Grouped<K, V> {
    /// Has each task total its own records by key, and send only those partial totals through the repartition, once
    /// for each commit. The topic is `APP-STORE-combined-repartition`.
    ///
    /// The final totals are the same if it does not matter how a key's values are bracketed. They skip the steps in
    /// between, and can come one commit later. Without a repartition, this changes nothing.
    pub fn combine_first(self) -> Combined<K, V> {
        Combined { grouped: self }
    }
}

impl<K: 'static, V: 'static> Combined<K, V> {
    /// How many records each key has had.
    pub fn count(self, store: impl Into<Store<K, i64>>) -> Table<K, i64> {
        self.aggregate(store, || 0, |count, _| *count += 1, |count, more| *count += more)
    }

    /// Each key's values, folded together by `reduce`, which must be associative.
    pub fn reduce(
        self,
        store: impl Into<Store<K, V>>,
        reduce: impl Fn(&mut V, V) + Send + Sync + 'static,
    ) -> Table<K, V> {
        let reduce = Arc::new(reduce);
        let merge = reduce.clone();
        let add = move |row: &mut Option<V>, value| fold_into(row, value, &*reduce);
        self.into_table(store.into(), None, add, move |total, partial| merge(total, partial))
    }

    /// For each key, a total. Partial ones start as `initial()` and have values folded in by `add`; `merge` folds each
    /// into the total before it. Merging `initial()` must change nothing.
    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Table<K, A> {
        let initial = Arc::new(initial);
        let start = initial.clone();
        self.into_table(
            store.into(),
            Some(initial),
            move |row, value| add(row.get_or_insert_with(&*start), value),
            merge,
        )
    }

    fn into_table<A: 'static>(
        self,
        store: Store<K, A>,
        initial: Option<Initial<A>>,
        add: impl Fn(&mut Option<A>, V) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Table<K, A> {
        if !self.grouped.stream.rekeyed {
            return self.grouped.into_table(store, Olds::new(initial), move |_, row, value| add(row, value));
        }
        let (Grouped { stream, codecs: input }, name, add) = (self.grouped, &store.definition.name, Arc::new(add));
        // Under a name of its own, a partial total is never taken for a record, nor a record for one.
        let topic = TopicName::repartition(&format!("{}-combined", stream.repartition_name.as_deref().unwrap_or(name)));
        let codecs = Codecs { key: input.key, value: store.codecs.value.clone() };
        let passage = Passage::new(topic.clone(), codecs.clone(), Keys::Required, Purpose::Combining(name.clone()));
        let own = codecs.clone();
        let partials = stream.port.attach(Spec::new("combine"), move |assembly| {
            Ok(Combiner {
                partials: Cache::new(0),
                weight: 0,
                coder: own.bind(&assembly.blueprint.name(&topic), &assembly.scope.shared.schemas),
                value_codec: input.value.clone(),
                add: add.clone(),
                charge: Charge { bytes: 0, outbox: assembly.scope.outbox.clone() },
            })
        });
        Grouped { stream: Stream::new(partials.through(passage), false), codecs }.into_table(
            store,
            Olds::new(initial),
            move |_, row, partial| fold_into(row, partial, &merge),
        )
    }
}

/// It needs no store: it is emptied before each commit, so its records are either passed on or read again.
struct Combiner<K, V, A, F> {
    partials: Cache<Partial<A>>,
    /// The memory that the totals point to.
    weight: usize,
    coder: RecordCoder<K, A>,
    value_codec: Arc<dyn Codec<V>>,
    add: Arc<F>,
    charge: Charge,
}

struct Partial<A> {
    total: Option<A>,
    /// The highest of its records' timestamps, and the last one's headers.
    timestamp: i64,
    headers: Headers,
    records: u32,
    weight: u32,
}

/// Its share of the caches' memory.
struct Charge {
    bytes: usize,
    outbox: Rc<Outbox>,
}

impl Charge {
    fn set(&mut self, bytes: usize) {
        let total = &self.outbox.cached_bytes;
        total.set(total.get() + bytes - std::mem::replace(&mut self.bytes, bytes));
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl<K: 'static, V: 'static, A: 'static, F> Processor<K, V> for Combiner<K, V, A, F>
where
    F: Fn(&mut Option<A>, V) + 'static,
{
    type Key = K;
    type Value = A;

    #[inline]
    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, A>) -> Result<()> {
        let Record { key, value, timestamp, headers } = record;
        let Some(name) = self.coder.key.encode_internal(&key, &mut Headers::new())? else {
            return context.scope.dropped(DropReason::NullKey);
        };
        if is_absent(&*self.value_codec, &value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        // A partial total lies outside any store, where a record that failed could not be taken out of it again.
        if context.scope.undoes() {
            let mut total = None;
            (self.add)(&mut total, value);
            return total.map_or(Ok(()), |value| context.forward(Record { key, value, timestamp, headers }));
        }
        let key = Key { name, suffix: 0 };
        let place = self.partials.find(key).unwrap_or_else(|| {
            self.partials
                .insert(key, Partial { total: None, timestamp, headers: Headers::new(), records: 0, weight: 0 })
        });
        let partial = self.partials.get_mut(place).ok_or_else(|| Error::internal("a partial total is gone"))?;
        (self.add)(&mut partial.total, value);
        (partial.timestamp, partial.headers) = (partial.timestamp.max(timestamp), headers);
        partial.records = partial.records.wrapping_add(1);
        // Weighing may mean encoding, so it is done at ever longer intervals.
        if let Some(total) = partial.total.as_ref().filter(|_| partial.records.is_power_of_two()) {
            let weight = self.coder.value.weigh(total)?.try_into().unwrap_or(u32::MAX);
            self.weight = self.weight + weight as usize - std::mem::replace(&mut partial.weight, weight) as usize;
            self.charge.set(self.partials.size() + self.weight);
        }
        Ok(())
    }

    fn flush(&mut self, context: &mut Context<K, A>) -> Result<()> {
        for place in Vec::from_iter(self.partials.places()) {
            let key = self.coder.key.decode_copy(self.partials.key(place).name)?;
            if let Some(Partial { total, timestamp, headers, .. }) = self.partials.get_mut(place)
                && let Some(value) = total.take()
            {
                context.forward(Record { key, value, timestamp: *timestamp, headers: std::mem::take(headers) })?;
            }
        }
        self.partials.clear();
        self.weight = 0;
        self.charge.set(0);
        Ok(())
    }
}
