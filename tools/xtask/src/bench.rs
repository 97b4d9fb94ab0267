//! The benchmarks. Each row measures Vltava and its peer in turn, against one Apache Kafka broker.
//!
//! The referee, `race/Bench.java`, loads the input, measures each contender, compares their outputs and saves the
//! figures. It reads `/proc`, so it needs Linux.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::java::{self, Jars};
use crate::postgres::{self, Postgres};
use crate::{peers, process, recovery, workspace};

const USAGE: &str = "\
usage: cargo xtask bench [ROW[=CASE,...]]...

  race          nine workloads at least once, with their floors: filter, json, wordcount, count, count-large,
                hopping, session, lookup, join
  exactly-once  the same nine, exactly once
  floor         the same nine, on Vltava alone, beside moving the same bytes with no processing
  rdkafka       `filter` beside a loop written by hand on rdkafka, which needs a C compiler and make
  combining     the records that `wordcount` repartitions, with and without combining first
  metrics       the nine while their metrics are scraped every second, beside a baseline, five times each
  latency       from input to output at 10,000 records a second, by `linger.ms`: 100, 0
  start         from the start of the process to its first output
  idle          CPU and memory with 100 partitions and no input
  threads       two stream threads beside one, with a costly function
  keys          ten times the keys, with state ten times the memory budget: count-urls, lookup
  partitions    400 partitions beside 40
  hops          60 windows a record beside 6
  formats       decoding and encoding in a schema registry's framing: avro, protobuf
  nexmark       beside Kafka Streams and Apache Flink, on one core: q0, q1, q2, q3, q4, q5, q7, q8, q11
  recovery      from a crash to new output; the case is the state's size in MiB (default: 1024)

  file-source       `vltava connect` on lines of text, beside Kafka Connect
  capture           the same on PostgreSQL's changes, beside Debezium; it needs PostgreSQL's programs, as does the next
  connector-memory  its peak memory on ten times the input: csv, to-parquet, from-parquet, snapshot

  tables        print the figures that are saved in target/bench
  chart         draw docs/performance.svg from the saved races

A row runs all its cases unless some are named, as in `race=filter,join`. Without a row, all are run but `floor`,
which the races include, and `metrics`.

BENCH_SCALE=0.01 shrinks the input for a trial, whose figures and chart are kept apart.
BENCH_PROGRAMS names a directory that has `vltava` and the programs of tools/, so that they are not built.
BENCH_BASELINE names another build of vltava-race for `metrics`, in place of this one unserved.";

const MEASURED: &[&str] = &[
    "race",
    "exactly-once",
    "rdkafka",
    "combining",
    "latency",
    "start",
    "idle",
    "threads",
    "keys",
    "partitions",
    "hops",
    "formats",
    "nexmark",
    "recovery",
    "file-source",
    "capture",
    "connector-memory",
];
/// These need neither a broker nor a contender.
const REPORTS: &[&str] = &["tables", "chart"];

/// The referee learns what a contender wrote from the size of its topics, so nothing may be cleaned away.
const NO_CLEANING: &str = "
    log.initial.task.delay.ms=1000
    log.retention.check.interval.ms=86400000
    log.cleaner.backoff.ms=86400000
";

pub(crate) fn run(rows: &[&str]) -> Result<()> {
    if let ["help" | "--help" | "-h"] = rows {
        println!("{USAGE}");
        return Ok(());
    }
    let rows = if rows.is_empty() { MEASURED } else { rows };
    let rows = Vec::from_iter(rows.iter().map(|row| row.split_once('=').unwrap_or((row, ""))));
    for (row, _) in &rows {
        ensure!(
            MEASURED.contains(row) || REPORTS.contains(row) || ["floor", "metrics"].contains(row),
            "there is no row `{row}`\n\n{USAGE}"
        );
    }

    let mut bench = Bench::new()?;
    let mut failed = Vec::new();
    for (row, cases) in rows {
        if let Err(error) = bench.run(row, cases) {
            eprintln!("error: {error:#}");
            // The other rows go on, unless it was the user who stopped this one.
            process::poll(|| Ok(Some(())))?;
            failed.push(row);
        }
    }
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}

struct Bench {
    class_path: OsString,
    scale: f64,
    /// Started by the first row that needs it.
    cluster: Option<Cluster>,
}

