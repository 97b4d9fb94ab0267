//! Every key that is known: those that we read, those that only Java needs, and those that we cannot honour.

use super::{registry, security};

/// A key that is read, with its default. `None` means that the key is required or that its default is derived.
pub(super) type Key = (&'static str, Option<&'static str>);

/// What a [`Config`](super::Config) may say for one purpose, besides how to connect.
pub(super) struct Vocabulary {
    pub(super) read: &'static [Key],
    /// Keys whose other values would change what is promised, with the values that are honoured.
    pub(super) fixed: &'static [(&'static str, &'static [&'static str])],
    /// Java's keys that mean nothing here, and are ignored with a warning. One that ends in a dot stands for a family.
    pub(super) ignored: &'static [&'static str],
}

pub(super) const APPLICATION: Vocabulary = Vocabulary { read: READ, fixed: FIXED, ignored: IGNORED };

/// How to connect, for an application and a client alike.
pub(super) const CONNECTION: &[Key] = &[
    ("bootstrap.servers", None),
    ("client.id", None),
    ("socket.connection.setup.timeout.ms", Some("10000")),
    ("request.timeout.ms", Some("30000")),
    ("retry.backoff.ms", Some("100")),
    ("retry.backoff.max.ms", Some("1000")),
    ("embedded.listen", Some("127.0.0.1:0")),
    ("embedded.sync", Some("false")),
];

const READ: &[Key] = &[
    ("application.id", None),
    ("num.stream.threads", Some("1")),
    ("processing.guarantee", Some("at_least_once")),
    ("commit.interval.ms", None),
    ("transaction.timeout.ms", Some("10000")),
    ("group.instance.id", None),
    ("num.standby.replicas", Some("0")),
    ("max.warmup.replicas", Some("2")),
    ("acceptable.recovery.lag", Some("10000")),
    ("client.rack", None),
    ("client.tag.", None),
    ("rack.aware.assignment.tags", None),
    ("state.cleanup.delay.ms", Some("600000")),
    ("max.task.idle.ms", Some("0")),
    ("auto.offset.reset", None),
    ("isolation.level", None),
    ("deserialization.exception.handler", None),
    ("default.deserialization.exception.handler", None),
    ("processing.exception.handler", None),
    ("production.exception.handler", None),
    ("default.production.exception.handler", None),
    ("errors.dead.letter.queue.topic.name", None),
    ("state.dir", None),
    ("state.checkpoint.interval.ms", Some("60000")),
    ("memory.max.bytes", None),
    ("statestore.cache.max.bytes", None),
    ("replication.factor", Some("-1")),
    ("repartition.purge.interval.ms", Some("30000")),
    ("windowstore.changelog.additional.retention.ms", Some("86400000")),
    ("compression.type", Some("none")),
    ("linger.ms", Some("100")),
    ("batch.size", Some("524288")),
    ("buffer.memory", None),
    ("max.request.size", Some("1048576")),
    ("max.in.flight.requests.per.connection", Some("5")),
    ("fetch.min.bytes", Some("1")),
    ("fetch.max.bytes", None),
    ("fetch.max.wait.ms", Some("500")),
    ("max.partition.fetch.bytes", Some("1048576")),
    ("session.timeout.ms", Some("45000")),
    ("heartbeat.interval.ms", None),
    ("max.poll.interval.ms", Some("300000")),
    ("task.timeout.ms", None),
    ("delivery.timeout.ms", None),
    ("metadata.max.age.ms", Some("300000")),
    ("thread.stuck.ms", Some("60000")),
    // These are for `vltava-http`.
    ("application.server", None),
    ("http.listen", None),
    ("http.token", None),
    ("http.allow.anonymous", None),
    ("http.tls.certificate.location", None),
    ("http.tls.key.location", None),
    ("http.tls.ca.location", None),
];

const FIXED: &[(&str, &[&str])] = &[
    ("group.protocol", &["classic"]),
    ("acks", &["all", "-1"]),
    ("enable.idempotence", &["true"]),
    ("enable.auto.commit", &["false"]),
    ("check.crcs", &["true"]),
];

const IGNORED: &[&str] = &[
    "allow.auto.create.topics",
    "allow.os.group.write.access",
    "auto.commit.interval.ms",
    "buffered.records.per.partition",
    "built.in.metrics.version",
    "cache.max.bytes.buffering",
    "client.dns.lookup",
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
    "config.providers",
    "config.providers.",
    "connections.max.idle.ms",
    "default.api.timeout.ms",
    "default.client.supplier",
    "default.dsl.store",
    "default.key.serde",
    "default.list.",
    "default.timestamp.extractor",
    "default.value.serde",
    "dsl.store.format",
    "dsl.store.suppliers.class",
    "enable.metrics.push",
    "enable.transactional.statestores",
    "ensure.explicit.internal.resource.naming",
    "exclude.internal.topics",
    "global.consumer.",
    "group.id",
    "interceptor.classes",
    "key.deserializer",
    "key.serializer",
    "log.summary.interval.ms",
    "max.block.ms",
    "max.poll.records",
    "metadata.max.idle.ms",
    "metadata.recovery.",
    "metric.reporters",
    "metrics.",
    "partition.assignment.strategy",
    "partitioner.",
    "poll.ms",
    "probing.rebalance.interval.ms",
    "processor.wrapper.class",
    "rack.aware.assignment.",
    "receive.buffer.bytes",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "restore.consumer.",
    "retries",
    "rocksdb.config.setter",
    "send.buffer.bytes",
    "socket.connection.setup.timeout.max.ms",
    "statestore.uncommitted.max.bytes",
    "task.assignor.class",
    "topology.optimization",
    "upgrade.from",
    "value.deserializer",
    "value.serializer",
    "window.size.ms",
    "windowed.inner.class.serde",
];

/// What may precede a key, from the most binding to the least. A bare key ranks after them all.
pub(super) const CLIENT_PREFIXES: &[&str] = &["main.consumer.", "consumer.", "producer.", "admin."];

/// What precedes a setting for the internal topics.
pub(super) const TOPIC_PREFIX: &str = "topic.";

/// Whether `known` is `key`, or its family.
pub(super) fn names(known: &str, key: &str) -> bool {
    key == known || known.ends_with('.') && key.starts_with(known)
}

impl Vocabulary {
    pub(super) fn read(&self) -> impl Iterator<Item = Key> {
        [self.read, CONNECTION, security::READ, registry::READ].into_iter().flatten().copied()
    }

    pub(super) fn ignores(&self, key: &str) -> bool {
        self.ignored().any(|known| names(known, key))
    }

    /// The known key that is most like `key`, if any is much like it.
    pub(super) fn suggest(&self, key: &str) -> Option<&'static str> {
        let key = key.to_lowercase().replace(['_', '-'], ".");
        let known = self.read().map(|(name, _)| name).chain(self.fixed.iter().map(|&(name, _)| name));
        let distances = known.chain(self.ignored()).map(|name| (strsim::damerau_levenshtein(&key, name), name));
        distances
            .min_by_key(|&(distance, _)| distance)
            .filter(|&(distance, name)| 3 * distance <= name.len())
            .map(|(_, name)| name)
    }

    fn ignored(&self) -> impl Iterator<Item = &'static str> {
        self.ignored.iter().chain(security::IGNORED).chain(registry::IGNORED).copied()
    }
}
