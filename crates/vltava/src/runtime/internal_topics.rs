//! Makes sure that every topic of a topology is there and fit for its job, before any record is read.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_client::{Client, Group, NewTopic, TopicInfo};
use vltava_wire::check_topic_name;

use crate::config::Settings;
use crate::task::Blueprint;
use crate::topology::TopicName;
use crate::{Error, ErrorKind, Result, Topology};

const CLEANUP_POLICY: &str = "cleanup.policy";

pub(super) async fn prepare(
    client: &Client,
    group: &Group,
    topology: Topology,
    settings: Arc<Settings>,
) -> Result<Blueprint> {
    let mut blueprint = Blueprint { topology, settings, partitions: BTreeMap::new() };
    size_user_topics(client, &mut blueprint).await?;
    size_internal_topics(&mut blueprint);

    let internal = blueprint.partitions.iter().filter(|(topic, _)| topic.is_internal());
    let internal: Vec<_> = internal.map(|(topic, &partitions)| (topic, blueprint.name(topic), partitions)).collect();
    for (_, name, _) in &internal {
        check_topic_name(name)
            .map_err(|why| Error::new(ErrorKind::Topology, format!("`{name}` cannot name a topic: {why}")))?;
    }
    // Offsets are read before topics. The other way round, an instance that started a moment earlier could create a
    // changelog and commit in between, and the changelog would seem lost.
    let processed = processed_subtopologies(group, &blueprint).await?;
    let existing = client.topics(&internal.iter().map(|(_, name, _)| &**name).collect::<Vec<_>>()).await?;
    refuse_lost_changelogs(&blueprint, &processed, &existing)?;

    for (topic, name, partitions) in internal {
        let wanted = settings_for(topic, &blueprint.settings);
        let found = match existing.get(&*name) {
            Some(found) => *found,
            None => {
                let new =
                    NewTopic::new(&*name, partitions.get()).replication_factor(blueprint.settings.replication_factor);
                client.create_topic(&wanted.iter().fold(new, |new, (key, value)| new.set(*key, value))).await?
            }
        };
        validate(&name, partitions, &wanted, found, &client.topic_settings(&name).await?)?;
    }
    Ok(blueprint)
}

async fn size_user_topics(client: &Client, blueprint: &mut Blueprint) -> Result<()> {
    let parts = blueprint.topology.subtopologies.iter();
    let topics = parts.flat_map(|part| part.sources.iter().map(|source| &source.topic).chain(&part.sinks));
    let names: BTreeMap<_, _> =
        topics.filter(|topic| !topic.is_internal()).map(|topic| (topic, blueprint.name(topic))).collect();
    let found = client.topics(&names.values().map(|name| &**name).collect::<Vec<_>>()).await?;
    let mut missing = Vec::new();
    for (topic, name) in names {
        match found.get(&*name) {
            Some(info) => drop(blueprint.partitions.insert(topic.clone(), info.partitions)),
            None => missing.push(format!("topic `{name}` does not exist; create it before starting the application")),
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::new(ErrorKind::MissingTopic, missing.join("\n"))) }
}

/// As in Java, an internal topic has as many partitions as the largest input of the subtopology that writes it.
pub(crate) fn size_internal_topics(blueprint: &mut Blueprint) {
    let Blueprint { topology, partitions, .. } = blueprint;
    loop {
        let before = partitions.clone();
        for part in topology.subtopologies.iter() {
            let Some(&tasks) = part.sources.iter().filter_map(|source| before.get(&source.topic)).max() else {
                continue;
            };
            let repartitions = part.sinks.iter().filter(|topic| topic.is_internal()).cloned();
            partitions.extend(
                repartitions.chain(part.stores.iter().map(|store| store.changelog())).map(|topic| (topic, tasks)),
            );
        }
        if *partitions == before {
            return;
        }
    }
}

/// For each subtopology, whether the group has got past the start of any of its inputs.
async fn processed_subtopologies(group: &Group, blueprint: &Blueprint) -> Result<Vec<bool>> {
    let inputs = blueprint.tasks().flat_map(|task| blueprint.inputs(task).map(move |(at, _)| (at, task.subtopology)));
    let inputs: BTreeMap<_, _> = inputs.collect();
    let mut processed = vec![false; blueprint.topology.subtopologies.len()];
    for (partition, committed) in group.committed(&inputs.keys().cloned().collect::<Vec<_>>()).await? {
        if let Some(&subtopology) = inputs.get(&partition) {
            processed[subtopology] |= committed.offset > 0;
        }
    }
    Ok(processed)
}

fn refuse_lost_changelogs(
    blueprint: &Blueprint,
    processed: &[bool],
    existing: &BTreeMap<String, TopicInfo>,
) -> Result<()> {
    for (index, part) in blueprint.topology.subtopologies.iter().enumerate() {
        let has_history = processed[index] || blueprint.topology.upstream(index).iter().any(|&other| processed[other]);
        for store in part.stores.iter().filter(|store| has_history && !store.starts_empty) {
            let changelog = blueprint.name(&store.changelog());
            if !existing.contains_key(&*changelog) {
                let problem = format!(
                    "store `{}` has no changelog (`{changelog}`), but the application has committed input that it should \
                     reflect; if the store is new, declare it with `Store::starts_empty`, and otherwise restore its name \
                     or reset the application's offsets",
                    store.name
                );
                return Err(Error::new(ErrorKind::DataLoss, problem));
            }
        }
    }
    Ok(())
}

/// Java's settings for the topic, overridden by the user's `topic.*`.
fn settings_for<'a>(topic: &TopicName, settings: &'a Settings) -> BTreeMap<&'a str, &'a str> {
    let own: &[_] = match topic {
        TopicName::Changelog(_) => &[(CLEANUP_POLICY, "compact")],
        _ => &[(CLEANUP_POLICY, "delete"), ("retention.ms", "-1"), ("segment.bytes", "52428800")],
    };
    let mut all: BTreeMap<_, _> = own.iter().copied().chain([("message.timestamp.type", "CreateTime")]).collect();
    // No one policy suits both kinds of topic: it would expire state, or compact records in transit.
    let users = settings.topic_settings.iter().filter(|(key, _)| *key != CLEANUP_POLICY);
    all.extend(users.map(|(key, value)| (key.as_str(), value.as_str())));
    all
}

/// An existing topic is accepted unless it would misplace keys, lose records or change their times.
fn validate(
    name: &str,
    partitions: NonZeroU32,
    wanted: &BTreeMap<&str, &str>,
    found: TopicInfo,
    actual: &BTreeMap<String, String>,
) -> Result<()> {
    let unfit =
        |problem: String| Err(Error::new(ErrorKind::InternalTopic, format!("internal topic `{name}` {problem}")));
    if found.partitions != partitions {
        return unfit(format!(
            "has {} partitions, but needs {partitions} to match its input; if the input has grown, its keys have moved, \
             so reset the application or give it a new `application.id`",
            found.partitions
        ));
    }
    let has = |key: &str, value: &str| actual.get(key).is_some_and(|actual| actual == value);
    let never_expires = has("retention.ms", "-1") && has("retention.bytes", "-1");
    for key in [CLEANUP_POLICY, "message.timestamp.type"] {
        let (Some(&wanted), Some(actual)) = (wanted.get(key), actual.get(key)) else { continue };
        if actual != wanted && !(wanted == "compact" && never_expires) {
            return unfit(format!("has {key}={actual}; set it to {wanted}"));
        }
    }
    Ok(())
}
