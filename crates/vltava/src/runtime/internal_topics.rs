//! Makes sure that every topic of a topology is there and fit for its job, before any record is read.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use vltava_client::{Client, Group, NewTopic};
use vltava_wire::check_topic_name;

use super::upgrade::{RETRY_PAUSE, Topics, Upgrade};
use crate::store::Layout;
use crate::task::Blueprint;
use crate::topology::TopicName;
use crate::{Error, ErrorKind, Manifest, Result};

const CLEANUP_POLICY: &str = "cleanup.policy";
const TIMESTAMP_TYPE: &str = "message.timestamp.type";

/// Java's margin between a versioned store's history and the compaction of its changelog.
const VERSIONED_MARGIN_MS: i64 = 86_400_000;

/// Gives the manifest that is then on record, unless the topology has nothing to record.
pub(super) async fn prepare(client: &Client, group: &Group, blueprint: &Blueprint) -> Result<Option<Manifest>> {
    for name in blueprint.partitions.keys().filter(|topic| topic.is_internal()).map(|topic| blueprint.name(topic)) {
        check_topic_name(&name)
            .map_err(|why| Error::new(ErrorKind::Topology, format!("`{name}` cannot name a topic: {why}")))?;
    }
    loop {
        // Offsets are read before topics. The other way round, an instance that started a moment earlier could create a
        // changelog and commit in between, and the changelog would seem lost.
        let (processed, upgrade) = tokio::try_join!(biased; processed_subtopologies(group, blueprint), Upgrade::begin(client, group, blueprint))?;
        let Some(upgrade) = upgrade else { return Ok(None) };
        let mut topics = upgrade.topics().await?;
        if upgrade.check(&topics).await? {
            refuse_lost_changelogs(blueprint, &processed, &topics)?;
            refuse_forgetful_sources(client, blueprint).await?;
            upgrade.refuse_other_keys(&topics).await?;
            let (made, ()) =
                tokio::try_join!(biased; provide(client, blueprint, &upgrade, &topics), upgrade.open_journal())?;
            topics.extend(made);
            if let Some(manifest) = upgrade.record(&topics).await? {
                return Ok(Some(manifest));
            }
        }
        client.host().sleep(RETRY_PAUSE).await;
    }
}

/// Creates the internal topics that are missing, and checks them all, side by side.
async fn provide(client: &Client, blueprint: &Blueprint, upgrade: &Upgrade<'_>, existing: &Topics) -> Result<Topics> {
    let begin = |(topic, &partitions): (&TopicName, &NonZeroU32)| {
        let (name, wanted) = (blueprint.name(topic).to_string(), settings_for(topic, blueprint));
        let new = NewTopic::new(&name, partitions.get()).replication_factor(blueprint.settings().replication_factor);
        let new = wanted.iter().fold(new, |new, (key, value)| new.set(key, value));
        let (own, found, spread) = (client.clone(), existing.get(&name).copied(), upgrade.spread(topic, existing));
        let layout = blueprint.topology.stores().find(|store| store.changelog() == *topic).map(|store| store.layout);
        client.host().spawn(async move {
            let found = match found {
                Some(found) => found,
                None => own.create_topic(&new).await?,
            };
            // A changelog keeps its partitions when its rows move to fewer.
            let used = spread.unwrap_or(found.partitions);
            validate(&name, layout, partitions, &wanted, used, &own.topic_settings(&name).await?)
                .map(|()| (name, found))
        })
    };
    let mut topics = Topics::new();
    for errand in Vec::from_iter(blueprint.partitions.iter().filter(|(topic, _)| topic.is_internal()).map(begin)) {
        topics.extend([errand.await.ok_or_else(|| Error::internal("a topic was not prepared"))??]);
    }
    Ok(topics)
}

/// For each subtopology, whether the group has got past the start of any of its inputs.
async fn processed_subtopologies(group: &Group, blueprint: &Blueprint) -> Result<Vec<bool>> {
    let inputs = blueprint.tasks().flat_map(|task| blueprint.inputs(task).map(move |(at, _)| (at, task.subtopology)));
    let inputs: BTreeMap<_, _> = inputs.collect();
    let mut processed = vec![false; blueprint.topology.subtopologies.len()];
    for (partition, committed) in group.committed_so_far(&inputs.keys().cloned().collect::<Vec<_>>()).await? {
        if let Some(&subtopology) = inputs.get(&partition) {
            processed[subtopology] |= committed.offset > 0;
        }
    }
    Ok(processed)
}

fn refuse_lost_changelogs(blueprint: &Blueprint, processed: &[bool], existing: &Topics) -> Result<()> {
    for (index, part) in blueprint.topology.subtopologies.iter().enumerate() {
        let has_history = processed[index] || blueprint.topology.upstream(index).iter().any(|&other| processed[other]);
        for store in part.stores.iter().filter(|store| has_history && store.logged && !store.starts_empty) {
            let changelog = blueprint.name(&store.changelog());
            if !existing.contains_key(&*changelog) {
                let problem = format!(
                    "store `{}` has no changelog (`{changelog}`), but the application has committed input that it should \
                     reflect; if the store is new, declare it with `Store::starts_empty`; if it is a table that Java kept \
                     without a changelog, with `Store::reuses_source`; and otherwise restore its name or reset the \
                     application's offsets",
                    store.name
                );
                return Err(Error::new(ErrorKind::DataLoss, problem));
            }
        }
    }
    Ok(())
}

