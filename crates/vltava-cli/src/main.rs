//! The `vltava` command.
//!
//! Each of the `commands` has its arguments and its work in one module. It reaches Kafka and the registry through the
//! `connection`, prints through the `output`, which keeps control characters from the terminal, and ends in a `failure`
//! if it must. `records` has the forms that keys and values take on a line.

mod arguments;
#[cfg(test)]
mod baseline;
mod commands;
mod connection;
mod failure;
mod output;
mod progress;
mod records;
mod schema_file;
mod signals;
mod time;

use std::process::ExitCode;

use clap::Parser;
use vltava::client::Wait;

use crate::commands::Command;
use crate::connection::Connection;
use crate::failure::Exit;
use crate::output::Output;

const EPILOGUE: &str = "\
Examples:
  vltava dev --dir data
  vltava topics create orders -b localhost:9092
  echo hello | vltava produce orders -b localhost:9092
  vltava consume orders -b localhost:9092 --from-beginning --exit --json
  vltava app lag shop -b localhost:9092

Settings come from --config, then from variables such as VLTAVA_BOOTSTRAP_SERVERS, then from flags. The last wins.

Exit codes:
  0    Success
  1    A failure of this machine, such as a port in use or a full disk
  2    A wrong argument or setting
  3    The brokers or the registry cannot be reached
  4    No such topic, partition, group, application, subject or schema
  5    The brokers or the registry refused, a reset is refused, or a schema or a manifest is incompatible
  6    A record, a line, a schema file or a manifest is not valid
  130  A signal stopped the work before its end";

/// Look inside Apache Kafka's topics and a schema registry, run both on this machine, or tend an application
#[derive(Parser)]
#[command(name = "vltava", version, after_help = EPILOGUE)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    connection: Connection,

    /// Print JSON
    #[arg(long, global = true, help_heading = connection::HEADING)]
    json: bool,
}

fn main() -> ExitCode {
    let Cli { command, connection, json } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(output::tell);
            return Exit::Usage.into();
        }
        Err(help) => help.exit(),
    };
    output::show_warnings();
    let mut out = Output::new(json);
    let outcome = command.run(&connection, &mut out).wait();
    match outcome.and(out.flush()) {
        Err(failure) if failure.exit != Exit::Success => {
            output::tell(format_args!("error: {failure}"));
            failure.exit.into()
        }
        _ => Exit::Success.into(),
    }
}
