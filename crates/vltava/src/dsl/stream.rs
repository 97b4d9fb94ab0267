//! Streams, and the operators that keep no state.

use super::Grouped;
use super::port::{Port, Spec};
use crate::coder::Codecs;
use crate::topology::TopicName;
use crate::{Codable, Processor, Record, Stores, Topic};

/// An unending sequence of records with keys `K` and values `V`.
///
/// Each operator consumes the stream. To send the same records two ways, clone it.
#[must_use = "a stream does nothing until it ends in `to` or `for_each`"]
pub struct Stream<K, V> {
    pub(super) port: Port<K, V>,
    /// Whether keys may have changed since the records were partitioned.
    pub(super) rekeyed: bool,
}

impl<K: 'static, V: 'static> Stream<K, V> {
    pub(super) fn new(port: Port<K, V>, rekeyed: bool) -> Self {
        Self { port, rekeyed }
    }

    /// Keeps the records for which `keep` holds.
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let port = self.port.step("filter", move |record, context| match keep(&record.key, &record.value) {
            true => context.forward(record),
            false => Ok(()),
        });
        Self::new(port, self.rekeyed)
    }

    /// Replaces each key and value. A stateful operator further on will repartition.
    pub fn map<K2: 'static, V2: 'static>(
        self,
        map: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        Stream::new(self.port.step("map", move |record, context| context.forward(record.map(&map))), true)
    }

    /// Replaces each value.
    pub fn map_values<V2: 'static>(self, map: impl Fn(V) -> V2 + Send + Sync + 'static) -> Stream<K, V2> {
        let port = self.port.step("map_values", move |record, context| context.forward(record.map_value(&map)));
        Stream::new(port, self.rekeyed)
    }

    /// Replaces each key. A stateful operator further on will repartition.
    pub fn select_key<K2: 'static>(self, select: impl Fn(&K, &V) -> K2 + Send + Sync + 'static) -> Stream<K2, V> {
        let port = self.port.step("select_key", move |record, context| {
            context.forward(record.map(|key, value| (select(&key, &value), value)))
        });
        Stream::new(port, true)
    }

    /// Replaces each record with any number of keys and values. A stateful operator further on will repartition.
    pub fn flat_map<K2: 'static, V2: 'static, I>(
        self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Stream<K2, V2>
    where
        I: IntoIterator<Item = (K2, V2)>,
    {
        let port = self.port.step("flat_map", move |Record { key, value, timestamp, headers }, context| {
            let mut pairs = map(key, value).into_iter();
            pairs.try_for_each(|(key, value)| {
                context.forward(Record { key, value, timestamp, headers: headers.clone() })
            })
        });
        Stream::new(port, true)
    }

    /// Replaces each value with any number of values, under the same key.
    pub fn flat_map_values<I>(self, map: impl Fn(V) -> I + Send + Sync + 'static) -> Stream<K, I::Item>
    where
        K: Clone,
        I: IntoIterator<Item: 'static>,
    {
        let port = self.port.step("flat_map_values", move |Record { key, value, timestamp, headers }, context| {
            let record = |value| Record { key: key.clone(), value, timestamp, headers: headers.clone() };
            map(value).into_iter().try_for_each(|value| context.forward(record(value)))
        });
        Stream::new(port, self.rekeyed)
    }

    /// The records of both streams. Those from different topics are taken in the order of their timestamps.
    pub fn merge(self, other: Self) -> Self {
        Self::new(self.port.merge(other.port), self.rekeyed || other.rekeyed)
    }

    /// Groups the records by the keys that they have.
    pub fn group_by_key(self) -> Grouped<K, V>
    where
        K: Codable,
        V: Codable,
    {
        Grouped::new(self, Codecs::of_types())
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
    /// The records are not repartitioned first. The processor may change keys, so a stateful operator further on
    /// will repartition.
    pub fn process<S: Stores, P: Processor<K, V>>(
        self,
        stores: S,
        make: impl Fn(S::Handles) -> P + Send + Sync + 'static,
    ) -> Stream<P::Key, P::Value> {
        let stores = stores.attach();
        let spec = Spec { stores: stores.definitions, ..Spec::processor(std::any::type_name::<P>()) };
        Stream::new(self.port.attach(spec, move |assembly| (stores.open)(assembly).map(&make)), true)
    }

    /// Ends the stream in a function. After a crash, it is called again for the records since the last commit.
    pub fn for_each(self, action: impl Fn(K, V) + Send + Sync + 'static) {
        self.port.step::<(), ()>("for_each", move |record, _| {
            action(record.key, record.value);
            Ok(())
        });
    }

    /// Ends the stream in a topic, which must exist. Keys are placed as Java's producer places them.
    pub fn to(self, topic: &Topic<K, V>) {
        self.port.sink(TopicName::User(topic.name.clone()), topic.codecs.clone());
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Stream<K, V> {
    fn clone(&self) -> Self {
        Self::new(self.port.clone(), self.rekeyed)
    }
}
