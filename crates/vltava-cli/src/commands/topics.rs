//! `vltava topics`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vltava::client::{Admin, NewTopic, Place, Resource};

use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, count, list, table};

pub(super) const EXAMPLES: &str = "\
Examples:
  vltava topics list -b localhost:9092
  vltava topics create stock -b localhost:9092 --partitions 6 --set cleanup.policy=compact
  vltava topics describe stock -b localhost:9092 --json";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the names of all topics but Kafka's own (the default)
    List,
    /// Create a topic
    Create(Create),
    /// Show a topic's partitions, offsets and settings
    Describe {
        /// The topic
        name: String,
        /// Also show the settings that are at their defaults
        #[arg(long)]
        all: bool,
    },
    /// Delete a topic and its records
    Delete {
        /// The topic
        name: String,
        /// Succeed if there is no such topic
        #[arg(long)]
        if_exists: bool,
    },
}

#[derive(clap::Args)]
struct Create {
    /// The topic
    name: String,

    /// How many partitions it has
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    partitions: u32,

    /// How many brokers keep each partition [default: the cluster's]
    #[arg(short, long, value_name = "N", alias = "replication", value_parser = clap::value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,

    /// One of Kafka's topic settings. It may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = crate::arguments::pair)]
    settings: Vec<(String, String)>,

    /// Succeed if the topic exists, and leave it as it is
    #[arg(long)]
    if_not_exists: bool,
}

impl Args {
    pub(super) async fn run(self, admin: &Admin, out: &mut Output) -> Result {
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let names = admin.topics().await?;
                out.report(json!(names), &names)
            }
            Action::Create(create) => create.run(admin, out).await,
            Action::Describe { name, all } => describe(admin, &name, all, out).await,
            Action::Delete { name, if_exists } => delete(admin, &name, if_exists, out).await,
        }
    }
}

impl Create {
    async fn run(self, admin: &Admin, out: &mut Output) -> Result {
        let name = &self.name;
        if admin.has_topic(name).await? {
            let exists = format!("topic `{name}` already exists");
            return match self.if_not_exists {
                true => out.report(json!({ "topic": name, "created": false }), [exists]),
                false => Err(Exit::Refused.because(exists)),
            };
        }
        let topic = NewTopic::new(name, self.partitions).replication_factor(self.replication_factor.unwrap_or(-1));
        admin.create_topic(&self.settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value))).await?;
        let text = format!("created topic `{name}` with {}", count(self.partitions.into(), "partition"));
        out.report(json!({ "topic": name, "created": true }), [text])
    }
}

async fn describe(admin: &Admin, name: &str, shows_defaults: bool, out: &mut Output) -> Result {
    require(admin, name).await?;
    let replicas = admin.describe_topic(name).await?;
    // A partition without a leader has no one to ask, and that is when a description is most wanted.
    let (starts, ends) = match replicas.iter().all(|it| it.leader.is_some()) {
        true => (admin.offsets(name, Place::Start).await?, admin.offsets(name, Place::End).await?),
        false => Default::default(),
    };
    let settings = admin.settings(Resource::Topic(name)).await?.into_iter();
    let settings = settings.filter(|(_, setting)| shows_defaults || setting.is_override);
    let settings = BTreeMap::from_iter(settings.map(|(key, setting)| (key, setting.value)));

    let (partitions, rows): (Vec<Value>, Vec<_>) = replicas
        .iter()
        .map(|it| {
            let (number, start, end) = (it.partition.partition, starts.get(&it.partition), ends.get(&it.partition));
            let json = json!({
                "partition": number, "leader": it.leader, "replicas": it.all, "in_sync": it.in_sync,
                "start": start, "end": end,
            });
            (json, [number.to_string(), list(it.leader), list(&it.all), list(&it.in_sync), list(start), list(end)])
        })
        .unzip();
    let mut text = vec![format!("topic `{name}` has {}", count(rows.len() as u64, "partition"))];
    text.extend(settings.iter().map(|(key, value)| format!("{key}={}", value.as_deref().unwrap_or_default())));
    text.push(String::new());
    text.extend(table(["PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "START", "END"], rows));
    out.report(json!({ "topic": name, "partitions": partitions, "settings": settings }), text)
}

async fn delete(admin: &Admin, name: &str, may_be_missing: bool, out: &mut Output) -> Result {
    match admin.has_topic(name).await? {
        true => {
            admin.delete_topic(name).await?;
            out.report(json!({ "topic": name, "deleted": true }), [format!("deleted topic `{name}`")])
        }
        false if may_be_missing => out.report(json!({ "topic": name, "deleted": false }), [missing(name).to_string()]),
        false => Err(missing(name)),
    }
}

/// Fails at once for a missing topic, where a client would wait for it to appear.
pub(super) async fn require(admin: &Admin, name: &str) -> Result {
    if admin.has_topic(name).await? { Ok(()) } else { Err(missing(name)) }
}

/// Creates a missing topic if the cluster would do so for Java's producer.
pub(super) async fn create_on_first_use(admin: &Admin, name: &str) -> Result {
    if admin.has_topic(name).await? {
        return Ok(());
    }
    let broker = admin.brokers().await?.into_keys().next().unwrap_or_default();
    // Whoever may not read a broker's settings is told only that the topic is missing.
    let settings = admin.settings(Resource::Broker(broker)).await.unwrap_or_default();
    let setting = |key| settings.get(key).and_then(|setting| setting.value.as_deref());
    if setting("auto.create.topics.enable") != Some("true") {
        return Err(missing(name).and("`vltava topics create` makes it"));
    }
    let partitions = setting("num.partitions").and_then(|number| number.parse().ok()).unwrap_or(1);
    Ok(admin.create_topic(&NewTopic::new(name, partitions)).await?)
}

/// Another run may be creating it at the same moment.
pub(super) async fn create_if_missing(admin: &Admin, name: &str, partitions: u32) -> Result {
    if admin.has_topic(name).await? {
        return Ok(());
    }
    match admin.create_topic(&NewTopic::new(name, partitions)).await {
        Err(error) if !admin.has_topic(name).await? => Err(error.into()),
        _ => Ok(()),
    }
}

pub(super) fn missing(name: &str) -> Failure {
    Exit::NotFound.because(format_args!("topic `{name}` does not exist"))
}
