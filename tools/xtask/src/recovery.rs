//! How soon output resumes after a crash, on Java Kafka Streams and on Vltava, in turn, against one broker.
//!
//! `Recovery.java` loads the state, kills and times each contender, and checks its outputs.

use std::env;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::java::{self, Jars};
use crate::process;

pub(crate) fn run(mebibytes: u32, programs: &Path) -> Result<()> {
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile_sources()?, jars.class_path()])?;

    // Killed JVMs leave RocksDB's native library behind.
    let scratch = TempDir::with_prefix("vltava-recovery-")?;
    let mut peer = java::jvm(&class_path, "1g", "error");
    peer.arg(format!("-Djava.io.tmpdir={}", scratch.path().display())).arg("recovery.Peer");

    let cluster = Cluster::start(&Jars::chosen()?, 1, "")?;
    let mut referee = java::jvm(&class_path, "1g", "error");
    referee.args(["recovery.Recovery", &cluster.bootstrap(), &mebibytes.to_string()]).arg(scratch.path());
    referee.arg(programs.join("vltava-chaos")).arg(peer.get_program()).args(peer.get_args());
    process::run("recover with the right state", &mut referee)
}
