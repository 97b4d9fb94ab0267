//! Which topics are an application's own.
//!
//! A name proves nothing: `shop-eu-counts-changelog` may belong to `shop`, to `shop-eu`, or to neither. So a topic is
//! deleted only if the application's manifest has its id or the user has named it, and no other application claims it.

use std::collections::{BTreeMap, BTreeSet};

use vltava::client::Place;

use crate::commands::app::Kafka;
use crate::commands::app::application::Application;
use crate::commands::app::journal::{Journal, Recorded};
use crate::failure::{Exit, Result};
use crate::output;

/// What the user says of the topics that no manifest speaks for.
#[derive(clap::Args)]
pub(super) struct Choices {
    /// Delete this internal topic, though no manifest has it. It may be repeated, or have commas
    #[arg(long = "delete-topic", value_name = "TOPIC", value_delimiter = ',', alias = "internal-topics")]
    deletes: Vec<String>,

    /// Keep all other topics that are named like its internal ones
    #[arg(long)]
    keep_others: bool,
}

pub(super) struct Ownership {
    pub(super) own: BTreeSet<String>,
    /// Those that could be taken for its own, each with the reason why it stays.
    pub(super) kept: BTreeMap<String, String>,
}

impl Ownership {
    pub(super) async fn find(kafka: &Kafka, app: &Application, topics: &[String], choices: &Choices) -> Result<Self> {
        let mut own = recorded_topics(kafka, &app.id, &app.journal).await?;
        for topic in &choices.deletes {
            if !looks_internal(&app.id, topic) {
                let problem = format!("topic `{topic}` is not named like an internal topic of `{}`", app.id);
                return Err(Exit::Usage.because(problem));
            } else if topics.contains(topic) {
                own.insert(topic.clone());
            } else if !own.contains(topic) {
                output::warn(format_args!("topic `{topic}` does not exist"));
            }
        }
        let mut doubtful = match &app.journal.recorded {
            Recorded::Nothing => topics.iter().filter(|topic| looks_internal(&app.id, topic)).cloned().collect(),
            // A topic that was created again since would be taken over at the next start.
            Recorded::Manifest(manifest) => BTreeSet::from_iter(manifest.internal_topics(&app.id).into_keys()),
            Recorded::Reset(_) => BTreeSet::new(),
        };
        doubtful.retain(|topic| topics.contains(topic) && !own.contains(topic));

        let mut groups = kafka.admin.groups().await?;
        groups.retain(|group| *group != app.id);
        let claims = claims(kafka, &app.id, topics, &groups, own.iter().chain(&doubtful)).await?;
        if let Some((topic, other)) = claims.iter().find(|(topic, _)| own.contains(*topic)) {
            return Err(Exit::Refused
                .because(format_args!("topic `{topic}` is used by application `{other}`"))
                .and("nothing has changed; if both have it, one needs another id or another name for that operator"));
        }
        let (mut kept, mut undecided) = (BTreeMap::new(), Vec::new());
        for topic in doubtful {
            let reason = match claims.get(&topic) {
                Some(other) => format!("it belongs to `{other}`"),
                None if choices.keep_others => "no manifest has it".into(),
                None if is_unused(kafka, &topic).await? => "it has never had a record".into(),
                None => {
                    let rival = groups.iter().rfind(|group| looks_internal(group, &topic));
                    undecided.push(rival.map(|rival| format!("{topic} (perhaps of `{rival}`)")).unwrap_or(topic));
                    continue;
                }
            };
            kept.insert(topic, reason);
        }
        if !undecided.is_empty() {
            let problem = format!("no manifest says whether these topics hold the state of `{}`", app.id);
            return Err(Exit::Refused
                .because(format_args!("{problem}: {}", undecided.join(", ")))
                .and("name those that do with --delete-topic, and keep the rest with --keep-others"));
        }
        Ok(Self { own, kept })
    }
}

/// The internal topics that an application has on record, but for later namesakes.
async fn recorded_topics(kafka: &Kafka, id: &str, journal: &Journal) -> Result<BTreeSet<String>> {
    let mut topics = BTreeSet::new();
    match &journal.recorded {
        Recorded::Nothing => {}
        Recorded::Manifest(manifest) => {
            for (topic, recorded_id) in manifest.internal_topics(id) {
                if recorded_id.is_some() && recorded_id == kafka.admin.topic_id(&topic).await? {
                    topics.insert(topic);
                }
            }
        }
        Recorded::Reset(intent) => topics.extend(intent.topics.keys().filter(|it| looks_internal(id, it)).cloned()),
    }
    Ok(topics)
}

/// Those of the `contested` topics that another application has on record or has offsets in, each with that one's id.
async fn claims(
    kafka: &Kafka,
    id: &str,
    topics: &[String],
    groups: &[String],
    contested: impl Iterator<Item = &String>,
) -> Result<BTreeMap<String, String>> {
    let mut claims = BTreeMap::new();
    let ids = contested.flat_map(|topic| topic.match_indices('-').map(|(hyphen, _)| &topic[..hyphen]));
    for other in BTreeSet::from_iter(ids.filter(|&other| other != id)) {
        let mut claimed = BTreeSet::new();
        if topics.contains(&Journal::topic_of(other)) {
            claimed = recorded_topics(kafka, other, &Journal::read(kafka, other).await?).await?;
        }
        if groups.iter().any(|group| group == other) {
            let read = kafka.admin.group_offsets(other).await?.into_keys().map(|at| at.topic.to_string());
            claimed.extend(read.filter(|topic| looks_internal(other, topic)));
        }
        claims.extend(claimed.into_iter().map(|topic| (topic, other.into())));
    }
    Ok(claims)
}

/// Whether the library, or Java's, could have given a topic this name.
fn looks_internal(id: &str, topic: &str) -> bool {
    let Some(name) = topic.strip_prefix(id).and_then(|rest| rest.strip_prefix('-')) else { return false };
    let is_for_foreign_keys = name.ends_with("-topic") && name.to_ascii_lowercase().contains("subscription-re");
    name.ends_with("-changelog") || name.ends_with("-repartition") || is_for_foreign_keys
}

/// Whoever's it is, it holds no state.
async fn is_unused(kafka: &Kafka, topic: &str) -> Result<bool> {
    Ok(kafka.admin.offsets(topic, Place::End).await?.values().all(|&end| end == 0))
}
