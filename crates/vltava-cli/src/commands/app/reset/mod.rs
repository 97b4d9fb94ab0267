//! `vltava app reset`.
//!
//! A reset takes many steps, and an application that started between two of them would count records twice or not at
//! all. So the first step puts the reset's intent in the manifest's place, and the last deletes it. In between, no
//! instance starts, and a second run learns from the intent what the first has already destroyed.

mod ownership;
mod plan;
mod target;

use vltava::client::NewTopic;

use self::ownership::Choices;
use self::plan::Plan;
use self::target::Target;
use super::Kafka;
use super::application::Application;
use super::journal::Shape;
use crate::failure::{Exit, Result};
use crate::output::{Output, count, list};
use crate::progress::Progress;
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
Without --execute, it only shows what it would do. Stop every instance first. Output topics keep what they hold, and so
do unlogged stores, until you delete each instance's state directory.

Examples:
  vltava app reset shop -b localhost:9092
  vltava app reset shop -b localhost:9092 --to-time 2026-03-01T12:00:00Z --execute
  vltava app reset java-shop -b localhost:9092 --delete-topic java-shop-totals-changelog --keep-others";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application's id
    application: String,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    choices: Choices,

    /// Make the changes
    #[arg(long)]
    execute: bool,

    /// Only show the changes (the default)
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
}

impl Args {
    pub(super) async fn run(self, kafka: &Kafka, out: &mut Output) -> Result {
        let app = Application::find(kafka, &self.application).await?;
        refuse_if_running(&app)?;
        let plan = Plan::make(kafka, &app, &self.target, &self.choices).await?;
        if self.execute {
            execute(kafka, &app, &plan).await?;
        }
        plan.report(&app, self.execute, out)
    }
}

fn refuse_if_running(app: &Application) -> Result {
    if app.members.is_empty() {
        return Ok(());
    }
    let (id, instances) = (&app.id, count(app.members.len() as u64, "instance"));
    let names = list(app.members.iter().map(|member| member.instance_id.as_ref().unwrap_or(&member.id)));
    Err(Exit::Refused
        .because(format_args!("application `{id}` is running, with {instances} ({names})"))
        .and("stop them all first; a static member, or one that was killed, counts until its session times out"))
}

async fn execute(kafka: &Kafka, app: &Application, plan: &Plan) -> Result {
    // With no state, it is one step.
    if !plan.is_announced {
        return Ok(kafka.admin.set_group_offsets(&app.id, &plan.offsets).await?);
    }
    let signals = Signals::catch().await?;
    app.journal.announce(kafka, &plan.intent).await?;
    let finished = signals.interrupt(follow_intent(kafka, app, plan)).await;
    finished.map_err(|failure| failure.and("the reset is not finished, so run it again before the application"))
}

async fn follow_intent(kafka: &Kafka, app: &Application, plan: &Plan) -> Result {
    // This comes before any deletion, since the broker refuses it if an instance has joined after all.
    kafka.admin.set_group_offsets(&app.id, &plan.offsets).await?;
    let mut progress = Progress::new("deleting topics", plan.intent.topics.len() as u64);
    for (done, (topic, shape)) in (0..).zip(&plan.intent.topics) {
        progress.show(done);
        kafka.admin.delete_topic(topic).await?;
        if let Some(shape) = shape.as_ref().filter(|_| plan.needs_changelogs()) {
            kafka.admin.create_topic(&namesake(topic, shape)).await?;
        }
    }
    Ok(kafka.admin.delete_topic(&app.journal.topic).await?)
}

fn namesake(topic: &str, Shape { partitions, replication_factor, settings }: &Shape) -> NewTopic {
    let topic = NewTopic::new(topic, *partitions).replication_factor(*replication_factor);
    settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
}
