//! Reading topics into a topology.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use regex_lite::Regex;
use vltava_wire::records::RawRecord;

use super::future::FutureGuard;
use super::port::{Port, SharedGraph, Spec};
use crate::coder::{Codecs, RecordCoder};
use crate::store::SourceLog;
use crate::task::Feed;
use crate::time::millis;
use crate::topology::{Input, Role, SourceDef, TopicName};
use crate::{Context, DropReason, Error, ErrorKind, OffsetReset, Partitioner, Record, Result, Store, Topic};

/// What to do with a record whose timestamp is negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidTime {
    /// Stop the application, with all before the record committed.
    #[default]
    Fail,
    /// Drop the record, and count it.
    Skip,
    /// Give it the highest timestamp that its partition has had, and fail if there is none yet.
    UsePartitionTime,
}

type Extract<K, V> = Arc<dyn Fn(Record<&K, &V>) -> i64 + Send + Sync>;

/// Where a record's time comes from.
enum Time<K, V> {
    Kafka,
    Event(Extract<K, V>),
    Processing,
}

impl<K, V> Time<K, V> {
    /// The time that a record itself has.
    #[inline]
    fn of(&self, Record { key, value, timestamp, headers }: &Record<K, V>) -> i64 {
        match self {
            Self::Event(extract) => extract(Record { key, value, timestamp: *timestamp, headers: headers.clone() }),
            Self::Kafka | Self::Processing => *timestamp,
        }
    }
}

impl<K, V> Clone for Time<K, V> {
    fn clone(&self) -> Self {
        match self {
            Self::Kafka => Self::Kafka,
            Self::Event(extract) => Self::Event(extract.clone()),
            Self::Processing => Self::Processing,
        }
    }
}

/// Topics to read, with options.
///
/// A record's time is its timestamp in Kafka: the producer's, or with `message.timestamp.type=LogAppendTime` on the
/// topic, the time of ingestion.
#[must_use]
pub struct Source<K, V> {
    inputs: Vec<(SourceDef, Codecs<K, V>)>,
    reset: Option<OffsetReset>,
    time: Time<K, V>,
    invalid_time: InvalidTime,
    future: Option<FutureGuard>,
    problem: Option<String>,
}

impl<K: 'static, V: 'static> Source<K, V> {
    /// Reads `topic` with the defaults.
    pub fn new(topic: &Topic<K, V>) -> Self {
        Self::of(TopicName::User(topic.name.clone()), topic.codecs.clone())
            .each(|it| it.partitioner = topic.partitioner)
    }

    /// Reads every topic whose whole name matches `pattern`'s, taken as a regular expression. Topics that appear
    /// later are found within `metadata.max.age.ms`.
    pub fn matching(pattern: &Topic<K, V>) -> Self {
        let nothing = Self { inputs: Vec::new(), ..Self::new(pattern) };
        match Regex::new(&pattern.name).and_then(|_| Regex::new(&format!("^(?:{})$", pattern.name))) {
            Ok(regex) => Self::new(pattern).each(|it| it.input = Input::Pattern(regex.clone())),
            Err(cause) => {
                Self { problem: Some(format!("{:?} is no regular expression: {cause}", pattern.name)), ..nothing }
            }
        }
    }

    /// Reads another topic as well. Records of different topics are taken in the order of their times.
    pub fn and(mut self, topic: &Topic<K, V>) -> Self {
        self.inputs.extend(Self::new(topic).inputs);
        self
    }

    /// Sets the reset policy, in place of `auto.offset.reset`.
    pub fn reset(self, policy: OffsetReset) -> Self {
        Self { reset: Some(policy), ..self }
    }

    /// Takes each record's time from the record itself. A table's deletions keep their timestamps.
    pub fn event_time(self, extract: impl Fn(Record<&K, &V>) -> i64 + Send + Sync + 'static) -> Self {
        Self { time: Time::Event(Arc::new(extract)), ..self }
    }

    /// Gives each record the time of the wall clock. Results then differ when records are processed again.
    pub fn processing_time(self) -> Self {
        Self { time: Time::Processing, ..self }
    }

    /// Says what to do when a record's time is negative.
    pub fn on_invalid_time(self, policy: InvalidTime) -> Self {
        Self { invalid_time: policy, ..self }
    }

    /// Drops and counts each record whose time is more than `limit` ahead of the wall clock, before it moves any clock.
    pub fn drop_future(self, limit: Duration) -> Self {
        Self { future: Some(FutureGuard { limit_ms: millis(limit), topic: None }), ..self }
    }

    /// As [`Source::drop_future`], but writes each such record to `topic`, with the bytes that it was read from. Its
    /// timestamp there is the wall clock's, and the header `vltava.timestamp` has the time that it claimed.
    pub fn divert_future(self, limit: Duration, topic: &Topic<K, V>) -> Self {
        let topic = Some(Topic::new(topic.name()).partitioned_by(topic.partitioner));
        Self { future: Some(FutureGuard { limit_ms: millis(limit), topic }), ..self }
    }

    pub(super) fn of(topic: TopicName, codecs: Codecs<K, V>) -> Self {
        let definition = SourceDef {
            input: Input::Topic(topic),
            reset: None,
            formats: Default::default(),
            key_codec: Arc::new(codecs.key.clone()),
            partitioner: Partitioner::Java,
            is_trusted: false,
            is_followed: false,
            end: None,
        };
        let inputs = vec![(definition, codecs)];
        Self { inputs, reset: None, time: Time::Kafka, invalid_time: InvalidTime::Fail, future: None, problem: None }
    }

