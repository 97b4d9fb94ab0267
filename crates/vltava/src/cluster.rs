//! Typed access to topics from outside a topology.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, Consumer, NewTopic, OffsetQuery, Producer};
use vltava_host::block_on;
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use crate::coder::RecordCoder;
use crate::config::Settings;
use crate::link::{Link, system_host};
use crate::runtime::Journal;
use crate::task::Queue;
use crate::{Config, Manifest, Origin, Record, Result, Topic};

/// An application outlasts any outage, but a call that blocks must return.
const PATIENCE: Duration = Duration::from_secs(60);

/// The cluster that a [`Config`] names, for creating, filling and reading topics. Its methods block.
#[derive(Clone, Debug)]
pub struct Cluster {
    link: Link,
    settings: Arc<Settings>,
}

impl Cluster {
    /// Connects, after starting the embedded broker if `bootstrap.servers` asks for it.
    pub fn connect(config: &Config) -> Result<Self> {
        let mut settings = Settings::new(config)?;
        for limit in [&mut settings.connection.client.retry_timeout, &mut settings.producer.delivery_timeout] {
            *limit = PATIENCE.min(*limit);
        }
        Ok(Self { link: block_on(Link::open(&system_host()?, &settings.connection))?, settings: Arc::new(settings) })
    }

    /// Creates a topic with the cluster's default settings, unless it exists.
    pub fn create_topic<K, V>(&self, topic: &Topic<K, V>, partitions: u32) -> Result<()> {
        self.create(NewTopic::new(&*topic.name, partitions))
    }

    /// Creates a compacted topic, which keeps each key's latest record for ever, unless the topic exists.
    pub fn create_table_topic<K, V>(&self, topic: &Topic<K, V>, partitions: u32) -> Result<()> {
        self.create(NewTopic::new(&*topic.name, partitions).set("cleanup.policy", "compact"))
    }

    fn create(&self, topic: NewTopic) -> Result<()> {
        block_on(self.link.client.create_topic(&topic.replication_factor(self.settings.replication_factor)))?;
        Ok(())
    }

    /// Writes keys and values with the current time, and waits until the brokers have them all.
    pub fn send<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<()> {
        let host = self.link.client.host();
        self.send_records(topic, pairs.into_iter().map(|(key, value)| Record::new(key, value, host.unix_millis())))
    }

    /// Writes records, and waits until the brokers have them all. After an error, some may have been written.
    pub fn send_records<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        records: impl IntoIterator<Item = Record<K, V>>,
    ) -> Result<()> {
        block_on(async {
            let mut options = self.settings.batch;
            options.first_turn = self.link.client.host().random() as u32;
            let mut batches = Accumulator::new(options, self.link.client.buffers().clone());
            let slot = batches.slot(&topic.name, self.link.client.topic(&topic.name).await?.partitions);
            let mut producer = Producer::new(&self.link.client, self.settings.producer.clone());
            let mut coder = topic.codecs.bind(&topic.name, &self.link.schemas.with_patience(PATIENCE));
            for mut record in records {
                topic.append(&coder.encode(&mut record)?, slot, &mut batches)?;
                let crowded = batches.size() > self.settings.producer.buffer_bytes;
                producer.send(if crowded { batches.take_all()? } else { batches.take_full() }).await?;
            }
            producer.send(batches.take_all()?).await?;
            Ok(producer.flush().await?)
        })
    }

    /// The manifest that the application of this `application.id` has recorded, if it has.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        Ok(block_on(Journal::new(&self.link.client, &self.settings).read())?.manifest)
    }

    /// Reads a topic from its start to where it ends now, one partition after another.
    pub fn read<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Result<TopicReader<K, V>> {
        block_on(async {
            let count = self.link.client.topic(&topic.name).await?.partitions.get() as i32;
            let partitions: Vec<_> = (0..count).map(|number| TopicPartition::new(topic.name.clone(), number)).collect();
            let starts = self.link.client.offsets(&partitions, OffsetQuery::Start).await?;
            let ends =
                self.link.client.offsets(&partitions, OffsetQuery::End(self.settings.consumer.isolation)).await?;
            let spans =
                starts.into_iter().zip(ends.into_values()).map(|((at, start), end)| (at, (start.offset, end.offset)));
            Ok(TopicReader {
                consumer: Consumer::new(&self.link.client, self.settings.consumer.clone()),
                coder: topic.codecs.bind(&topic.name, &self.link.schemas.with_patience(PATIENCE)),
                unread: spans.collect(),
                current: None,
                cluster: self.clone(),
            })
        })
    }
}

/// A topic's records, fetched as the iteration goes. It ends after an error.
pub struct TopicReader<K, V> {
    consumer: Consumer,
    coder: RecordCoder<K, V>,
    /// The partitions that have not been begun, with their starts and ends.
    unread: BTreeMap<TopicPartition, (i64, i64)>,
    current: Option<(Queue, i64)>,
    cluster: Cluster,
}

impl<K: 'static, V: 'static> TopicReader<K, V> {
    fn read(&mut self) -> Result<Option<Record<K, V>>> {
        loop {
            match &mut self.current {
                Some((queue, end)) if queue.position() < *end => {
                    let partition = queue.partition().clone();
                    let decode = |offset, raw: &RawRecord<'_>, buffer: &_| {
                        let decoded = (offset < *end).then(|| self.coder.decode(raw, buffer)).transpose();
                        decoded.map_err(|error| error.at(Some(Origin::new(partition, offset))))
                    };
                    match queue.take(decode)? {
                        Some(Some(record)) => return Ok(Some(record)),
                        None if queue.position() < *end => queue.push(block_on(self.consumer.poll())?),
                        _ => {}
                    }
                }
                finished => {
                    if let Some((queue, _)) = finished {
                        self.consumer.unassign(queue.partition());
                    }
                    let Some((partition, (start, end))) = self.unread.pop_first() else { return Ok(None) };
                    self.consumer.assign(partition.clone(), start);
                    *finished = Some((Queue::new(partition, start, self.cluster.link.client.buffers().clone()), end));
                }
            }
        }
    }
}

impl<K: 'static, V: 'static> Iterator for TopicReader<K, V> {
    type Item = Result<Record<K, V>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().inspect_err(|_| (self.current, self.unread) = (None, BTreeMap::new())).transpose()
    }
}
