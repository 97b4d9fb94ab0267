//! The settings of the clients that work without an application. The defaults are those of Java's clients.

use std::str::FromStr;
use std::time::Duration;

use vltava_client::{
    Acks, BatchOptions, ConsumerOptions, Isolation, MemberOptions, ProducerOptions, TransactionOptions,
};
use vltava_wire::records::Compression;

use super::keys::{APPLICATION, CLIENT_PREFIXES, Vocabulary, names};
use super::registry::Registry;
use super::values::{BOOLEANS, Values, bytes, millis, number, one_of, text};
use super::{Config, Connection};
use crate::client::Assignor;
use crate::{Error, ErrorKind, OffsetReset, Result};

/// Half of the largest frame that is read, which leaves room for what surrounds records.
const LARGEST_TRANSFER: usize = vltava_wire::frame::MAX_FRAME_BYTES / 2;

pub(super) const PRODUCER: Vocabulary = Vocabulary {
    is_application: false,
    read: &[
        ("acks", Some("all")),
        ("enable.idempotence", None),
        ("retries", Some("2147483647")),
        ("linger.ms", Some("5")),
        ("batch.size", Some("16384")),
        ("buffer.memory", Some("33554432")),
        ("max.block.ms", Some("60000")),
        ("max.request.size", Some("1048576")),
        ("max.in.flight.requests.per.connection", Some("5")),
        ("compression.type", Some("none")),
        ("delivery.timeout.ms", Some("120000")),
        ("metadata.max.age.ms", Some("300000")),
        ("transactional.id", None),
        ("transaction.timeout.ms", Some("60000")),
    ],
    fixed: &[("partitioner.ignore.keys", &["false"])],
    ignored: IGNORED,
};

pub(super) const CONSUMER: Vocabulary = Vocabulary {
    is_application: false,
    read: &[
        ("group.id", None),
        ("group.instance.id", None),
        ("partition.assignment.strategy", Some("range,cooperative-sticky")),
        ("session.timeout.ms", Some("45000")),
        ("heartbeat.interval.ms", None),
        ("max.poll.interval.ms", Some("300000")),
        ("max.poll.records", Some("500")),
        ("enable.auto.commit", None),
        ("auto.commit.interval.ms", Some("5000")),
        ("auto.offset.reset", Some("latest")),
        ("isolation.level", Some("read_uncommitted")),
        ("fetch.min.bytes", Some("1")),
        ("fetch.max.bytes", Some("52428800")),
        ("fetch.max.wait.ms", Some("500")),
        ("max.partition.fetch.bytes", Some("1048576")),
        ("client.rack", None),
        ("metadata.max.age.ms", Some("300000")),
        ("default.api.timeout.ms", Some("60000")),
    ],
    fixed: &[("group.protocol", &["classic"]), ("check.crcs", &["true"]), ("exclude.internal.topics", &["true"])],
    ignored: IGNORED,
};

pub(super) const ADMIN: Vocabulary = Vocabulary {
    is_application: false,
    read: &[("default.api.timeout.ms", Some("60000"))],
    fixed: &[],
    ignored: IGNORED,
};

const IGNORED: &[&str] = &[
    "allow.auto.create.topics",
    "client.dns.lookup",
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "config.providers",
    "config.providers.",
    "connections.max.idle.ms",
    "enable.metrics.push",
    "interceptor.classes",
    "key.deserializer",
    "key.serializer",
    "metadata.max.idle.ms",
    "metadata.recovery.",
    "metric.reporters",
    "metrics.",
    "partitioner.adaptive.partitioning.enable",
    "partitioner.availability.timeout.ms",
    "receive.buffer.bytes",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "send.buffer.bytes",
    "socket.connection.setup.timeout.max.ms",
    "value.deserializer",
    "value.serializer",
];

