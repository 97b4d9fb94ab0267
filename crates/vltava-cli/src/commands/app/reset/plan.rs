//! All that a reset changes. A dry run and a real one make it, and show it, in the same way.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vltava::client::{Admin, Offsets, Resource};

use super::ownership::{Choices, Ownership};
use super::target::Target;
use crate::commands::app::Kafka;
use crate::commands::app::application::Application;
use crate::commands::app::journal::{Intent, Recorded, Shape};
use crate::failure::Result;
use crate::output::{Output, list, table};

pub(super) struct Plan {
    pub(super) offsets: Offsets,
    pub(super) intent: Intent,
    /// Whether the intent is to be recorded, and its topic deleted in the end.
    pub(super) is_announced: bool,
    kept: BTreeMap<String, String>,
}

impl Plan {
    pub(super) async fn make(kafka: &Kafka, app: &Application, target: &Target, choices: &Choices) -> Result<Self> {
        let (admin, recorded) = (&kafka.admin, &app.journal.recorded);
        let topics = admin.topics().await?;
        let Ownership { own, kept } = Ownership::find(kafka, app, &topics, choices).await?;

        let (inputs, mut offsets) = (&app.reads(&topics) - &own, Offsets::new());
        for input in &inputs {
            offsets.extend(target.offsets(admin, input).await?);
        }
        let mut intent = Intent { inputs, topics: BTreeMap::new() };
        for topic in own {
            let shape = match recorded {
                Recorded::Reset(earlier) if earlier.topics.contains_key(&topic) => earlier.topics[&topic].clone(),
                Recorded::Manifest(manifest) if manifest.has_dropped(&app.id, &topic) => None,
                _ if topic.ends_with("-changelog") => Some(shape_of(admin, &topic).await?),
                _ => None,
            };
            intent.topics.insert(topic, shape);
        }
        let is_announced = !intent.topics.is_empty() || !matches!(recorded, Recorded::Nothing);
        Ok(Self { offsets, intent, is_announced, kept })
    }

    /// An application that stands past offset 0 and finds no changelog takes its state for lost, and does not start.
    pub(super) fn needs_changelogs(&self) -> bool {
        self.offsets.values().any(|&offset| offset > 0)
    }

    pub(super) fn report(&self, app: &Application, is_executed: bool, out: &mut Output) -> Result {
        let (partitions, rows): (Vec<Value>, Vec<_>) = self
            .offsets
            .iter()
            .map(|(at, new)| {
                let (topic, number, committed) = (&*at.topic, at.partition, app.committed.get(at));
                let json = json!({ "topic": topic, "partition": number, "committed": committed, "new": new });
                (json, [topic.into(), number.to_string(), list(committed), new.to_string()])
            })
            .unzip();
        let (mut deleted, mut emptied) = (Vec::new(), Vec::new());
        for (topic, shape) in &self.intent.topics {
            if shape.is_some() && self.needs_changelogs() { emptied.push(topic) } else { deleted.push(topic) }
        }
        let has_journal = !matches!(app.journal.recorded, Recorded::Nothing);
        deleted.extend(has_journal.then_some(&app.journal.topic));

        let mut actions = Vec::from_iter(deleted.iter().map(|&topic| [topic.clone(), "delete".into()]));
        actions.extend(emptied.iter().map(|&topic| [topic.clone(), "delete, and create empty".into()]));
        actions.extend(self.kept.iter().map(|(topic, reason)| [topic.clone(), format!("keep: {reason}")]));
        let mut text = table(["INPUT", "PARTITION", "COMMITTED", "NEW"], rows);
        if !actions.is_empty() {
            text.push(String::new());
            text.extend(table(["TOPIC", "ACTION"], actions));
        }
        let id = &app.id;
        text.push(String::new());
        text.push(match is_executed {
            true => format!("application `{id}` is reset; if it has unlogged stores, delete its state directories"),
            false => format!("this was a dry run, and nothing has changed; --execute resets application `{id}`"),
        });
        let json = json!({
            "application": id, "executed": is_executed, "partitions": partitions,
            "deleted": deleted, "emptied": emptied, "kept": self.kept,
        });
        out.report(json, text)
    }
}

async fn shape_of(admin: &Admin, topic: &str) -> Result<Shape> {
    let partitions = admin.describe_topic(topic).await?;
    let replicas = partitions.iter().map(|partition| partition.all.len()).min();
    let settings = admin.settings(Resource::Topic(topic)).await?.into_iter().filter(|(_, it)| it.is_override);
    Ok(Shape {
        partitions: partitions.len() as u32,
        replication_factor: replicas.and_then(|count| count.try_into().ok()).unwrap_or(-1),
        settings: settings.filter_map(|(key, setting)| Some((key, setting.value?))).collect(),
    })
}
