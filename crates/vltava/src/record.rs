//! What flows through a topology.

use std::fmt;

use vltava_wire::TopicPartition;

use crate::Headers;

/// A key and a value, with their time and headers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record<K, V> {
    /// The key, which decides the partition.
    pub key: K,
    /// The value.
    pub value: V,
    /// Milliseconds since the Unix epoch.
    pub timestamp: i64,
    /// The headers, which results inherit from the record that caused them.
    pub headers: Headers,
}

impl<K, V> Record<K, V> {
    /// A record with no headers.
    #[inline]
    pub fn new(key: K, value: V, timestamp: i64) -> Self {
        Self { key, value, timestamp, headers: Headers::new() }
    }

    /// The record with another key and value.
    #[inline]
    pub fn map<K2, V2>(self, map: impl FnOnce(K, V) -> (K2, V2)) -> Record<K2, V2> {
        let (key, value) = map(self.key, self.value);
        Record { key, value, timestamp: self.timestamp, headers: self.headers }
    }

    /// The record with another value.
    #[inline]
    pub fn map_value<V2>(self, map: impl FnOnce(V) -> V2) -> Record<K, V2> {
        self.map(|key, value| (key, map(value)))
    }
}

/// Where an input record lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    partition: TopicPartition,
    offset: i64,
}

impl Origin {
    /// The record at this offset.
    pub fn new(partition: TopicPartition, offset: i64) -> Self {
        Self { partition, offset }
    }

    /// The topic.
    pub fn topic(&self) -> &str {
        &self.partition.topic
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.partition.partition
    }

    /// The offset.
    pub fn offset(&self) -> i64 {
        self.offset
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} offset {}", self.partition, self.offset)
    }
}
