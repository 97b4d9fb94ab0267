//! DescribeConfigs. Of the broker's own settings it shows a few that clients look at, and it has no documentation.

use std::collections::BTreeSet;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::node::{NODE_ID, Node};
use crate::refusal::Refusal;
use crate::topics::{Key, Kind, Setting, check_name, missing};

/// Kafka's number for a value that was fixed when the broker started.
const FROM_STARTUP: i8 = 4;

/// The broker's settings that are the defaults of a topic's.
const TOPIC_DEFAULTS: [(&str, &str); 5] = [
    ("log.cleanup.policy", "cleanup.policy"),
    ("log.message.timestamp.type", "message.timestamp.type"),
    ("log.retention.ms", "retention.ms"),
    ("message.max.bytes", "max.message.bytes"),
    ("min.insync.replicas", "min.insync.replicas"),
];

impl Handler for DescribeConfigsRequest {
    fn items(&self) -> usize {
        count_nested(&self.resources, |resource| resource.keys.as_ref().map_or(0, Vec::len))
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> DescribeConfigsResponse {
        let mut seen = BTreeSet::new();
        let distinct = self.resources.iter().filter(|wanted| seen.insert((wanted.resource_type, &wanted.name)));
        let resources = distinct.map(|ConfigResource { resource_type, name, keys }| {
            let described = match *resource_type {
                TOPIC_RESOURCE => of_topic(node, name, self.include_synonyms),
                BROKER_RESOURCE => of_broker(node, name),
                _ => Err(Refusal::new(ErrorCode::INVALID_REQUEST, "only topics and the broker have settings")),
            };
            let (mut configs, refusal) = described.map_or_else(|no| (Vec::new(), no), |all| (all, Refusal::default()));
            configs.retain(|config| keys.as_ref().is_none_or(|keys| keys.is_empty() || keys.contains(&config.name)));
            let Refusal { code: error_code, message: error_message } = refusal;
            DescribedResource { error_code, error_message, resource_type: *resource_type, name: name.clone(), configs }
        });
        DescribeConfigsResponse { throttle_time_ms: 0, resources: resources.collect() }
    }
}

fn of_topic(node: &Node, name: &str, include_synonyms: bool) -> Result<Vec<DescribedConfig>, Refusal> {
    check_name(name)?;
    let topic = node.topics.get(name).map_err(|_| missing(name))?;
    let configs = topic.config.settings().map(|setting| {
        let layers = [(setting.given, Setting::FROM_TOPIC), (Some(setting.key.default), Setting::FROM_DEFAULT)];
        let synonyms = layers.into_iter().filter(|(value, _)| include_synonyms && value.is_some());
        let synonym = |(value, source): (Option<&str>, _)| ConfigSynonym {
            name: setting.key.name.into(),
            value: value.map(Into::into),
            source,
        };
        DescribedConfig {
            config_source: setting.source(),
            synonyms: synonyms.map(synonym).collect(),
            ..describe(setting.key.name, setting.key.kind, setting.value())
        }
    });
    Ok(configs.collect())
}

fn of_broker(node: &Node, name: &str) -> Result<Vec<DescribedConfig>, Refusal> {
    if name.is_empty() {
        return Ok(Vec::new());
    } else if name.parse() != Ok(NODE_ID) {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, format!("the only broker is number {NODE_ID}")));
    }
    let own = [
        describe("auto.create.topics.enable", Kind::Boolean, &node.options.auto_create_topics.to_string()),
        describe("default.replication.factor", Kind::Int(1, 1), "1"),
        describe("num.partitions", Kind::Int(1, 1), "1"),
    ];
    let defaults = TOPIC_DEFAULTS
        .iter()
        .filter_map(|(name, key)| Key::named(key).map(|key| describe(name, key.kind, key.default)));
    let fixed = |config| DescribedConfig { read_only: true, config_source: FROM_STARTUP, ..config };
    Ok(own.into_iter().chain(defaults).map(fixed).collect())
}

fn describe(name: &str, kind: Kind, value: &str) -> DescribedConfig {
    let config_type = match kind {
        Kind::Boolean => 1,
        Kind::OneOf(_) => 2,
        Kind::Int(..) => 3,
        Kind::Long(_) => 5,
        Kind::Ratio => 6,
        Kind::ListOf(_) | Kind::Replicas => 7,
    };
    DescribedConfig { name: name.into(), value: Some(value.into()), config_type, ..Default::default() }
}
