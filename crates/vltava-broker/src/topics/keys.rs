//! Kafka 4.4's topic settings: their names, defaults and legal values.

/// What a setting's value has to be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Boolean,
    /// Within these bounds.
    Int(i32, i32),
    /// At least this.
    Long(i64),
    /// From 0 to 1.
    Ratio,
    OneOf(&'static [&'static str]),
    ListOf(&'static [&'static str]),
    /// `*`, or a list of `partition:broker`.
    Replicas,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) default: &'static str,
}

const FOREVER: &str = "9223372036854775807";

const fn key(name: &'static str, kind: Kind, default: &'static str) -> Key {
    Key { name, kind, default }
}

const fn int(least: i32) -> Kind {
    Kind::Int(least, i32::MAX)
}

impl Key {
    /// Kafka's way round the lower bound of `segment.bytes`, for tests. It is described only where it is set.
    pub(super) const INTERNAL_SEGMENT_BYTES: &str = "internal.segment.bytes";

    pub(super) const ALL: &[Self] = &[
        key("cleanup.policy", Kind::ListOf(&["compact", "delete"]), "delete"),
        key("compression.gzip.level", Kind::Int(-1, 9), "-1"),
        key("compression.lz4.level", Kind::Int(1, 17), "9"),
        key(
            "compression.type",
            Kind::OneOf(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]),
            "producer",
        ),
        key("compression.zstd.level", Kind::Int(-131_072, 22), "3"),
        key("delete.retention.ms", Kind::Long(0), "86400000"),
        key("errors.deadletterqueue.group.enable", Kind::Boolean, "false"),
        key("file.delete.delay.ms", Kind::Long(0), "60000"),
        key("flush.messages", Kind::Long(1), FOREVER),
        key("flush.ms", Kind::Long(0), FOREVER),
        key("follower.replication.throttled.replicas", Kind::Replicas, ""),
        key("index.interval.bytes", int(0), "4096"),
        key(Self::INTERNAL_SEGMENT_BYTES, int(1), ""),
        key("leader.replication.throttled.replicas", Kind::Replicas, ""),
        key("local.retention.bytes", Kind::Long(-2), "-2"),
        key("local.retention.ms", Kind::Long(-2), "-2"),
        key("max.compaction.lag.ms", Kind::Long(1), FOREVER),
        key("max.decompressed.message.bytes", Kind::Int(1, 2_147_483_639), "2147483639"),
        key("max.message.bytes", int(0), "1048588"),
        key("message.timestamp.after.max.ms", Kind::Long(0), "3600000"),
        key("message.timestamp.before.max.ms", Kind::Long(0), FOREVER),
        key("message.timestamp.type", Kind::OneOf(&["CreateTime", "LogAppendTime"]), "CreateTime"),
        key("min.cleanable.dirty.ratio", Kind::Ratio, "0.5"),
        key("min.compaction.lag.ms", Kind::Long(0), "0"),
        key("min.insync.replicas", int(1), "1"),
        key("preallocate", Kind::Boolean, "false"),
        key("remote.copy.lag.bytes", Kind::Long(-1), "-1"),
        key("remote.copy.lag.ms", Kind::Long(-1), "0"),
        key("remote.log.copy.disable", Kind::Boolean, "false"),
        key("remote.log.delete.on.disable", Kind::Boolean, "false"),
        key("remote.storage.enable", Kind::Boolean, "false"),
        key("retention.bytes", Kind::Long(i64::MIN), "-1"),
        key("retention.ms", Kind::Long(-1), "604800000"),
        key("segment.bytes", int(1 << 20), "1073741824"),
        key("segment.index.bytes", int(4), "10485760"),
        key("segment.jitter.ms", Kind::Long(0), "0"),
        key("segment.ms", Kind::Long(1), "604800000"),
        key("unclean.leader.election.enable", Kind::Boolean, "false"),
    ];

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|key| key.name == name)
    }
}

impl Kind {
    /// The value as Kafka would show it, or what it should have been.
    pub(super) fn normalize(self, value: &str) -> Result<String, String> {
        let value = value.trim();
        let list = |is_legal: &dyn Fn(&str) -> bool| {
            list_items(value).all(is_legal).then(|| list_items(value).collect::<Vec<_>>().join(","))
        };
        let integer =
            |least, most| value.parse().ok().filter(|n: &i64| (least..=most).contains(n)).map(|n| n.to_string());
        match self {
            Self::Boolean => {
                value.to_lowercase().parse().map(|on: bool| on.to_string()).map_err(|_| "true or false".into())
            }
            Self::Int(least, most) => {
                integer(least.into(), most.into()).ok_or_else(|| format!("an integer from {least} to {most}"))
            }
            Self::Long(least) => integer(least, i64::MAX).ok_or_else(|| format!("an integer of at least {least}")),
            Self::Ratio => {
                let ratio = value.parse().ok().filter(|ratio: &f64| (0.0..=1.0).contains(ratio));
                ratio.map(|ratio| format!("{ratio:?}")).ok_or_else(|| "a number from 0 to 1".into())
            }
            Self::OneOf(words) => words.contains(&value).then(|| value.into()).ok_or_else(|| words.join(" or ")),
            Self::ListOf(words) => {
                list(&|item| words.contains(&item)).ok_or_else(|| format!("a list of {}", words.join(" and ")))
            }
            Self::Replicas => {
                let is_number = |text: &str| text.parse::<u32>().is_ok();
                list(&|item| value == "*" || item.split_once(':').is_some_and(|(a, b)| is_number(a) && is_number(b)))
                    .ok_or_else(|| "* or a list of partition:broker".into())
            }
        }
    }
}

/// The items of a setting that is a list.
pub(crate) fn list_items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
