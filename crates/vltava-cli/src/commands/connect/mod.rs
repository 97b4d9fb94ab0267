//! `vltava connect`.
//!
//! A run is an application with one connector. Its `end`s give it an id, so a second run finds the positions of the first.
//! What comes in is an `entry`, and what goes out a `payload`. Each kind of system has a module with its options,
//! and `topology` chooses among them.

mod address;
mod cells;
mod end;
mod entry;
mod files;
mod folder;
mod format;
mod given;
mod http;
mod location;
mod payload;
mod policy;
mod postgres;
mod row;
mod schema;
mod secret;
mod topology;
mod watch;

use vltava::client::Admin;
use vltava::{App, Config};

use self::end::{Direction, Route, System};
use super::topics;
use crate::connection::{for_clients, registry_in, with_defaults};
use crate::failure::{Exit, Result};
use crate::output::{self, Output};
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
One end is topic:NAME. The other is a file, a directory, a pattern in quotes, s3://BUCKET/PREFIX,
postgres://USER@HOST/DATABASE?table=NAME, or an http or https URL. Run again, it goes on from where it stopped.

Examples:
  vltava connect orders.csv topic:orders --key id --exit -b localhost:9092
  vltava connect topic:orders lake/ --format parquet --by-time day=%Y-%m-%d --exit -b localhost:9092
  vltava connect '/var/log/shop/*.log' topic:logs -b localhost:9092
  vltava connect 'postgres://app@db/shop?table=customers' topic:customers -b localhost:9092
  vltava connect topic:customers 'postgres://app@db/reports?table=customers' --mirror -b localhost:9092
  vltava connect http://localhost:8080/orders topic:orders --key id -b localhost:9092";

const INTO_A_TOPIC: &str = "Into a topic";

#[derive(clap::Args)]
pub(crate) struct Args {
    // It comes first, since each field takes its option out of those that clap has matched.
    #[command(flatten)]
    given: given::Given,

    /// Where the records are
    from: String,

    /// Where they go
    to: String,

    // Clap would repeat these in its error, with any password.
    #[arg(hide = true)]
    surplus: Vec<String>,

    /// Stop at the present end, and say how many records there were
    #[arg(short, long)]
    exit: bool,

    /// The application's id, under which its progress is kept [default: made from the two ends]
    #[arg(long, value_name = "ID")]
    name: Option<String>,

    #[command(flatten)]
    policy: policy::Policy,

    /// Take each record's key from this field or column, as text
    #[arg(short, long, value_name = "FIELD", alias = "key-field", help_heading = INTO_A_TOPIC)]
    key: Option<String>,

    /// How many partitions the topic gets, if it has to be created
    #[arg(short, long, value_name = "N", default_value_t = 1, help_heading = INTO_A_TOPIC)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    partitions: u32,

    #[command(flatten)]
    schema: schema::SchemaChoice,

    #[command(flatten)]
    format: format::FormatOptions,

    #[command(flatten)]
    files: files::FileOptions,

    #[command(flatten)]
    folder: folder::FolderOptions,

    #[command(flatten)]
    secret: secret::Secret,

    #[command(flatten)]
    postgres: postgres::PostgresOptions,

    #[command(flatten)]
    listening: http::Listening,

    #[command(flatten)]
    posting: http::Posting,
}

impl Args {
    pub(super) async fn run(self, config: Config, out: &mut Output) -> Result {
        if !self.surplus.is_empty() {
            return Err(Exit::Usage.because("there are more than two ends; put a pattern in quotes"));
        }
        let route = Route::parse(&self.from, &self.to)?;
        let id = self.name.clone().unwrap_or_else(|| route.id());
        // All that a run must remember is in Kafka, so that the next can be another user's, or in another container.
        let scratch = tempfile::Builder::new().prefix("vltava-connect-").tempdir()?;
        let config = self.settings(config, &id, &scratch.path().to_string_lossy());

        let signals = Signals::catch().await?;
        let start = async {
            let clients = for_clients(config.clone());
            let app = App::new(self.topology(&route, &id, registry_in(&clients)?.as_ref()).await?, config)?;
            let admin = self.prepare_topics(&route, &clients).await?;
            let running = if self.exit { app.start_draining_async().await } else { app.start_async().await };
            Ok((running?, admin))
        };
        // The admin keeps an embedded broker up until the application has it.
        let (running, _admin) = signals.interrupt(start).await?;
        let outcome = watch::until_stopped(running, &route, &signals).await;
        if matches!((route.direction, &route.system), (Direction::In, System::Postgres(_))) {
            output::warn(self.postgres.reminder(&id));
        }
        match outcome {
            Ok(summary) => summary.report(&route, out),
            // There was no other way for it to end.
            Err(failure) if failure.exit == Exit::Interrupted && !self.exit => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    /// The settings may be those of a real application, whose place must not be taken.
    fn settings(&self, config: Config, id: &str, state_dir: &str) -> Config {
        let defaults = [
            ("processing.guarantee", "exactly_once_v2"),
            ("socket.connection.setup.timeout.ms", "5000"),
            ("state.dir", state_dir),
        ];
        let config = with_defaults(self.policy.apply(config), &defaults).set_from("application.id", id, "from --name");
        // A static member takes the place of a run that was killed, and ends its transaction, at once.
        config.set("group.instance.id", "connect")
    }

    async fn prepare_topics(&self, route: &Route, config: &Config) -> Result<Admin> {
        let admin = Admin::connect(config).await?;
        let dead_letters = self.policy.topic_beside(&route.topic)?;
        match route.direction {
            Direction::In => topics::create_if_missing(&admin, &route.topic, self.partitions).await?,
            Direction::Out => topics::require(&admin, &route.topic).await?,
        }
        if let Some(topic) = dead_letters {
            topics::create_if_missing(&admin, topic, 1).await?;
        }
        Ok(admin)
    }
}