    pub(super) fn each(mut self, change: impl Fn(&mut SourceDef)) -> Self {
        self.inputs.iter_mut().for_each(|(definition, _)| change(definition));
        self
    }

    /// The same source, for a table: it lets null keys and values in.
    pub(super) fn nullable(self) -> Source<Option<K>, Option<V>> {
        let Self { inputs, reset, time, invalid_time, future, problem } = self;
        let time = match time {
            Time::Kafka => Time::Kafka,
            Time::Processing => Time::Processing,
            Time::Event(extract) => Time::Event(Arc::new(move |record: Record<&Option<K>, &Option<V>>| match record {
                Record { key: Some(key), value: Some(value), timestamp, headers } => {
                    extract(Record { key, value, timestamp, headers })
                }
                record => record.timestamp,
            })),
        };
        let inputs = inputs.into_iter().map(|(input, codecs)| (input, codecs.nullable())).collect();
        Source { inputs, reset, time, invalid_time, future, problem }
    }

    pub(super) fn add_to(self, graph: &SharedGraph) -> Port<K, V> {
        let Self { inputs, reset, time, invalid_time, future, problem } = self;
        graph.borrow_mut().problems.extend(problem);
        let sources = inputs.into_iter().fold(Port::empty(graph), |all, (input, codecs)| {
            let formats = [codecs.key.key_format(), codecs.value.format()];
            let (definition, time) = (SourceDef { reset, formats, ..input }, time.clone());
            let (spec, future) = (Spec::new("source").role(Role::Source(definition.clone())), future.clone());
            all.merge(Port::of_new_node(graph, spec, Vec::new(), move |assembly| {
                let blueprint = assembly.blueprint;
                for topic in blueprint.topics(&definition).iter().map(|topic| blueprint.name(topic)) {
                    let coder = codecs.bind(&topic, &blueprint.shared.impatient_schemas());
                    let (time, context) = (time.clone(), assembly.context()?);
                    let feed = SourceFeed { coder, time, invalid_time, held: None, context };
                    match &future {
                        Some(guard) => guard.around(Box::new(feed), assembly).map(|it| assembly.add_feed(topic, it))?,
                        None => assembly.add_feed(topic, feed),
                    }
                }
                Ok(())
            }))
        });
        future.inspect(|guard| guard.drain(&sources));
        sources
    }
}

impl<K: 'static, V: 'static> Source<Option<K>, Option<V>> {
    /// The way to restore a table's store from this source, unless reading it again could give other rows.
    pub(super) fn log_of(&self, store: &Store<K, V>) -> Result<SourceLog, &'static str> {
        let [(SourceDef { input: Input::Topic(TopicName::User(topic)), .. }, codecs)] = &self.inputs[..] else {
            return Err("it has no one topic to be restored from");
        };
        let (time, invalid_time) = (self.time.clone(), self.invalid_time);
        if matches!(time, Time::Processing) || invalid_time == InvalidTime::UsePartitionTime || self.future.is_some() {
            return Err("its rows depend on a clock, which a restore cannot turn back");
        }
        let time = move |record: &Record<_, _>| match time.of(record) {
            timestamp @ 0.. => Ok(Some(timestamp)),
            _ if invalid_time == InvalidTime::Skip => Ok(None),
            timestamp => Err(negative(timestamp)),
        };
        Ok(SourceLog::new(topic.clone(), codecs.clone(), time, store.clone()))
    }
}

impl<K: 'static, V: 'static> From<&Topic<K, V>> for Source<K, V> {
    fn from(topic: &Topic<K, V>) -> Self {
        Self::new(topic)
    }
}

struct SourceFeed<K, V> {
    coder: RecordCoder<K, V>,
    time: Time<K, V>,
    invalid_time: InvalidTime,
    held: Option<Record<K, V>>,
    context: Context<K, V>,
}

impl<K: 'static, V: 'static> Feed for SourceFeed<K, V> {
    #[inline(always)]
    fn hold(&mut self, raw: &RawRecord<'_>, buffer: &Bytes, partition_time: i64) -> Result<Option<i64>> {
        let record = self.held.insert(self.coder.decode(raw, buffer)?);
        match &self.time {
            Time::Kafka => {}
            Time::Processing => record.timestamp = self.context.wall_time(),
            Time::Event(_) => record.timestamp = self.time.of(record),
        }
        match self.invalid_time {
            _ if record.timestamp >= 0 => {}
            InvalidTime::UsePartitionTime if partition_time >= 0 => record.timestamp = partition_time,
            InvalidTime::Skip => return self.context.scope.dropped(DropReason::InvalidTimestamp).map(|()| None),
            _ => return Err(negative(record.timestamp)),
        }
        Ok(Some(record.timestamp))
    }

    #[inline(always)]
    fn release(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |record| self.context.forward(record))
    }
}

#[cold]
fn negative(timestamp: i64) -> Error {
    let problem = format!("its timestamp, {timestamp}, is negative; `Source::on_invalid_time` can allow that");
    Error::new(ErrorKind::BadRecord, problem)
}
