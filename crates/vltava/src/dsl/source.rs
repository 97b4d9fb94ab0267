//! Reading a topic into a topology.

use bytes::Bytes;
use vltava_wire::records::RawRecord;

use super::port::{Port, SharedGraph, Spec};
use crate::coder::{Codecs, RecordCoder};
use crate::task::Feed;
use crate::topology::{Role, SourceDef, TopicName};
use crate::{Context, Error, ErrorKind, Record, Result, Topic};

/// Where to read from when the group has no offset, or the partition no longer has that offset.
///
/// Without a policy, reading begins at the earliest record, and an offset that has been trimmed away is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetReset {
    /// From the oldest record that is left.
    Earliest,
    /// From the next record to be written.
    Latest,
    /// Fail in both cases.
    Never,
}

/// A topic to read, with options.
pub struct Source<K, V> {
    definition: SourceDef,
    codecs: Codecs<K, V>,
}

impl<K, V> Source<K, V> {
    /// Reads `topic` with the defaults.
    pub fn new(topic: &Topic<K, V>) -> Self {
        Self::of(TopicName::User(topic.name.clone()), topic.codecs.clone())
    }

    /// Sets the reset policy, in place of `auto.offset.reset`.
    pub fn reset(mut self, policy: OffsetReset) -> Self {
        self.definition.reset = Some(policy);
        self
    }

    pub(super) fn of(topic: TopicName, codecs: Codecs<K, V>) -> Self {
        Self { definition: SourceDef { topic, reset: None }, codecs }
    }
}

impl<K, V> From<&Topic<K, V>> for Source<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        Self::new(topic)
    }
}

pub(super) fn add_source<K: 'static, V: 'static>(graph: &SharedGraph, source: Source<K, V>) -> Port<K, V> {
    let Source { definition, codecs } = source;
    let topic = definition.topic.clone();
    let spec = Spec { name: "source".into(), role: Role::Source(definition), stores: Vec::new() };
    Port::of_new_node(graph, spec, Vec::new(), move |assembly| {
        let coder = codecs.bind(&assembly.blueprint.name(&topic));
        assembly.add_feed(&topic, SourceFeed { coder, held: None, context: assembly.context()? });
        Ok(())
    })
}

struct SourceFeed<K, V> {
    coder: RecordCoder<K, V>,
    held: Option<Record<K, V>>,
    context: Context<K, V>,
}

impl<K: 'static, V: 'static> Feed for SourceFeed<K, V> {
    fn hold(&mut self, record: &RawRecord<'_>, buffer: &Bytes) -> Result<i64> {
        if record.timestamp < 0 {
            return Err(Error::new(ErrorKind::BadRecord, format!("its timestamp, {}, is negative", record.timestamp)));
        }
        self.held = Some(self.coder.decode(record, buffer)?);
        Ok(record.timestamp)
    }

    fn release(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |record| self.context.forward(record))
    }
}