impl Bench {
    fn new() -> Result<Self> {
        let scale = env::var("BENCH_SCALE").map_or(Some(1.0), |scale| scale.parse().ok());
        let scale =
            scale.filter(|scale| (0.001..=10.0).contains(scale)).context("BENCH_SCALE must be from 0.001 to 10")?;
        let jars = Jars::pinned()?;
        Ok(Self { class_path: env::join_paths([jars.compile_sources()?, jars.class_path()])?, scale, cluster: None })
    }

    fn run(&mut self, row: &str, cases: &str) -> Result<()> {
        match row {
            "recovery" => {
                // It brings a broker of its own.
                self.cluster = None;
                let mebibytes = if cases.is_empty() { (1024.0 * self.scale) as u32 } else { crate::number(cases)? };
                recovery::run(mebibytes, &build_programs()?)
            }
            _ => self.referee(row, cases),
        }
    }

    fn referee(&mut self, row: &str, cases: &str) -> Result<()> {
        // Killed JVMs leave state and RocksDB's native library behind.
        let scratch = TempDir::with_prefix("vltava-bench-")?;
        let jvm = |max_heap| {
            let mut jvm = java::jvm(&self.class_path, max_heap, "error");
            jvm.arg(property("java.io.tmpdir", scratch.path()));
            jvm
        };
        let (mut referee, mut peer) = (jvm("3g"), jvm("1g"));
        peer.arg("race.Peer");

        let mut figures = workspace::target_dir()?.join("bench");
        let mut chart_dir = workspace::xtask_dir().join("../../docs");
        if self.scale != 1.0 {
            figures.push(format!("scale-{}", self.scale));
            chart_dir.clone_from(&figures);
        }
        referee.args([property("figures", figures), property("chart", chart_dir.join("performance.svg"))]);
        referee.arg(property("scale", self.scale.to_string()));
        if !REPORTS.contains(&row) {
            referee.arg(property("programs", build_programs()?));
            referee.args(env::var_os("BENCH_BASELINE").map(|program| property("baseline", program)));
            if row == "rdkafka" {
                referee.arg(property("rdkafka", build_rdkafka_filter()?));
            }
            if row == "nexmark" {
                referee.arg(property("flink", peers::flink_class_path()?));
            }
            if row == "formats" {
                referee.arg(property("formats", peers::formats_class_path(&self.class_path)?));
                referee.arg(property("schemas", peers::schemas_dir()));
            }
            if ["file-source", "capture"].contains(&row) {
                referee.arg(property("connect", peers::connect_class_path()?));
            }
            let cluster = self.cluster.take().map_or_else(|| Cluster::start(&Jars::chosen()?, 1, NO_CLEANING), Ok)?;
            referee.arg(property("bootstrap", self.cluster.insert(cluster).bootstrap()));
        }
        let database = ["capture", "connector-memory"].contains(&row).then(Postgres::start).transpose()?;
        if let Some(database) = &database {
            referee.args([property("postgres", &database.url), property("psql", postgres::programs()?.join("psql"))]);
        }
        referee.args(["race.Bench", row, cases]).arg(peer.get_program()).args(peer.get_args());
        let outcome = process::run(&format!("finish `{row}`"), &mut referee);
        outcome.and(database.map_or(Ok(()), Postgres::stop))
    }
}

fn property(name: &str, value: impl Into<OsString>) -> OsString {
    OsString::from_iter([format!("-D{name}=").into(), value.into()])
}

/// Returns their directory.
fn build_programs() -> Result<PathBuf> {
    match env::var_os("BENCH_PROGRAMS") {
        Some(dir) => Ok(dir.into()),
        None => workspace::build_tools().and_then(|()| Ok(workspace::target_dir()?.join("release"))),
    }
}

fn build_rdkafka_filter() -> Result<PathBuf> {
    let target = workspace::target_dir()?.join("rdkafka");
    let mut cargo = workspace::cargo();
    cargo.args(["build", "--release", "--locked", "--manifest-path", "tools/rdkafka-filter/Cargo.toml"]);
    process::run("build the loop on rdkafka", cargo.arg("--target-dir").arg(&target))?;
    Ok(target.join("release/rdkafka-filter"))
}
