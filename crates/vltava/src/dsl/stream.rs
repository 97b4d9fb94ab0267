//! Streams, and the operators that keep no state of their own.

use std::any::TypeId;

use super::port::{Port, Spec};
use super::sink::Keys;
use super::{Grouped, IntoSink, Table};
use crate::coder::Codecs;
use crate::topology::Keying;
use crate::{Codable, Context, FixedKey, Headers, Origin, Processor, Record, Result, Store, Stores};

/// An unending sequence of records with keys `K` and values `V`.
///
/// Each operator consumes the stream. To send the same records two ways, clone it. After an operator that may change
/// keys, the next one that needs equal keys together repartitions by itself.
///
/// ```
/// use vltava::prelude::*;
///
/// fn route(payments: Stream<Text, i64>) {
///     payments.clone().filter(|_, cents| *cents < 0).map_values(i64::abs).to(&Topic::new("refunds"));
///     payments.group_by_key().count("counts").to(&Topic::new("payments-by-account"));
/// }
/// ```
#[must_use = "a stream does nothing until it ends in `to` or `for_each`"]
pub struct Stream<K, V> {
    pub(super) port: Port<K, V>,
    /// Whether keys may have changed since the records were partitioned.
    pub(super) rekeyed: bool,
    pub(super) repartition_name: Option<String>,
}

/// All that is known about a record beside its key and value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// Milliseconds since the Unix epoch.
    pub timestamp: i64,
    /// The headers.
    pub headers: Headers,
    /// The input record that it comes from, unless it comes from a punctuation.
    pub origin: Option<Origin>,
}

impl<K: 'static, V: 'static> Stream<K, V> {
    pub(super) fn new(port: Port<K, V>, rekeyed: bool) -> Self {
        Self { port, rekeyed, repartition_name: None }
    }

    /// Names the last operator, for descriptions, errors and [`Context::forward_to`].
    pub fn named(self, name: &str) -> Self {
        Self { port: self.port.named(name), ..self }
    }

