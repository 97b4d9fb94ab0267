//! Connectors as nodes.
//!
//! A task is known by its input partitions, and fenced by committing offsets on them. So a source has a topic of its own,
//! which stays empty. Its positions are a store, and so are committed with its records like any other state.

use std::num::NonZeroU32;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use vltava_wire::TopicPartition;

use super::port::{Port, Spec};
use super::repartition::Passage;
use super::sink::Keys;
use super::{Builder, Source, Stream};
use crate::coder::{Codecs, RecordCoder};
use crate::error::Stage;
use crate::service::connector::Supplied;
use crate::service::drain::{Drained, Reject};
use crate::service::{Consignment, Drain, Supply};
use crate::task::{CAUGHT_UP, Connector, ENDED, Heard, Mark, Pumped, Scope, Tether, Trigger};
use crate::topology::{End, Keying, Purpose, TopicName};
use crate::{Codable, Context, KeyValueStore, Named, Processor, Record, Result, Text, Topic};

/// A connector's work for one task. It runs on a thread of its own, within a Tokio runtime, and may block.
pub type Run<T> = Arc<dyn Fn(T) -> Pin<Box<dyn Future<Output = Result<()>>>> + Send + Sync>;

/// A stream of what `run` supplies in each of so many tasks. Its keys are not taken to be partitioned. If it has a
/// history, a table that is made of it has loaded only once it has caught up or ended.
pub fn stream_from<K: Codable + Send, V: Codable + Send>(
    builder: &Builder,
    name: &str,
    parts: u32,
    has_history: bool,
    run: Run<Supply<K, V>>,
) -> Stream<K, V> {
    let topic = TopicName::Transit(format!("{name}-source-topic").into());
    let positions = Named::new(name).derive::<Text, Bytes>("", Codecs::of_types()).uncached().starts_empty();
    let input = Source::of(topic.clone(), Codecs::<K, V>::of_types())
        .each(|source| source.end = Some(End::Source { name: name.into(), has_history }));
    let input = input.add_to(&builder.graph);
    match NonZeroU32::new(parts).filter(|parts| i32::try_from(parts.get()).is_ok()) {
        Some(parts) => builder.graph.borrow_mut().fixed_sizes.push((topic.clone(), parts)),
        None => input.refuse(name, "a source has from 1 to 2,147,483,647 parts"),
    }
    let port = input.attach(Spec::keeping("connector", &positions.definition), move |assembly| {
        let (name, run, scope) = (&positions.definition.name, run.clone(), assembly.scope.clone());
        let mut store = KeyValueStore::open(&positions, &mut assembly.stores)?;
        let positions = store.all().collect::<Result<_>>()?;
        let supply = move |post, line, _| run(Supply { post, positions, line });
        let Some(tether) = assembly.tether(name, parts, supply)? else { return Ok(Pass) };
        let (topic, [time, caught_up, ended]) =
            (assembly.blueprint.name(&topic), ["/time", CAUGHT_UP, ENDED].map(|it| scope.mark(&format!("{name}{it}"))));
        scope.stream_time.set(scope.stream_time.get().max(time.get()));
        let coder = Codecs::of_types().bind(&topic, &scope.shared.schemas);
        let intake = Intake {
            name: name.clone(),
            tether,
            positions: store,
            coder,
            children: assembly.context()?,
            time,
            caught_up,
            ended,
        };
        assembly.add_connector(topic, intake);
        Ok(Pass)
    });
    Stream::new(port.keyed(Keying::Changed), true)
}

/// Has `run` drain each partition of a topic, which nothing else in the topology may read.
pub fn export<K: Send + 'static, V: Send + 'static>(
    builder: &Builder,
    topic: &Topic<K, V>,
    name: &str,
    run: Run<Drain<K, V>>,
) {
    let port = Source::new(topic).each(|source| source.end = Some(End::Sink)).add_to(&builder.graph);
    drain(port, TopicName::User(topic.name.clone()), topic.codecs.clone(), name, run);
}

/// As [`export`], by way of the topic `APP-name-sink-topic`, since a replay need not give the same records again.
pub fn export_stream<K: Codable + Send, V: Codable + Send>(stream: Stream<K, V>, name: &str, run: Run<Drain<K, V>>) {
    let topic = TopicName::Transit(format!("{name}-sink-topic").into());
    let mut passage = Passage::new(topic.clone(), Codecs::of_types(), Keys::AsTheyAre, Purpose::Exporting(name.into()));
    passage.source = passage.source.each(|source| source.end = Some(End::Sink));
    drain(stream.port.through(passage), topic, Codecs::of_types(), name, run);
}

