//! A long run under exactly-once: windows and joins on three instances, of which two are killed again and again.
//!
//! The results must be a model's, and the instance that is spared must hold no more late in the run than early.

mod events;
mod flatness;
mod ledger;
mod load;
mod model;
mod trial;
mod usage;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use self::trial::Trial;
use super::Run;
use crate::cluster::Cluster;
use crate::java::Jars;
use crate::{process, workspace};

const PROGRAM: &str = "vltava-chaos";

/// Event time outruns the clock, so the broker must accept the future, and trim its logs by size instead of by age.
const BROKER_SETTINGS: &str = "
    log.message.timestamp.after.max.ms=9223372036854775807
    log.segment.bytes=8388608
    log.retention.bytes=16777216
    log.retention.check.interval.ms=30000
    transaction.abort.timed.out.transaction.cleanup.interval.ms=2000
";

pub(crate) fn run(minutes: u32, seed: u32) -> Result<()> {
    let dir = TempDir::with_prefix(format!("vltava-soak-{seed}-"))?;
    let program = &copy_program(dir.path())?;
    let jars = Jars::pinned()?;
    let class_path = env::join_paths([jars.compile([workspace::xtask_dir().join("java/chaos")])?, jars.class_path()])?;
    let cluster = Cluster::start_light(&Jars::chosen()?, 1, BROKER_SETTINGS)?;

    let application = format!("soak-{seed}");
    let run = Run { application, program, topology: "shop", dir: dir.path(), began: Instant::now() };
    let length = Duration::from_secs(60) * minutes;
    let outcome = Trial::start(&run, &cluster.bootstrap(), &class_path, seed.into(), length).and_then(Trial::perform);
    outcome.or_else(|error| {
        let dir = dir.keep();
        cluster.copy_logs(&dir)?;
        Err(error.context(format!("the soak failed, and its logs are in {}", dir.display())))
    })
}

/// Instances restart from a copy, so that a build meanwhile changes nothing.
fn copy_program(dir: &Path) -> Result<PathBuf> {
    let programs = match env::var_os("BENCH_PROGRAMS") {
        Some(programs) => programs.into(),
        None => {
            process::run("build vltava-chaos", workspace::cargo().args(["build", "--release", "--package", PROGRAM]))?;
            workspace::target_dir()?.join("release")
        }
    };
    let (original, copy) = (programs.join(PROGRAM), dir.join(PROGRAM));
    fs::copy(&original, &copy).with_context(|| format!("cannot copy {}", original.display()))?;
    Ok(copy)
}
