//! The benchmark: the same workloads on tuned Java Kafka Streams and on Vltava, in turn, against one broker.
//!
//! `Race.java` loads the input, measures each contender and compares their outputs. It reads `/proc`, so it needs Linux.

use std::env;
use std::iter;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::java::{self, Jars};
use crate::{process, workspace};

pub(crate) fn run(workloads: &str) -> Result<()> {
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile_sources()?, jars.class_path()])?;
    workspace::build_tools()?;
    let contender = Command::new(workspace::target_dir()?.join("release/vltava-race"));

    // Killed JVMs leave state and RocksDB's native library behind.
    let scratch = TempDir::with_prefix("vltava-race-")?;
    let program = |class: &str, max_heap: &str| {
        let mut jvm = java::jvm(&class_path, max_heap, "error");
        jvm.arg(format!("-Djava.io.tmpdir={}", scratch.path().display())).arg(class);
        jvm
    };
    let peer = program("race.Peer", "1g");

    let cluster = Cluster::start(&Jars::chosen()?, 1, "")?;
    let mut referee = program("race.Race", "3g");
    referee.args([&cluster.bootstrap(), workloads, &shell_line(&peer)?, &shell_line(&contender)?]);
    process::run("finish the race with equal outputs", &mut referee)
}

fn shell_line(command: &Command) -> Result<String> {
    let words = iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_str());
    Ok(shlex::try_join(words.collect::<Option<Vec<_>>>().context("a path is not UTF-8")?)?)
}
