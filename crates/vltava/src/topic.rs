//! Topics that know their types.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_client::{Accumulator, TopicSlot};
use vltava_codec::{Codable, Codec};
use vltava_wire::records::RawRecord;

use crate::coder::Codecs;
use crate::{Partitioner, Result};

/// A topic's name, and how its keys and values are encoded.
///
/// A null key or value needs an `Option` in its place, or `()` if it is of no interest.
///
/// ```
/// use vltava::prelude::*;
///
/// let prices = Topic::<Text, i64>::new("prices");
/// let lines = Topic::<(), Text>::new("lines");
/// let notes = Topic::<Option<Text>, Option<Text>>::new("notes");
/// ```
pub struct Topic<K, V> {
    pub(crate) name: Arc<str>,
    pub(crate) codecs: Codecs<K, V>,
    pub(crate) partitioner: Partitioner,
}

impl<K: 'static, V: 'static> Topic<K, V> {
    /// A topic that uses its types' own codecs.
    pub fn new(name: impl AsRef<str>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self { name: name.as_ref().into(), codecs: Codecs::of_types(), partitioner: Partitioner::Java }
    }

    /// A topic with codecs of its own.
    pub fn with_codecs(name: impl AsRef<str>, key: impl Codec<K>, value: impl Codec<V>) -> Self {
        Self { name: name.as_ref().into(), codecs: Codecs::new(key, value), partitioner: Partitioner::Java }
    }

    /// Says whose hash places the topic's keys, if not Java's. Whatever writes to it then uses that hash, and so does
    /// the other side of a join with it.
    #[must_use]
    pub fn partitioned_by(self, partitioner: Partitioner) -> Self {
        Self { partitioner, ..self }
    }

    /// The same topic, with `None` for a null value: how to read or write a table's deletions.
    pub fn with_deletes(&self) -> Topic<K, Option<V>> {
        Topic { name: self.name.clone(), codecs: self.codecs.with_deletes(), partitioner: self.partitioner }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The partition of a record with this key, unless it has none.
    pub(crate) fn partition(&self, key: Option<&[u8]>, count: NonZeroU32) -> Option<u32> {
        key.map(|key| self.partitioner.partition(key, count))
    }

    /// Adds a record to the batch of its key's partition.
    pub(crate) fn append(&self, record: &RawRecord<'_>, slot: TopicSlot, batches: &mut Accumulator) -> Result<()> {
        let partition = self.partition(record.key, slot.partitions()).unwrap_or_else(|| batches.choose(slot, None));
        Ok(batches.append_to(slot, partition, record)?)
    }
}

impl<K, V> Clone for Topic<K, V> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), codecs: self.codecs.clone(), partitioner: self.partitioner }
    }
}

impl<K, V> fmt::Debug for Topic<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topic").field(&self.name).finish()
    }
}