#[derive(Debug)]
pub(crate) struct ProducerSettings {
    pub(crate) connection: Connection,
    pub(crate) sending: ProducerOptions,
    pub(crate) batch: BatchOptions,
    pub(crate) transactions: Option<TransactionOptions>,
    pub(crate) linger: Duration,
    pub(crate) max_block: Duration,
}

#[derive(Debug)]
pub(crate) struct ConsumerSettings {
    pub(crate) connection: Connection,
    pub(crate) fetching: ConsumerOptions,
    pub(crate) group_id: Option<String>,
    pub(crate) member: MemberOptions,
    pub(crate) assignors: Vec<Assignor>,
    pub(crate) auto_commit_interval: Option<Duration>,
    pub(crate) reset: OffsetReset,
    pub(crate) max_poll_records: usize,
    pub(crate) metadata_max_age: Duration,
}

impl ProducerSettings {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let config = share(config, &PRODUCER, "producer.");
        let values = Values::new(&config, &PRODUCER)?;
        let batch = batch(&values)?;

        let acks = [("all", Acks::All), ("-1", Acks::All), ("1", Acks::Leader), ("0", Acks::None)];
        let mut sending = ProducerOptions::default();
        sending.buffer_bytes = values.required("buffer.memory", bytes(1))?;
        sending.request_bytes = batch.record_bytes;
        sending.max_in_flight = values.required("max.in.flight.requests.per.connection", number(1..=usize::MAX))?;
        sending.delivery_timeout = values.required("delivery.timeout.ms", millis(1))?;
        sending.metadata_max_age = values.required("metadata.max.age.ms", millis(1))?.max(Duration::from_secs(1));
        sending.acks = values.required("acks", one_of(&acks))?;
        sending.retries = values.required("retries", number(0..=u32::MAX))?;
        let can_be_idempotent = sending.acks == Acks::All && sending.retries > 0;
        sending.is_idempotent = values.optional("enable.idempotence", one_of(BOOLEANS))?.unwrap_or(can_be_idempotent);
        require(
            can_be_idempotent || !sending.is_idempotent,
            "`enable.idempotence` needs `acks=all` and some `retries`",
        )?;

        let mut transactions = values.optional("transactional.id", text)?.map(TransactionOptions::new);
        if let Some(transactions) = &mut transactions {
            require(
                sending.is_idempotent,
                "`transactional.id` needs `enable.idempotence`, `acks=all` and some `retries`",
            )?;
            transactions.timeout = values.required("transaction.timeout.ms", millis(1))?;
        }
        let (linger, max_block) =
            (values.required("linger.ms", millis(0))?, values.required("max.block.ms", millis(0))?);
        require(sending.delivery_timeout > linger, "`delivery.timeout.ms` must be more than `linger.ms`")?;
        let mut connection = Connection::new(&values, "vltava-producer")?;
        connection.client.retry_timeout = max_block.max(connection.client.request_timeout);
        Ok(Self { connection, sending, batch, transactions, linger, max_block })
    }
}

impl ConsumerSettings {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let config = share(config, &CONSUMER, "consumer.");
        let values = Values::new(&config, &CONSUMER)?;
        let group_id = values.optional("group.id", text)?;
        let auto_commits = values.optional("enable.auto.commit", one_of(BOOLEANS))?.unwrap_or(group_id.is_some());
        require(group_id.is_some() || !auto_commits, "`enable.auto.commit` needs `group.id`")?;
        let resets =
            [("earliest", OffsetReset::Earliest), ("latest", OffsetReset::Latest), ("none", OffsetReset::Never)];
        Ok(Self {
            connection: connection(&values, "vltava-consumer")?,
            fetching: fetching(&values, Isolation::ReadUncommitted, LARGEST_TRANSFER)?,
            group_id,
            member: member(&values, Duration::from_secs(3))?,
            assignors: values.required("partition.assignment.strategy", Assignor::parse_list)?,
            auto_commit_interval: Some(values.required("auto.commit.interval.ms", millis(0))?).filter(|_| auto_commits),
            reset: values.required("auto.offset.reset", one_of(&resets))?,
            max_poll_records: values.required("max.poll.records", number(1..=usize::MAX))?,
            metadata_max_age: values.required("metadata.max.age.ms", millis(1))?,
        })
    }
}