    /// Keeps the records for which `keep` holds.
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.same_keys(
            "filter",
            move |record, context| if keep(&record.key, &record.value) { context.forward(record) } else { Ok(()) },
        )
    }

    /// Replaces each value with what `map` gives, and drops the record if that is `None`.
    pub fn filter_map_values<V2: 'static>(
        self,
        map: impl Fn(V) -> Option<V2> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        self.same_keys("filter_map_values", move |Record { key, value, timestamp, headers }, context| {
            map(value).map_or(Ok(()), |value| context.forward(Record { key, value, timestamp, headers }))
        })
    }

    /// Replaces each key and value.
    pub fn map<K2: 'static, V2: 'static>(
        self,
        map: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        self.new_keys("map", move |record, context| context.forward(record.map(&map)))
    }

    /// Replaces each value.
    pub fn map_values<V2: 'static>(self, map: impl Fn(V) -> V2 + Send + Sync + 'static) -> Stream<K, V2> {
        self.map_values_with_key(move |_, value| map(value))
    }

    /// Replaces each value, in view of its key.
    pub fn map_values_with_key<V2: 'static>(self, map: impl Fn(&K, V) -> V2 + Send + Sync + 'static) -> Stream<K, V2> {
        self.same_keys("map_values", move |Record { key, value, timestamp, headers }, context| {
            context.forward(Record { value: map(&key, value), key, timestamp, headers })
        })
    }

    /// Replaces each key.
    pub fn select_key<K2: 'static>(self, select: impl Fn(&K, &V) -> K2 + Send + Sync + 'static) -> Stream<K2, V> {
        let keying = keying_by(&select);
        let stream = self.new_keys("select_key", move |record, context| {
            context.forward(record.map(|key, value| (select(&key, &value), value)))
        });
        stream.keyed(keying)
    }

    /// Replaces each record with any number of keys and values.
    pub fn flat_map<K2: 'static, V2: 'static, I>(
        self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Stream<K2, V2>
    where
        I: IntoIterator<Item = (K2, V2)>,
    {
        self.new_keys("flat_map", move |Record { key, value, timestamp, headers }, context| {
            let mut pairs = map(key, value).into_iter();
            pairs.try_for_each(|(key, value)| {
                context.forward(Record { key, value, timestamp, headers: headers.clone() })
            })
        })
    }

    /// Replaces each value with any number of values, under the same key.
    pub fn flat_map_values<I>(self, map: impl Fn(V) -> I + Send + Sync + 'static) -> Stream<K, I::Item>
    where
        K: Clone,
        I: IntoIterator<Item: 'static>,
    {
        self.same_keys("flat_map_values", move |Record { key, value, timestamp, headers }, context| {
            let record = |value| Record { key: key.clone(), value, timestamp, headers: headers.clone() };
            map(value).into_iter().try_for_each(|value| context.forward(record(value)))
        })
    }

    /// Shows each record to `look`, and passes it on.
    pub fn peek(self, look: impl Fn(&K, &V) + Send + Sync + 'static) -> Self {
        self.same_keys("peek", move |record, context| {
            look(&record.key, &record.value);
            context.forward(record)
        })
    }

    /// Puts each record's timestamp, headers and origin beside its value.
    pub fn with_metadata(self) -> Stream<K, (V, Metadata)> {
        self.same_keys("with_metadata", |record, context| {
            let metadata =
                Metadata { timestamp: record.timestamp, headers: record.headers.clone(), origin: context.origin() };
            context.forward(record.map_value(|value| (value, metadata)))
        })
    }

    /// Changes each record's headers.
    pub fn edit_headers(self, edit: impl Fn(&K, &V, &mut Headers) + Send + Sync + 'static) -> Self {
        self.same_keys("edit_headers", move |mut record, context| {
            edit(&record.key, &record.value, &mut record.headers);
            context.forward(record)
        })
    }

    /// The records of both streams. Those from different topics are taken in the order of their timestamps.
    pub fn merge(self, other: Self) -> Self {
        Self { port: self.port.merge(other.port), rekeyed: self.rekeyed || other.rekeyed, ..self }
    }

    /// Groups the records by the keys that they have.
    pub fn group_by_key(self) -> Grouped<K, V>
    where
        K: Codable,
        V: Codable,
    {
        Grouped { stream: self, codecs: Codecs::of_types() }
    }

    /// Groups the records by a new key, which means a repartition.
    pub fn group_by<K2: Codable>(self, select: impl Fn(&K, &V) -> K2 + Send + Sync + 'static) -> Grouped<K2, V>
    where
        V: Codable,
    {
        self.select_key(select).group_by_key()
    }

    /// Passes the records through a [`Processor`]. `make` is given the handles of `stores`, once for each task.
    ///
    /// The records are not repartitioned first, and the processor may change their keys.
    #[doc(alias = "transform")]
    pub fn process<S: Stores, P: Processor<K, V>>(
        self,
        stores: S,
        make: impl Fn(S::Handles) -> P + Send + Sync + 'static,
    ) -> Stream<P::Key, P::Value> {
        self.process_through(stores, make, |children| children)
    }

    /// As [`Stream::process`], with a context that `adapt` makes from the one that leads to the children.
    pub(crate) fn process_through<S: Stores, P: Processor<K, V>, K2: 'static, V2: 'static>(
        self,
        stores: S,
        make: impl Fn(S::Handles) -> P + Send + Sync + 'static,
        adapt: impl Fn(Context<K2, V2>) -> Context<P::Key, P::Value> + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        let stores = stores.attach();
        let spec = Spec::new("process").using(&stores.definitions);
        let port =
            self.port.attach_through(spec, move |assembly| (stores.open)(&mut assembly.stores).map(&make), adapt);
        Stream { port, rekeyed: true, repartition_name: self.repartition_name }.keyed(Keying::Changed)
    }

    /// As [`Stream::process`], for a processor that keeps the keys, so that its results need no repartition.
    #[doc(alias = "transform_values")]
    pub fn process_values<S: Stores, P: Processor<FixedKey<K>, V, Key = FixedKey<K>>>(
        self,
        stores: S,
        make: impl Fn(S::Handles) -> P + Send + Sync + 'static,
    ) -> Stream<K, P::Value> {
        let rekeyed = self.rekeyed;
        let fixed = self
            .new_keys("fix_key", |record, context| context.forward(record.map(|key, value| (FixedKey(key), value))));
        let processed = fixed.keyed(Keying::Unchanged).process_through(stores, make, |it| it.relayed(FixedKey::relay));
        Stream { rekeyed, ..processed.keyed(Keying::Unchanged) }
    }

    /// Ends the stream in a function. After a crash, it is called again for the records since the last commit.
    pub fn for_each(self, action: impl Fn(K, V) + Send + Sync + 'static) {
        self.port.step::<(), ()>("for_each", move |record, _| {
            action(record.key, record.value);
            Ok(())
        });
    }

    /// Ends the stream in a [`Topic`](crate::Topic), which must exist, or in a [`Sink`](super::Sink) if there are
    /// options. Keys are placed by the topic's [`Partitioner`](crate::Partitioner).
    pub fn to(self, sink: impl IntoSink<K, V>) {
        sink.into().end(self.port);
    }

    /// The latest value for each key, kept in `store`. For deletions, see [`Stream::to_table_with_deletes`].
    pub fn to_table(self, store: impl Into<Store<K, V>>) -> Table<K, V> {
        self.map_values(Some).to_table_with_deletes(store)
    }

    pub(super) fn same_keys<V2: 'static>(
        self,
        kind: &'static str,
        step: impl Fn(Record<K, V>, &mut Context<K, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        Stream { port: self.port.step(kind, step), rekeyed: self.rekeyed, repartition_name: self.repartition_name }
    }

    pub(super) fn new_keys<K2: 'static, V2: 'static>(
        self,
        kind: &'static str,
        step: impl Fn(Record<K, V>, &mut Context<K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        Stream { port: self.port.step(kind, step), rekeyed: true, repartition_name: self.repartition_name }
            .keyed(Keying::Changed)
    }

    fn keyed(self, keying: Keying) -> Self {
        Self { port: self.port.keyed(keying), ..self }
    }
}

/// Two functions of one type that hold nothing give the same keys.
fn keying_by<F: 'static>(_: &F) -> Keying {
    if size_of::<F>() == 0 { Keying::Selected(TypeId::of::<F>()) } else { Keying::Changed }
}

impl<K: 'static, V: 'static> Stream<K, Option<V>> {
    /// The latest value for each key, kept in `store`, where `None` deletes. It undoes [`Table::to_stream`].
    pub fn to_table_with_deletes(self, store: impl Into<Store<K, V>>) -> Table<K, V> {
        let store = store.into();
        Table::of_rows(
            self.by_key(&store.definition.name, &store.codecs.with_deletes(), Keys::Required),
            "to_table",
            store,
        )
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Stream<K, V> {
    fn clone(&self) -> Self {
        Self { port: self.port.clone(), rekeyed: self.rekeyed, repartition_name: self.repartition_name.clone() }
    }
}
