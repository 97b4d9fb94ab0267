//! The project's chores: tests on Apache Kafka, and benchmarks.

mod cluster;
mod interop;
mod java;
mod parity;
mod process;
mod race;
mod workspace;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  interop [-- TEST_ARGS]  run the integration suite on Apache Kafka, and Kafka's clients on our broker
  parity                  compare the internal topics of each stateful operator with Java's, on Apache Kafka
  race [WORKLOADS]        race Java's Kafka Streams: `all`, or names with commas (default: filter,wordcount,count)
  lint-java               compile the Java sources, with warnings as errors

KAFKA_VERSION picks another release of Apache Kafka for the broker and its tools.";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    process::catch_signals()?;
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["interop"] => interop::run(&[]),
        ["interop", "--", test_args @ ..] => interop::run(test_args),
        ["parity"] => parity::run(),
        ["race"] => race::run("filter,wordcount,count"),
        ["race", workloads] => race::run(workloads),
        ["lint-java"] => java::Jars::pinned()?.compile_sources().map(drop),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("cannot understand `{}`\n\n{USAGE}", args.join(" ")),
    }
}