fn drain<K: Send + 'static, V: Send + 'static>(
    port: Port<K, V>,
    topic: TopicName,
    codecs: Codecs<K, V>,
    name: &str,
    run: Run<Drain<K, V>>,
) {
    let name = Arc::<str>::from(name);
    port.attach(Spec::new("connector").named(Some(name.clone())), move |assembly| {
        let (blueprint, scope, run) = (assembly.blueprint, assembly.scope.clone(), run.clone());
        let (parts, topic) = (blueprint.partitions.get(&topic).map_or(0, |count| count.get()), blueprint.name(&topic));
        let (coder, options) =
            (codecs.bind(&topic, &scope.shared.impatient_schemas()), blueprint.settings().consumer.clone());
        let partition = TopicPartition::new(topic.clone(), scope.partition);
        let start = assembly.start_of(&partition).map(|offset| (partition, offset))?;
        let read = move |post, line, client| run(Drain::new(post, line, client, options, coder, start));
        if let Some(tether) = assembly.tether(&name, parts, read)? {
            assembly.add_connector(topic, Outflow { name: name.clone(), tether, scope });
        }
        Ok(Pass)
    });
}

/// A connector's node gets records only from a test driver, where they stand in for the connector's own.
struct Pass;

impl<K: 'static, V: 'static> Processor<K, V> for Pass {
    type Key = K;
    type Value = V;

    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, V>) -> Result<()> {
        context.forward(record)
    }
}

struct Intake<K, V> {
    name: Arc<str>,
    tether: Tether<Supplied<K, V>>,
    positions: KeyValueStore<Text, Bytes>,
    /// For dead letters.
    coder: RecordCoder<K, V>,
    children: Context<K, V>,
    /// The highest timestamp that it has supplied.
    time: Mark,
    caught_up: Mark,
    ended: Mark,
}

impl<K: 'static, V: 'static> Connector for Intake<K, V> {
    fn pump(&mut self) -> Result<Option<Pumped>> {
        let scope = self.children.scope.clone();
        let Supplied { consignment: Consignment { records, rejects, positions, is_caught_up }, receipt } =
            match self.tether.hear()? {
                Heard::Nothing => return Ok(None),
                Heard::News(supplied) => supplied,
                Heard::End => {
                    self.caught_up.set(1);
                    self.ended.advance(scope.wall_time.get());
                    scope.outbox.commit_wanted.set(true);
                    return Ok(Some(Pumped::default()));
                }
            };
        for (record, error) in rejects {
            let policy = scope.shared.settings.policies.at(Stage::Decoding);
            scope.divert(&record, error.in_operator(&self.name), policy)?;
        }
        let pumped = Pumped {
            records: records.len() as u64,
            timestamp: records.first().map_or(0, |it| it.timestamp),
            offset: None,
        };
        scope.outbox.releases.set(scope.outbox.releases.get().saturating_sub(records.len()));
        for record in records {
            self.time.advance(record.timestamp);
            scope.stream_time.set(scope.stream_time.get().max(record.timestamp));
            let RecordCoder { key, value } = &mut self.coder;
            let bytes =
                |record: &Record<K, V>| Ok([key.encode_owned(&record.key)?, value.encode_owned(&record.value)?]);
            self.children.release(Trigger::none(record.timestamp), record, bytes)?;
        }
        for (name, position) in positions {
            match position {
                Some(position) => self.positions.put(&name, position)?,
                None => self.positions.delete(&name)?,
            }
        }
        if is_caught_up {
            self.caught_up.set(1);
            scope.outbox.commit_wanted.set(true);
        }
        self.tether.receipts.push(receipt);
        Ok(Some(pumped))
    }

    fn committed(&mut self) {
        self.tether.committed();
    }
}

struct Outflow {
    name: Arc<str>,
    tether: Tether<Drained>,
    scope: Rc<Scope>,
}

impl Connector for Outflow {
    fn pump(&mut self) -> Result<Option<Pumped>> {
        let Heard::News(news) = self.tether.hear()? else { return Ok(None) };
        Ok(Some(match news {
            Drained::Took(records, timestamp) => Pumped { records, timestamp, offset: None },
            Drained::Reached(offset) => Pumped { offset: Some(offset), ..Pumped::default() },
            Drained::Rejected(rejects, receipt) => {
                for Reject { offset, record, error, stage } in rejects {
                    self.scope.trigger.set(Trigger { input: 0, offset, timestamp: record.timestamp });
                    self.scope.divert(
                        &record,
                        error.in_operator(&self.name),
                        self.scope.shared.settings.policies.at(stage),
                    )?;
                }
                self.tether.receipts.push(receipt);
                self.scope.outbox.commit_wanted.set(true);
                Pumped::default()
            }
        }))
    }

    fn committed(&mut self) {
        self.tether.committed();
    }
}
