//! A topic's settings, checked and parsed.

use std::collections::BTreeMap;

use vltava_wire::ErrorCode;
use vltava_wire::records::Compression;

use super::keys::{Key, list_items};
use crate::limits;
use crate::log::LogConfig;
use crate::refusal::Refusal;

/// The settings that a topic was given, by name.
pub(crate) type Overrides = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(crate) struct TopicConfig {
    pub(crate) overrides: Overrides,
    pub(crate) log: LogConfig,
    pub(crate) max_message_bytes: usize,
    /// What batches are stored with, or `None` for whatever their producer chose.
    pub(crate) compression: Option<Compression>,
    pub(crate) log_append_time: bool,
    pub(crate) timestamp_before_max_ms: i64,
    pub(crate) timestamp_after_max_ms: i64,
}

/// One setting as it stands.
pub(crate) struct Setting<'a> {
    pub(crate) key: &'static Key,
    /// What the topic was given, if anything.
    pub(crate) given: Option<&'a str>,
}

impl Setting<'_> {
    /// Kafka's number for a value that was given to a topic.
    pub(crate) const FROM_TOPIC: i8 = 1;
    /// Kafka's number for a value that is the default.
    pub(crate) const FROM_DEFAULT: i8 = 5;

    pub(crate) fn value(&self) -> &str {
        self.given.unwrap_or(self.key.default)
    }

    pub(crate) fn source(&self) -> i8 {
        if self.given.is_some() { Self::FROM_TOPIC } else { Self::FROM_DEFAULT }
    }
}

impl TopicConfig {
    pub(crate) fn new(mut overrides: Overrides) -> Result<Self, Refusal> {
        for (name, value) in &mut overrides {
            let key = Key::named(name).ok_or_else(|| invalid(format!("unknown topic setting `{name}`")))?;
            if value.len() > limits::NAME_BYTES {
                return Err(invalid(format!("the value of {name} exceeds {} bytes", limits::NAME_BYTES)));
            }
            let normal = key.kind.normalize(value);
            *value = normal.map_err(|legal| invalid(format!("{name} must be {legal}, not `{value}`")))?;
        }
        let text = |name: &str| overrides.get(name).map(String::as_str).or(Key::named(name).map(|key| key.default));
        let number = |name| text(name).and_then(|text| text.parse::<i64>().ok()).unwrap_or_default();
        let has_policy =
            |policy| text("cleanup.policy").is_some_and(|list| list_items(list).any(|item| item == policy));
        let segment_bytes = match number(Key::INTERNAL_SEGMENT_BYTES) {
            0 => number("segment.bytes"),
            internal => internal,
        };
        let log = LogConfig {
            delete: has_policy("delete"),
            compact: has_policy("compact"),
            segment_bytes: segment_bytes.unsigned_abs(),
            segment_ms: number("segment.ms"),
            retention_bytes: number("retention.bytes").try_into().ok(),
            retention_ms: Some(number("retention.ms")).filter(|&limit| limit >= 0),
            delete_retention_ms: number("delete.retention.ms"),
            min_compaction_lag_ms: number("min.compaction.lag.ms"),
            max_compaction_lag_ms: number("max.compaction.lag.ms"),
            min_cleanable_dirty_ratio: text("min.cleanable.dirty.ratio")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0.0),
        };
        if log.min_compaction_lag_ms > log.max_compaction_lag_ms {
            return Err(invalid("min.compaction.lag.ms must not exceed max.compaction.lag.ms".into()));
        }
        if text("remote.storage.enable") == Some("true") {
            return Err(invalid("remote.storage.enable must be false: this broker has no tiered storage".into()));
        }
        Ok(Self {
            log,
            max_message_bytes: usize::try_from(number("max.message.bytes")).unwrap_or(0).min(limits::REQUEST_BYTES),
            compression: match text("compression.type") {
                Some("uncompressed") => Some(Compression::None),
                codec => codec.and_then(|codec| codec.parse().ok()),
            },
            log_append_time: text("message.timestamp.type") == Some("LogAppendTime"),
            timestamp_before_max_ms: number("message.timestamp.before.max.ms"),
            timestamp_after_max_ms: number("message.timestamp.after.max.ms"),
            overrides,
        })
    }

    /// Every setting, in the order of their names.
    pub(crate) fn settings(&self) -> impl Iterator<Item = Setting<'_>> {
        let all = Key::ALL.iter().map(|key| Setting { key, given: self.overrides.get(key.name).map(String::as_str) });
        all.filter(|setting| setting.given.is_some() || setting.key.name != Key::INTERNAL_SEGMENT_BYTES)
    }
}

fn invalid(problem: String) -> Refusal {
    Refusal::new(ErrorCode::INVALID_CONFIG, problem)
}
