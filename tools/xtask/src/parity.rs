//! Whether we write the topics that Java Kafka Streams writes: the same names, settings and bytes.
//!
//! `Parity.java` serves a case for each stateful operator on both, and compares. `Allowance.java` lists the
//! differences that are meant. `Takeover.java` passes one application with the same cases from Java to us, and back.

use std::env;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::java::{self, Jars};
use crate::{process, workspace};

/// The cases' timestamps lie in 1970, so retention would take their records before they are compared.
const NO_CLEANING: &str = "
    log.initial.task.delay.ms=86400000
    log.cleaner.backoff.ms=86400000
";

pub(crate) fn run() -> Result<()> {
    judge(&["parity.Parity"], &["cases.jsonl"], "write the topics that Java writes")
}

pub(crate) fn take_over(run: &str) -> Result<()> {
    const GOAL: &str = "take over from Java, and hand back";
    match run {
        // Java numbers its names from the start of the topology, so the cases that spell them out come first.
        "at-least-once" => judge(&["parity.Takeover"], &["unnamed.jsonl", "cases.jsonl"], GOAL),
        // Java's tables reuse their topics all or none, so those that do have a run of their own.
        "exactly-once" => judge(&["-Doptimized=true", "parity.Takeover"], &["optimized.jsonl"], GOAL),
        _ => bail!("there is no run `{run}`: the runs are at-least-once and exactly-once"),
    }
}

fn judge(program: &[&str], cases: &[&str], goal: &str) -> Result<()> {
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile_sources()?, jars.class_path()])?;
    process::run("build vltava-conformance", workspace::cargo().args(["build", "--package", "vltava-conformance"]))?;

    let scratch = TempDir::with_prefix("vltava-parity-")?;
    let cluster = Cluster::start(&Jars::chosen()?, 1, NO_CLEANING)?;
    let mut judge = java::jvm(class_path, "512m", "error");
    judge.args(program).arg(cluster.bootstrap());
    judge.arg(scratch.path()).arg(workspace::target_dir()?.join("debug/vltava-conformance"));
    judge.args(cases.iter().map(|file| workspace::xtask_dir().join("java/parity").join(file)));
    process::run(goal, &mut judge)
}
