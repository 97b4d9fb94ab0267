//! The subcommands. A new one is a module with its `Args`, and a line in each list here.

mod app;
mod connect;
mod consume;
mod dev;
mod groups;
mod produce;
mod schemas;
mod topics;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::connection::Connection;
use crate::failure::Result;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a broker and a schema registry on this machine
    #[command(after_help = dev::EXAMPLES)]
    Dev(dev::Args),
    /// List, create, describe and delete topics
    #[command(after_help = topics::EXAMPLES)]
    Topics(topics::Args),
    /// List consumer groups, show their lag, and delete them
    #[command(after_help = groups::EXAMPLES)]
    Groups(groups::Args),
    /// List, show, check, register and delete the registry's schemas
    #[command(after_help = schemas::EXAMPLES)]
    Schemas(schemas::Args),
    /// Write lines or JSON to a topic, encoded by the registry's schema if there is a registry
    #[command(after_help = produce::EXAMPLES)]
    Produce(produce::Args),
    /// Print a topic's records, with Avro and Protobuf as plain JSON
    #[command(after_help = consume::EXAMPLES)]
    Consume(consume::Args),
    /// Copy records between a topic and files, S3, PostgreSQL or HTTP, and go on where the last run stopped
    #[command(after_help = connect::EXAMPLES)]
    Connect(Box<connect::Args>),
    /// Show an application's lag, reset it, compare its manifests, and replay its dead letters
    #[command(after_help = app::EXAMPLES)]
    App(app::Args),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Examples:\n  source <(vltava completions bash)", alias = "completion")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    pub(crate) async fn run(self, connection: &Connection, out: &mut Output) -> Result {
        match self {
            Self::Dev(args) => args.run(out).await,
            Self::Topics(args) => args.run(&connection.admin().await?, out).await,
            Self::Groups(args) => args.run(&connection.admin().await?, out).await,
            Self::Schemas(args) => args.run(&connection.registry()?, out).await,
            Self::Produce(args) => args.run(connection.kafka()?, out).await,
            Self::Consume(args) => args.run(connection.kafka()?, out).await,
            Self::Connect(args) => args.run(connection.application()?, out).await,
            Self::App(args) => args.run(connection, out).await,
            Self::Completions { shell } => {
                // The generator would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "vltava", &mut script);
                out.trusted(&script)
            }
        }
    }
}
