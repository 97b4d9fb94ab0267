//! Writing out of a topology.

use vltava_client::TopicSlot;

use super::port::{Port, Spec};
use super::source::{Source, add_source};
use crate::coder::{Codecs, RecordCoder};
use crate::topology::{Role, TopicName};
use crate::{Context, Error, ErrorKind, Processor, Record, Result};

impl<K: 'static, V: 'static> Port<K, V> {
    pub(super) fn sink(self, topic: TopicName, codecs: Codecs<K, V>) {
        let spec = Spec { name: "to".into(), role: Role::Sink(topic.clone()), stores: Vec::new() };
        self.attach(spec, move |assembly| {
            let coder = codecs.bind(&assembly.blueprint.name(&topic));
            Ok(Sink { coder, slot: assembly.slot(&topic)?, needs_key: topic.is_internal() })
        });
    }

    /// Sends the records through a topic, so that equal keys meet in one task. Records without a key are dropped.
    pub(super) fn repartition(self, name: &str, codecs: &Codecs<K, V>) -> Self {
        let (graph, topic) = (self.graph.clone(), TopicName::Repartition(name.into()));
        self.sink(topic.clone(), codecs.clone());
        add_source(&graph, Source::of(topic, codecs.clone()))
    }
}

struct Sink<K, V> {
    coder: RecordCoder<K, V>,
    slot: TopicSlot,
    needs_key: bool,
}

impl<K: 'static, V: 'static> Processor<K, V> for Sink<K, V> {
    type Key = ();
    type Value = ();

    #[inline]
    fn process(&mut self, mut record: Record<K, V>, context: &mut Context<(), ()>) -> Result<()> {
        let mut raw = self.coder.encode(&mut record)?;
        if raw.timestamp < 0 {
            return Err(Error::new(
                ErrorKind::Processor,
                format!("cannot write the negative timestamp {}", raw.timestamp),
            ));
        }
        if self.needs_key && raw.key.is_none() {
            // `()` is a key like any other; `None` is none.
            if size_of::<K>() != 0 {
                return Ok(());
            }
            raw.key = Some(&[]);
        }
        Ok(context.scope.outbox.outputs.borrow_mut().append(self.slot, &raw)?)
    }
}
