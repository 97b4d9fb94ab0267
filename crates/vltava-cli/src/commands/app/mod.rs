//! `vltava app`: an application, from outside. All that is known of one is its group and its manifest.

mod application;
mod diff;
mod journal;
mod lag;
mod reader;
mod replay;
mod reset;

use vltava::Config;
use vltava::client::Admin;

use crate::connection::Connection;
use crate::failure::Result;
use crate::output::Output;

pub(super) const EXAMPLES: &str = "\
Examples:
  vltava app lag shop -b localhost:9092
  vltava app reset shop -b localhost:9092 --to-time '2 days ago'
  vltava app diff app:shop next.manifest -b localhost:9092
  vltava app replay shop-dead-letters -b localhost:9092 --dry-run";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how far an application is behind in each partition that it reads
    #[command(after_help = lag::EXAMPLES)]
    Lag(lag::Args),
    /// Delete a stopped application's state, and move it to the start of its input, a time or an offset
    #[command(after_help = reset::EXAMPLES)]
    Reset(reset::Args),
    /// Compare two manifests, and say whether the new version can replace the old
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Args),
    /// Send dead letters back to the partitions that they came from
    #[command(after_help = replay::EXAMPLES)]
    Replay(replay::Args),
}

impl Args {
    pub(super) async fn run(self, connection: &Connection, out: &mut Output) -> Result {
        match self.action {
            Action::Lag(args) => args.run(&Kafka::connect(connection).await?, out).await,
            Action::Reset(args) => args.run(&Kafka::connect(connection).await?, out).await,
            Action::Diff(args) => args.run(connection, out).await,
            Action::Replay(args) => args.run(&Kafka::connect(connection).await?, out).await,
        }
    }
}

/// A cluster: an admin, and the settings for other clients.
struct Kafka {
    admin: Admin,
    config: Config,
}

impl Kafka {
    async fn connect(connection: &Connection) -> Result<Self> {
        let config = connection.kafka()?;
        Ok(Self { admin: Admin::connect(&config).await?, config })
    }
}
