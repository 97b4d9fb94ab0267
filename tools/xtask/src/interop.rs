//! Both halves of compatibility: our client on Apache Kafka, then other people's clients on our broker.

use anyhow::Result;

use crate::cluster::Cluster;
use crate::java::Jars;
use crate::listeners::Listeners;
use crate::{process, workspace};

/// Lets a test wait for compaction or retention, which by default come round in 15 seconds and 5 minutes.
const QUICK_CLEANING: &str = "
    log.initial.task.delay.ms=200
    log.cleaner.backoff.ms=200
    log.retention.check.interval.ms=200
";

/// Passes `test_args` to the suites' harnesses.
pub(crate) fn run(test_args: &[&str]) -> Result<()> {
    process::require("kcat", "kcat")?;
    crate::dev::run_peers(test_args)?;
    let jars = Jars::chosen()?;
    let listeners = Listeners::new()?;
    let _cluster = Cluster::start(&jars, 1, &(listeners.settings()? + QUICK_CLEANING))?;
    let suite = |name: &str| {
        let mut cargo = workspace::cargo();
        cargo.args(["test", "--workspace", "--test", name, "--"]).args(test_args);
        cargo.envs(listeners.variables()).env("TEST_KAFKA_CLASSPATH", jars.class_path());
        cargo
    };
    process::run("pass the tests of security on Apache Kafka", suite("security").arg("--ignored"))?;
    process::run("pass the integration suite on Apache Kafka", &mut suite("integration"))?;
    let mut commands = suite("command");
    commands.args(test_args.is_empty().then_some("app::"));
    process::run("pass the tests of `vltava app` on Apache Kafka", &mut commands)?;
    process::run("share groups with Java's consumer", suite("mixed_groups").arg("--ignored"))?;
    process::run("pass the tests with other Kafka clients", suite("peers").arg("--ignored"))
}
