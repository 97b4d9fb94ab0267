//! Every key that is known: those that we read, those that only Java needs, and those that we cannot honour.

use super::{registry, security, table};

/// A key that is read, with its default. `None` means that the key is required or that its default is derived.
pub(super) type Key = (&'static str, Option<&'static str>);

/// What a [`Config`](super::Config) may say for one purpose, besides how to connect.
pub(super) struct Vocabulary {
    /// Whether it takes all of the [`table`], or only what a client does.
    pub(super) is_application: bool,
    /// The keys that it takes beside those.
    pub(super) read: &'static [Key],
    /// Keys whose other values would change what is promised, with the values that are honoured.
    pub(super) fixed: &'static [(&'static str, &'static [&'static str])],
    /// Java's keys that mean nothing here, and are ignored with a warning. One that ends in a dot stands for a family.
    pub(super) ignored: &'static [&'static str],
}

pub(super) const APPLICATION: Vocabulary =
    Vocabulary { is_application: true, read: &[], fixed: FIXED, ignored: IGNORED };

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
        let listed = table::SECTIONS.iter().flat_map(|&(_, settings)| settings);
        let listed = listed.filter(|setting| self.is_application || setting.is_for_clients).map(|it| it.as_key());
        listed.chain([self.read, security::READ, registry::READ].into_iter().flatten().copied())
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

    pub(super) fn ignored(&self) -> impl Iterator<Item = &'static str> {
        self.ignored.iter().chain(security::IGNORED).chain(registry::IGNORED).copied()
    }
}
