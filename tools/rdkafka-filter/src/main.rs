//! The benchmark's `filter` with no framework: `rdkafka-filter filter PROPERTIES_FILE`.
//!
//! It keeps the guarantees of the other contenders: checksums are verified, the producer is idempotent with
//! `acks=all`, and offsets are committed only after delivery. Otherwise it does as little as it can. It uses the
//! synchronous clients, borrows each record, keeps its partition, and hears only of the deliveries that failed.

use std::collections::HashMap;
use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::util::Timeout;
use rdkafka::{ClientConfig, ClientContext, Message};

const CONSUMER: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("check.crcs", "true"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("isolation.level", "read_uncommitted"),
    // By default, a full queue stops fetching for a whole second.
    ("fetch.queue.backoff.ms", "10"),
];

const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("linger.ms", "100"),
    ("batch.size", "524288"),
    ("queue.buffering.max.messages", "500000"),
    ("delivery.report.only.error", "true"),
];

/// How many records pass between looks at the clock.
const RUN: usize = 1024;

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let properties = match &Vec::from_iter(std::env::args())[..] {
        [_, workload, file] if workload == "filter" => std::fs::read_to_string(file)?,
        _ => return Err("usage: rdkafka-filter filter PROPERTIES_FILE".into()),
    };
    let properties: HashMap<_, _> = properties.lines().filter_map(|line| line.split_once('=')).collect();
    let property = |key| properties.get(key).copied().ok_or(format!("the properties file has no {key}"));
    let (application, bootstrap) = (property("application.id")?, property("bootstrap.servers")?);
    let commit_interval = Duration::from_millis(property("commit.interval.ms")?.parse()?);
    let config = |settings: &[(&str, &str)]| {
        let settings = settings.iter().copied().chain([("bootstrap.servers", bootstrap)]);
        ClientConfig::from_iter(settings.map(|(key, value)| (key.to_owned(), value.to_owned())))
    };

    let consumer: BaseConsumer = config(CONSUMER).set("group.id", application).create()?;
    let producer: BaseProducer<_> = config(PRODUCER).create_with_context(FirstFailure::default())?;
    let output = format!("{application}-out");
    consumer.subscribe(&[&format!("{application}-in")])?;

    let (mut committed_at, mut has_read) = (Instant::now(), false);
    loop {
        for message in std::iter::from_fn(|| consumer.poll(Duration::from_millis(100))).take(RUN) {
            let message = message?;
            has_read = true;
            if message.payload().and_then(<[u8]>::first) != Some(&b'0') {
                forward(&producer, &output, &message)?;
            }
        }
        if has_read && committed_at.elapsed() >= commit_interval {
            producer.flush(Timeout::Never)?;
            if let Some(failure) = producer.context().0.get() {
                return Err(failure.clone().into());
            }
            consumer.commit(&consumer.position()?, CommitMode::Sync)?;
            (committed_at, has_read) = (Instant::now(), false);
        }
    }
}

fn forward(producer: &BaseProducer<FirstFailure>, topic: &str, message: &BorrowedMessage<'_>) -> KafkaResult<()> {
    let mut record = BaseRecord::to(topic).partition(message.partition());
    (record.key, record.payload, record.timestamp) =
        (message.key(), message.payload(), message.timestamp().to_millis());
    loop {
        match producer.send(record) {
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), refused)) => record = refused,
            outcome => return outcome.map_err(|(error, _)| error),
        }
        producer.poll(Duration::from_millis(10));
    }
}
