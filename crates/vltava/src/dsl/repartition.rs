//! Sending records through a topic, so that those which belong together meet in one task.

use std::num::NonZeroU32;

use super::port::Port;
use super::sink::{Keys, Partitioner, partitioner};
use super::{Sink, Source, Stream};
use crate::Codable;
use crate::coder::Codecs;
use crate::topology::TopicName;

/// A repartition's name and options. A name alone will do.
pub struct Repartition<K, V> {
    name: String,
    partitions: Option<u32>,
    partitioner: Option<Partitioner<K, V>>,
}

impl<K, V> Repartition<K, V> {
    /// Through the topic `APP-name-repartition`, which is as wide as the input.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), partitions: None, partitioner: None }
    }

    /// Sets the topic's number of partitions, and so the number of tasks beyond it.
    pub fn partitions(self, partitions: u32) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// Sends each record to the partitions that `choose` picks out of the given number: one, several or none.
    pub fn partitioner<I: IntoIterator<Item = u32>>(
        self,
        choose: impl Fn(&K, &V, u32) -> I + Send + Sync + 'static,
    ) -> Self {
        Self { partitioner: partitioner(choose), ..self }
    }
}

impl<K, V> From<&str> for Repartition<K, V> {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl<K: 'static, V: 'static> Stream<K, V> {
    /// Sends the records through an internal topic now, whether or not their keys have changed. Those without a key
    /// are dropped. Clones of the result share the topic, where each would otherwise get one of its own.
    pub fn repartition(self, options: impl Into<Repartition<K, V>>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        let Repartition { name, partitions, partitioner } = options.into();
        let topic = TopicName::repartition(&name);
        match partitions.map(|count| NonZeroU32::new(count).filter(|count| i32::try_from(count.get()).is_ok())) {
            Some(Some(count)) => self.port.graph.borrow_mut().fixed_sizes.push((topic.clone(), count)),
            Some(None) => self.port.refuse(&name, "give it from 1 to 2,147,483,647 partitions"),
            None => {}
        }
        Self::new(self.port.through(topic, Codecs::of_types(), Keys::Required, partitioner), false)
    }

    /// Names the repartition that the next stateful operator may need, which is otherwise named after that operator.
    pub fn repartition_as(self, name: &str) -> Self {
        Self { repartition_name: Some(name.into()), ..self }
    }

    /// The records, partitioned by their keys: through a topic named after `operator` if they may not be already.
    pub(super) fn by_key(self, operator: &str, codecs: &Codecs<K, V>, keys: Keys) -> Port<K, V> {
        let topic = TopicName::repartition(self.repartition_name.as_deref().unwrap_or(operator));
        if self.rekeyed { self.port.through(topic, codecs.clone(), keys, None) } else { self.port }
    }
}

impl<K: 'static, V: 'static> Port<K, V> {
    pub(super) fn through(
        self,
        topic: TopicName,
        codecs: Codecs<K, V>,
        keys: Keys,
        partitioner: Option<Partitioner<K, V>>,
    ) -> Self {
        let graph = self.graph.clone();
        Sink::internal(topic.clone(), codecs.clone(), keys, partitioner).end(self);
        Source::of(topic, codecs).add_to(&graph)
    }
}
