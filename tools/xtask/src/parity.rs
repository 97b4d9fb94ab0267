//! Whether we write the topics that Java Kafka Streams writes: the same names, settings and bytes.
//!
//! `Parity.java` serves a case for each stateful operator on both, and compares. `Allowance.java` lists the
//! differences that are meant.

use std::env;

use anyhow::Result;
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
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile_sources()?, jars.class_path()])?;
    process::run("build vltava-conformance", workspace::cargo().args(["build", "--package", "vltava-conformance"]))?;

    let scratch = TempDir::with_prefix("vltava-parity-")?;
    let cluster = Cluster::start(&Jars::chosen()?, 1, NO_CLEANING)?;
    let mut judge = java::jvm(class_path, "512m", "error");
    judge.args(["parity.Parity", &cluster.bootstrap()]).arg(workspace::xtask_dir().join("java/parity/cases.jsonl"));
    judge.arg(scratch.path()).arg(workspace::target_dir()?.join("debug/vltava-conformance"));
    process::run("write the topics that Java writes", &mut judge)
}