pub(crate) fn admin_connection(config: &Config) -> Result<Connection> {
    connection(&Values::new(&share(config, &ADMIN, "admin."), &ADMIN)?, "vltava-admin")
}

pub(super) fn registry(config: &Config) -> Result<Registry> {
    Registry::new(&Values::new(&share(config, &ADMIN, "admin."), &ADMIN)?)
}

/// Leaves out what is meant for another kind of client or for an application, so that all can have the same file.
fn share(config: &Config, own: &Vocabulary, own_prefix: &str) -> Config {
    let knows = |vocabulary: &Vocabulary, key: &str| {
        vocabulary.read().any(|(name, _)| names(name, key)) || vocabulary.fixed.iter().any(|&(name, _)| name == key)
    };
    let mut share = config.clone();
    share.entries.retain(|key, _| match CLIENT_PREFIXES.iter().find(|&prefix| key.starts_with(prefix)) {
        Some(&prefix) => prefix == own_prefix,
        None => knows(own, key) || ![&PRODUCER, &CONSUMER, &APPLICATION].iter().any(|other| knows(other, key)),
    });
    share
}

fn connection(values: &Values<'_>, default_client_id: &str) -> Result<Connection> {
    let mut connection = Connection::new(values, default_client_id)?;
    connection.client.retry_timeout = values.required("default.api.timeout.ms", millis(0))?;
    Ok(connection)
}

pub(super) fn batch(values: &Values<'_>) -> Result<BatchOptions> {
    let mut options = BatchOptions::default();
    options.batch_bytes = values.required("batch.size", bytes(0))?;
    options.record_bytes = values.required("max.request.size", bytes(1))?.min(LARGEST_TRANSFER);
    options.compression = values.required("compression.type", Compression::from_str)?;
    Ok(options)
}

/// The isolation is `least` unless a stricter one is set.
pub(super) fn fetching(values: &Values<'_>, least: Isolation, usual_max_bytes: usize) -> Result<ConsumerOptions> {
    let isolations = [("read_uncommitted", Isolation::ReadUncommitted), ("read_committed", Isolation::ReadCommitted)];
    let mut options = ConsumerOptions::default();
    options.isolation = values.optional("isolation.level", one_of(&isolations[least as usize..]))?.unwrap_or(least);
    options.min_bytes = values.required("fetch.min.bytes", bytes(0))?;
    options.max_bytes = values.optional("fetch.max.bytes", bytes(1))?.unwrap_or(usual_max_bytes).min(LARGEST_TRANSFER);
    options.partition_bytes = values.required("max.partition.fetch.bytes", bytes(1))?;
    options.max_wait = values.required("fetch.max.wait.ms", millis(1))?;
    options.rack =
        values.optional("client.rack", |rack| if rack.is_empty() { Ok(None) } else { text(rack).map(Some) })?.flatten();
    Ok(options)
}

pub(super) fn member(values: &Values<'_>, usual_heartbeat: Duration) -> Result<MemberOptions> {
    let mut options = MemberOptions::default();
    options.instance_id = values.optional("group.instance.id", text)?;
    options.session_timeout = values.required("session.timeout.ms", millis(1))?;
    let usual = usual_heartbeat.min(options.session_timeout / 3);
    options.heartbeat_interval = values.optional("heartbeat.interval.ms", millis(1))?.unwrap_or(usual);
    options.rebalance_timeout = values.required("max.poll.interval.ms", millis(1))?;
    require(
        options.heartbeat_interval < options.session_timeout,
        "`heartbeat.interval.ms` must be less than `session.timeout.ms`",
    )?;
    Ok(options)
}

fn require(condition: bool, rule: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::new(ErrorKind::Config, rule)) }
}
