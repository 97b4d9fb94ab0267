//! Writing out of a topology.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use vltava_client::TopicSlot;
use vltava_codec::{Codable, Codec};
use vltava_wire::{Partitioner as Hash, check_topic_name};

use super::port::{Port, Spec};
use crate::coder::{Codecs, RecordCoder};
use crate::error::Stage;
use crate::task::{Raw, Scope};
use crate::topology::{Purpose, Role, TopicName};
use crate::{Context, DropReason, Error, ErrorKind, Processor, Record, Result, Text, Topic};

/// Adds a record's partitions, out of so many, to a list.
pub(super) type Partitioner<K, V> = Arc<dyn Fn(&K, &V, u32, &Scope, &mut Vec<u32>) -> Result<()> + Send + Sync>;

pub(super) fn partitioner<K, V, I: IntoIterator<Item = u32>>(
    choose: impl Fn(&K, &V, u32) -> I + Send + Sync + 'static,
) -> Option<Partitioner<K, V>> {
    Some(Arc::new(move |key, value, count, _, chosen| {
        chosen.extend(choose(key, value, count));
        Ok(())
    }))
}

type ChooseTopic<K, V> = Arc<dyn Fn(&Record<K, V>) -> Text + Send + Sync>;

enum Target<K, V> {
    Fixed(TopicName),
    Chosen(ChooseTopic<K, V>),
}

/// What a topic makes of a record's key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keys {
    /// It is the user's topic: a null passes.
    AsTheyAre,
    /// The operator beyond has no use for a record without a key.
    Required,
    Optional,
}

/// Where to write, with options.
#[must_use]
pub struct Sink<K, V> {
    target: Target<K, V>,
    name: Option<Arc<str>>,
    writing: Writing<K, V>,
}

struct Writing<K, V> {
    codecs: Codecs<K, V>,
    keys: Keys,
    partitioner: Option<Partitioner<K, V>>,
    /// That of a topic of the user's. An internal topic's depends on what it is joined with.
    hash: Hash,
    /// Set if the topic is internal.
    purpose: Option<Purpose>,
}

impl<K: 'static, V: 'static> Sink<K, V> {
    /// Writes to `topic` with the defaults.
    pub fn new(topic: &Topic<K, V>) -> Self {
        let mut sink =
            Self::of(Target::Fixed(TopicName::User(topic.name.clone())), topic.codecs.clone(), Keys::AsTheyAre);
        sink.writing.hash = topic.partitioner;
        sink
    }

    /// Writes each record to the topic that `choose` names for it, which must exist.
    pub fn by_record<T: Into<Text>>(choose: impl Fn(&Record<K, V>) -> T + Send + Sync + 'static) -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self::by_record_with_codecs(K::Codec::default(), V::Codec::default(), choose)
    }

    /// As [`Sink::by_record`], with codecs of its own.
    pub fn by_record_with_codecs<T: Into<Text>>(
        key: impl Codec<K>,
        value: impl Codec<V>,
        choose: impl Fn(&Record<K, V>) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::of(
            Target::Chosen(Arc::new(move |record| choose(record).into())),
            Codecs::new(key, value),
            Keys::AsTheyAre,
        )
    }

    /// Sends each record to the partitions that `choose` picks out of the given number: one, several or none.
    pub fn partitioner<I: IntoIterator<Item = u32>>(
        mut self,
        choose: impl Fn(&K, &V, u32) -> I + Send + Sync + 'static,
    ) -> Self {
        self.writing.partitioner = partitioner(choose);
        self
    }

    /// Names the operator, for descriptions, errors and [`Context::forward_to`].
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub(super) fn internal(
        topic: TopicName,
        codecs: Codecs<K, V>,
        keys: Keys,
        partitioner: Option<Partitioner<K, V>>,
    ) -> Self {
        let mut sink = Self::of(Target::Fixed(topic), codecs, keys);
        sink.writing.partitioner = partitioner;
        sink.serving(Purpose::ForeignKeys)
    }

    pub(super) fn serving(mut self, purpose: Purpose) -> Self {
        self.writing.purpose = Some(purpose);
        self
    }

    pub(super) fn end(self, port: Port<K, V>) {
        let Self { target, name, writing } = self;
        let (spec, writing) = (Spec::new("sink").named(name).serving(writing.purpose.clone()), Arc::new(writing));
        match target {
            Target::Fixed(topic) => port.attach(spec.role(Role::Sink(Some(topic.clone()))), move |assembly| {
                let mut writer = Writer::new(&writing, assembly.blueprint.name(&topic), &assembly.scope);
                if topic.is_internal() {
                    writer.hash = assembly.blueprint.partitioner(&topic);
                }
                Ok(FixedSink { writer, slot: assembly.slot(&topic)? })
            }),
            Target::Chosen(choose) => port.attach(spec.role(Role::Sink(None)), move |_| {
                Ok(ChoosingSink { choose: choose.clone(), writing: writing.clone(), writers: BTreeMap::new() })
            }),
        };
    }

    fn of(target: Target<K, V>, codecs: Codecs<K, V>, keys: Keys) -> Self {
        Self {
            target,
            name: None,
            writing: Writing { codecs, keys, partitioner: None, hash: Hash::Java, purpose: None },
        }
    }
}

impl<K: 'static, V: 'static> From<&Topic<K, V>> for Sink<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        Self::new(topic)
    }
}

