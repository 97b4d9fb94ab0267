//! `vltava connect`.
//!
//! A run is an application with one connector. Its `end`s give it an id, so a second run finds the positions of the first.
//! What comes in is an `entry`, and what goes out a `payload`. Each kind of system has a module with its options.

mod cells;
mod end;
mod entry;
mod files;
mod location;
mod policy;
mod row;
mod target;
mod watch;

use vltava::client::Admin;
use vltava::{App, Builder, Config};

use self::end::{Direction, Route, System};
use self::policy::Policy;
use self::target::Target;
use super::topics;
use crate::connection::{for_clients, registry_in, with_defaults};
use crate::failure::{Exit, Result};
use crate::output::Output;
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
One end is topic:NAME. The other is a file, a directory or a pattern.

Examples:
  vltava connect orders.csv topic:orders --key id --exit -b localhost:9092
  vltava connect '/var/log/shop/*.log' topic:logs -b localhost:9092";

#[derive(clap::Args)]
pub(crate) struct Args {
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
    policy: Policy,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    files: files::Options,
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
            let app = App::new(self.describe(&route, &config).await?.build()?, config.clone())?;
            let admin = self.prepare_topics(&route, &config).await?;
            let running = if self.exit { app.start_draining().await } else { app.start_async().await };
            Ok((running?, admin))
        };
        // The admin keeps an embedded broker up until the application has it.
        let (running, _admin) = signals.interrupt(start).await?;
        match watch::until_stopped(running, &route, &signals).await {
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

    async fn describe(&self, route: &Route, config: &Config) -> Result<Builder> {
        let (builder, registry) = (Builder::new(), registry_in(&for_clients(config.clone()))?);
        match (route.direction, &route.system) {
            (Direction::In, System::Files(location)) => {
                let recipe = self.target.recipe(&route.topic, registry.as_ref());
                self.files.read(&builder, location, &route.topic, recipe.await?, self.exit)?;
            }
            (Direction::Out, System::Files(_)) => return Err(Exit::Usage.because("files are only read")),
        }
        Ok(builder)
    }

    async fn prepare_topics(&self, route: &Route, config: &Config) -> Result<Admin> {
        let admin = Admin::connect(&for_clients(config.clone())).await?;
        match route.direction {
            Direction::In => self.target.create(&admin, &route.topic).await?,
            Direction::Out => topics::require(&admin, &route.topic).await?,
        }
        self.policy.create_topic(&admin, &route.topic).await?;
        Ok(admin)
    }
}
