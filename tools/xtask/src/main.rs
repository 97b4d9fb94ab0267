//! The project's chores: tests on Apache Kafka, and benchmarks.

mod api;
mod apicurio;
mod bench;
mod certificates;
mod chaos;
mod cluster;
mod conda;
mod connectors;
mod deploy;
mod dev;
mod fuzz;
mod interop;
mod java;
mod listeners;
mod package;
mod parity;
mod peers;
mod postgres;
mod process;
mod python;
mod recovery;
mod server;
mod simulate;
mod workspace;

use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  api [--update]          compare the libraries' public API with api/; or rewrite all of api/, and the table of settings
  api --update libraries  rewrite only the libraries' files, which builds no tests
  interop [-- TEST_ARGS]  run the integration suite on Apache Kafka, and Kafka's clients on our broker
  interop dev             only run Kafka Connect, franz-go and Confluent's serializers against `vltava dev`
  connectors [-- ARGS]    run the connectors' suites on PostgreSQL and SeaweedFS, and beside pyarrow and DuckDB
  deploy                  validate the files in deploy/, and run the demo as they would, under Prometheus
  package [STEP...]       check what users get: licences, unused, rust-version, features, archives, git, install,
                          musl, windows, macos (default: all)
  parity                  compare the internal topics of each stateful operator with Java's, on Apache Kafka
  takeover [RUN]          pass an application from Java to us and back, on Apache Kafka: at-least-once, exactly-once
  bench [ROW...]          measure beside Java's Kafka Streams and other peers; `bench help` lists the rows
  chaos [RUNS] [SEED]     kill and pause instances and brokers, and check exactly-once (default: 1 run, from seed 1)
  soak [MINUTES] [SEED]   kill instances for long, and check results, memory, disk and files (default: 60, seed 1)
  simulate [COUNT] [SEED] run simulated faults on all cores (default: 1000 seeds, from 0); one seed shows its logs
  fuzz [SECONDS] [TARGET] fuzz batches, framing, requests and schemas (default: each for 60 seconds)
  lint-java               compile the Java sources, with warnings as errors
  lint-python             lint and type-check the Python sources

KAFKA_VERSION picks another release of Apache Kafka for the broker and its tools.
BENCH_PROGRAMS names a directory of built programs for `bench` and `soak`, which then build none.
APICURIO_JAVA names a Java 21 or later for Apicurio's registry, if `java` is older.";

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
    if api::rustdoc::is_asked_for() {
        return api::rustdoc::stand_in();
    }
    process::catch_signals()?;
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["api"] => api::check(),
        ["api", "--update"] => api::update(),
        ["api", "--update", "libraries"] => api::update_libraries(),
        ["interop"] => interop::run(&[]),
        ["interop", "--", test_args @ ..] => interop::run(test_args),
        ["interop", "dev"] => dev::run_peers(&[]),
        ["connectors"] => connectors::run(&[]),
        ["connectors", "--", test_args @ ..] => connectors::run(test_args),
        ["deploy"] => deploy::run(),
        ["package", steps @ ..] => package::run(steps),
        ["parity"] => parity::run(),
        ["takeover"] => ["at-least-once", "exactly-once"].into_iter().try_for_each(parity::take_over),
        ["takeover", run] => parity::take_over(run),
        ["bench", rows @ ..] => bench::run(rows),
        ["chaos"] => chaos::run(1, 1),
        ["chaos", runs] => chaos::run(number(runs)?, 1),
        ["chaos", runs, first_seed] => chaos::run(number(runs)?, number(first_seed)?),
        ["soak"] => chaos::soak::run(60, 1),
        ["soak", minutes] => chaos::soak::run(number(minutes)?, 1),
        ["soak", minutes, seed] => chaos::soak::run(number(minutes)?, number(seed)?),
        ["simulate", args @ ..] => simulate::run(args),
        ["fuzz"] => fuzz::run(60, &fuzz::TARGETS),
        ["fuzz", seconds] => fuzz::run(number(seconds)?, &fuzz::TARGETS),
        ["fuzz", seconds, target] if fuzz::TARGETS.contains(target) => fuzz::run(number(seconds)?, &[target]),
        ["lint-python"] => python::lint(),
        ["lint-java"] => java::Jars::pinned()?.compile_sources().map(drop),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("cannot understand `{}`\n\n{USAGE}", args.join(" ")),
    }
}

fn number(argument: &str) -> Result<u32> {
    argument.parse().ok().filter(|&number| number > 0).with_context(|| format!("`{argument}` is not a positive number"))
}