/// Writes to one topic.
struct Writer<K, V> {
    writing: Arc<Writing<K, V>>,
    topic: Arc<str>,
    coder: RecordCoder<K, V>,
    partitions: Vec<u32>,
    hash: Hash,
    /// Whether a windowed key is placed by the key within, as it is in the user's topics.
    is_by_inner_key: bool,
}

impl<K: 'static, V: 'static> Writer<K, V> {
    fn new(writing: &Arc<Writing<K, V>>, topic: Arc<str>, scope: &Scope) -> Self {
        Self {
            writing: writing.clone(),
            coder: writing.codecs.bind(&topic, &scope.shared.schemas),
            topic,
            partitions: Vec::new(),
            hash: writing.hash,
            is_by_inner_key: matches!(writing.purpose, None | Some(Purpose::Aligning(_) | Purpose::Exporting(_))),
        }
    }

    #[inline]
    fn write(&mut self, record: Record<K, V>, slot: TopicSlot, scope: &Scope) -> Result<()> {
        self.append(record, slot, scope).map_err(|error| error.during(Stage::Producing))
    }

    #[inline(always)]
    fn append(&mut self, mut record: Record<K, V>, slot: TopicSlot, scope: &Scope) -> Result<()> {
        let (Writing { codecs, keys, partitioner, .. }, count) = (&*self.writing, slot.partitions());
        if let Some(partitioner) = partitioner {
            self.partitions.clear();
            partitioner(&record.key, &record.value, count.get(), scope, &mut self.partitions)?;
        }
        let mut raw = self.coder.encode(&mut record)?;
        if raw.timestamp < 0 {
            return Err(Error::new(
                ErrorKind::Processor,
                format!("cannot write the negative timestamp {}", raw.timestamp),
            ));
        }
        match keys {
            _ if raw.key.is_some() => {}
            // `()` is a key like any other; `None` is none.
            Keys::Required | Keys::Optional if size_of::<K>() == 0 => raw.key = Some(&[]),
            Keys::Required => return scope.dropped(DropReason::NullKey),
            _ => {}
        }
        let mut outputs = scope.outbox.outputs.borrow_mut();
        match raw.key {
            _ if partitioner.is_some() => self.partitions.iter().try_for_each(|&partition| {
                if partition >= count.get() {
                    let problem =
                        format!("the partitioner chose partition {partition}, but topic `{}` has {count}", self.topic);
                    return Err(Error::new(ErrorKind::Processor, problem));
                }
                Ok(outputs.append_to(slot, partition, &raw)?)
            }),
            Some(key) => {
                let key = if self.is_by_inner_key { codecs.key.placed_by(key) } else { key };
                Ok(outputs.append_to(slot, self.hash.partition(key, count), &raw)?)
            }
            None => Ok(outputs.append(slot, &raw)?),
        }
    }
}

struct FixedSink<K, V> {
    writer: Writer<K, V>,
    slot: TopicSlot,
}

impl<K: 'static, V: 'static> Processor<K, V> for FixedSink<K, V> {
    type Key = ();
    type Value = ();

    #[inline]
    fn process(&mut self, record: Record<K, V>, context: &mut Context<(), ()>) -> Result<()> {
        self.writer.write(record, self.slot, &context.scope)
    }
}

struct ChoosingSink<K, V> {
    choose: ChooseTopic<K, V>,
    writing: Arc<Writing<K, V>>,
    writers: BTreeMap<Text, Rc<RefCell<Writer<K, V>>>>,
}

impl<K: 'static, V: 'static> Processor<K, V> for ChoosingSink<K, V> {
    type Key = ();
    type Value = ();

    fn process(&mut self, record: Record<K, V>, context: &mut Context<(), ()>) -> Result<()> {
        let (topic, scope) = ((self.choose)(&record), &context.scope);
        let writer = match self.writers.get(&topic) {
            Some(writer) => writer,
            None => {
                let illegal = |why| Error::new(ErrorKind::Processor, format!("{topic:?} cannot name a topic: {why}"));
                check_topic_name(&topic).map_err(|why| illegal(why).during(Stage::Producing))?;
                let writer = Rc::new(RefCell::new(Writer::new(&self.writing, topic.as_str().into(), scope)));
                self.writers.entry(topic.as_str().into()).or_insert(writer)
            }
        };
        if let Some(&slot) = scope.outbox.chosen_topics.borrow().get(topic.as_str()) {
            return writer.borrow_mut().write(record, slot, scope);
        }
        let (name, writer, task) = (writer.borrow().topic.clone(), writer.clone(), Rc::downgrade(scope));
        let trigger = scope.trigger.get();
        scope.when_known(&name, move |slot| {
            let (Some(scope), mut writer, mut record) = (task.upgrade(), writer.borrow_mut(), record) else {
                return Ok(());
            };
            scope.trigger.set(trigger);
            if !scope.undoes() {
                return writer.write(record, slot, &scope);
            }
            // The record that led to this one is done, so this can only fail by itself. A codec may add headers.
            let headers = record.headers.clone();
            let raw = writer.coder.encode(&mut record).map(|raw| Raw::of(&raw, &Bytes::new()));
            let raw = raw.unwrap_or_else(|_| Record::new(None, None, trigger.timestamp));
            record.headers = headers;
            scope.attempt(&raw, || writer.write(record, slot, &scope))
        })
    }
}
