//! Sending records through a topic, so that those which belong together meet in one task.

use std::num::NonZeroU32;

use super::port::{Port, SharedGraph};
use super::sink::{Keys, Partitioner, partitioner};
use super::{Sink, Source, Stream};
use crate::Codable;
use crate::coder::Codecs;
use crate::topology::{Detour, NodeDef, Placed, Purpose, TopicName};

/// A repartition's name and options. A name alone will do.
#[must_use]
pub struct Repartition<K, V> {
    name: String,
    partitions: Option<u32>,
    partitioner: Option<Partitioner<K, V>>,
    follows_slowest: bool,
}

impl<K, V> Repartition<K, V> {
    /// Through the topic `APP-name-repartition`, which is as wide as the input.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), partitions: None, partitioner: None, follows_slowest: false }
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

    /// Has time beyond the repartition follow the slowest task before it, so that no record is late only because
    /// another task ran ahead.
    ///
    /// Records wait in the store `name-held` until every upstream input that has a backlog is committed up to their
    /// time, and go on in the order of their times. That takes about one commit interval when nothing lags.
    pub fn follow_slowest(self) -> Self {
        Self { follows_slowest: true, ..self }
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
    #[doc(alias = "through")]
    pub fn repartition(self, options: impl Into<Repartition<K, V>>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        let Repartition { name, partitions, partitioner, follows_slowest } = options.into();
        let topic = TopicName::repartition(&name);
        match partitions.map(|count| NonZeroU32::new(count).filter(|count| i32::try_from(count.get()).is_ok())) {
            Some(Some(count)) => self.port.graph.borrow_mut().fixed_sizes.push((topic.clone(), count)),
            Some(None) => self.port.refuse(&name, "give it from 1 to 2,147,483,647 partitions"),
            None => {}
        }
        let placed = if partitioner.is_some() { Placed::ByUsersFunction } else { Placed::ByHash };
        let sink =
            Sink::internal(topic.clone(), Codecs::of_types(), Keys::Required, partitioner).serving(Purpose::Asked);
        let source = Source::of(topic.clone(), Codecs::of_types()).each(|source| source.is_followed = follows_slowest);
        let port = self.port.through(Passage { sink, source }).placed(placed);
        Self::new(if follows_slowest { port.held(&name, topic, Codecs::of_types()) } else { port }, false)
    }

    /// Declares that records with equal keys are still in one partition, though the keys have changed, so that the
    /// next stateful operator needs no repartition. That holds if the old key can be worked out from the new, as when
    /// `customer` becomes `(customer, day)`.
    ///
    /// It is not checked: if it is untrue, one key has several totals. The other side of a join must have been placed
    /// by the same old keys, in as many partitions.
    pub fn keeps_partition(self) -> Self {
        if self.rekeyed { Self { port: self.port.placed(Placed::AsBefore), rekeyed: false, ..self } } else { self }
    }

    /// Names the repartition that the next stateful operator may need, which is otherwise named after that operator.
    pub fn repartition_as(self, name: &str) -> Self {
        Self { repartition_name: Some(name.into()), ..self }
    }

    /// The records, partitioned by their keys: through a topic named after `operator` if they may not be already.
    pub(super) fn by_key(self, operator: &str, codecs: &Codecs<K, V>, keys: Keys) -> Port<K, V> {
        if !self.rekeyed {
            return self.port.trusted(operator, codecs, keys);
        }
        let name = self.repartition_name.as_deref().unwrap_or(operator);
        let purpose = Purpose::Grouping(operator.into());
        self.port.through(Passage::new(TopicName::repartition(name), codecs.clone(), keys, purpose))
    }

    /// As [`Stream::by_key`], for a join with a table, which may have the table's own name.
    pub(super) fn by_key_to_look_up(self, join: &str, codecs: &Codecs<K, V>, keys: Keys) -> Port<K, V> {
        let operator = if self.rekeyed { join.into() } else { format!("{join}-left") };
        self.by_key(&operator, codecs, keys)
    }
}

/// The two ends of an internal topic.
pub(super) struct Passage<K, V> {
    sink: Sink<K, V>,
    pub(super) source: Source<K, V>,
}

impl<K: 'static, V: 'static> Passage<K, V> {
    pub(super) fn new(topic: TopicName, codecs: Codecs<K, V>, keys: Keys, purpose: Purpose) -> Self {
        let sink = Sink::internal(topic.clone(), codecs.clone(), keys, None).serving(purpose);
        Self { sink, source: Source::of(topic, codecs) }
    }
}

impl<K: 'static, V: 'static> Port<K, V> {
    pub(super) fn through(self, Passage { sink, source }: Passage<K, V>) -> Self {
        let graph = self.graph.clone();
        sink.end(self);
        source.add_to(&graph)
    }

    /// The records, which `operator` takes to be partitioned by their keys. If a join needs them partitioned in another
    /// way, they will pass through `APP-operator-aligned-repartition`.
    pub(super) fn trusted(self, operator: &str, codecs: &Codecs<K, V>, keys: Keys) -> Self {
        // The other side's keys were hashed as bytes, which are taken to be those that this side was read from.
        let codecs = Codecs { key: self.source_key_codec().unwrap_or(codecs.key.clone()), value: codecs.value.clone() };
        let (topic, aside) = (TopicName::repartition(&format!("{operator}-aligned")), SharedGraph::default());
        Self::empty(&aside).through(Passage::new(topic.clone(), codecs, keys, Purpose::Aligning(operator.into())));
        let Ok([sink, source]) = <[NodeDef; 2]>::try_from(aside.take().nodes) else { return self };
        let [sink, source] =
            [sink, source].map(|node| NodeDef { name: format!("{operator}-aligned-{}", node.kind).into(), ..node });
        self.or_by(Detour { topic, sink, source })
    }
}