/// A table that reuses its topic would lose, at some later restore, the rows whose records had expired.
async fn refuse_forgetful_sources(client: &Client, blueprint: &Blueprint) -> Result<()> {
    for store in blueprint.topology.stores().filter(|store| store.reuses_source) {
        let topic = blueprint.log_of(store);
        let settings = client.topic_settings(&topic).await?;
        if has_policy(&settings, "delete") && !never_expires(&settings) {
            let problem = format!(
                "store `{}` is restored from topic `{topic}`, whose records expire; set {CLEANUP_POLICY}=compact on the \
                 topic, or declare the store without `reuses_source`",
                store.title()
            );
            return Err(Error::new(ErrorKind::Topology, problem));
        }
    }
    Ok(())
}

fn has_policy(settings: &BTreeMap<String, String>, policy: &str) -> bool {
    settings.get(CLEANUP_POLICY).is_some_and(|policies| policies.contains(policy))
}

fn never_expires(settings: &BTreeMap<String, String>) -> bool {
    ["retention.ms", "retention.bytes"].iter().all(|key| settings.get(*key).is_some_and(|value| value == "-1"))
}

/// Java's settings for the topic, overridden by the user's `topic.*`, and those by the store's own.
fn settings_for(topic: &TopicName, blueprint: &Blueprint) -> BTreeMap<String, String> {
    let store = blueprint.topology.stores().find(|store| store.changelog() == *topic);
    let (policy, numbers) = match store.map(|store| store.layout) {
        None => ("delete", vec![("retention.ms", -1), ("segment.bytes", 50 << 20)]),
        Some(Layout::Plain) => ("compact", vec![]),
        Some(Layout::Segmented(segments)) => (
            "compact,delete",
            vec![("retention.ms", segments.retention_ms.saturating_add(blueprint.settings().window_margin_ms))],
        ),
        Some(Layout::Versioned { history_ms }) => {
            ("compact", vec![("min.compaction.lag.ms", history_ms.saturating_add(VERSIONED_MARGIN_MS))])
        }
    };
    let mut all: BTreeMap<_, _> = numbers.into_iter().map(|(key, number)| (key, number.to_string())).collect();
    all.extend([(CLEANUP_POLICY, policy.into()), (TIMESTAMP_TYPE, "CreateTime".into())]);
    // No one policy suits every kind of topic: it would expire state, or compact records in transit.
    let general = blueprint.settings().topic_settings.iter().filter(|(key, _)| *key != CLEANUP_POLICY);
    all.extend(
        general
            .chain(store.into_iter().flat_map(|store| &store.changelog_settings))
            .map(|(key, value)| (key.as_str(), value.clone())),
    );
    all.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// An existing topic is accepted unless it would misplace keys, lose records or change their times.
fn validate(
    name: &str,
    layout: Option<Layout>,
    partitions: NonZeroU32,
    wanted: &BTreeMap<String, String>,
    used: NonZeroU32,
    actual: &BTreeMap<String, String>,
) -> Result<()> {
    let unfit =
        |problem: String| Err(Error::new(ErrorKind::InternalTopic, format!("internal topic `{name}` {problem}")));
    if used != partitions {
        return unfit(format!(
            "has {used} partitions, but needs {partitions}, so its keys would move; stop all instances and call \
             `App::move_state`"
        ));
    }
    let keeps_all = never_expires(actual);
    for key in [CLEANUP_POLICY, TIMESTAMP_TYPE] {
        let (Some(wanted), Some(actual)) = (wanted.get(key), actual.get(key)) else { continue };
        // A policy that does less than is wanted only costs space.
        let is_harmless =
            |value: &str| wanted.split(',').any(|wanted| wanted == value) || value == "delete" && keeps_all;
        if !actual.split(',').map(str::trim).all(is_harmless) {
            return unfit(format!("has {key}={actual}; set it to {wanted}"));
        }
    }
    // A store's retention can grow after its changelog has been created.
    let (key, kept_ms) = match layout {
        Some(Layout::Segmented(segments)) if has_policy(actual, "delete") => ("retention.ms", segments.retention_ms),
        Some(Layout::Versioned { history_ms }) if has_policy(actual, "compact") => {
            ("min.compaction.lag.ms", history_ms)
        }
        _ => return Ok(()),
    };
    // -1, which stands for ever, is no number here.
    let number = |settings: &BTreeMap<String, String>| settings.get(key)?.parse::<u64>().ok();
    let needed = number(wanted).unwrap_or(u64::MAX).min(kept_ms as u64);
    if let Some((actual, setting)) = number(actual).filter(|&actual| actual < needed).zip(wanted.get(key)) {
        return unfit(format!(
            "has {key}={actual}, so a restore would lack rows that its store keeps for {kept_ms} ms; set it to {setting}"
        ));
    }
    Ok(())
}
