//! Checks that the crates can be published, installed and depended on.

mod archives;
mod dependencies;
mod features;
mod from_git;
mod members;
mod platforms;
mod rust_version;
mod word_count;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace;

type Step = (&'static str, fn() -> Result<()>);

const STEPS: &[Step] = &[
    ("licences", dependencies::check_licences),
    ("unused", dependencies::check_use),
    ("rust-version", rust_version::check),
    ("manifests", archives::make),
    ("features", features::check),
    ("archives", archives::check),
    ("git", from_git::depend),
    ("install", from_git::install),
    ("musl", platforms::run_static),
    ("windows", platforms::check_windows),
    ("macos", platforms::check_macos),
];

/// Runs the steps of these names, or all of them if there is no name.
pub(crate) fn run(names: &[&str]) -> Result<()> {
    let all: Vec<&str> = STEPS.iter().map(|&(name, _)| name).collect();
    let find = |name: &&str| {
        let step = STEPS.iter().find(|(known, _)| known == name);
        step.with_context(|| format!("there is no step `{name}`; there are {}", all.join(", ")))
    };
    let steps = if names.is_empty() { &all } else { names }.iter().map(find).collect::<Result<Vec<_>>>()?;
    for (name, step) in steps {
        println!("--> {name}");
        step().with_context(|| format!("in the step `{name}`"))?;
    }
    Ok(())
}

/// Cargo for a build that only has to work. It shares the workspace's compiled dependencies, wherever it runs.
fn lean_cargo() -> Result<Command> {
    let mut cargo = workspace::cargo();
    cargo.env("CARGO_TARGET_DIR", workspace::target_dir()?);
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    Ok(cargo)
}

/// Gives the crate in `dir` the workspace's versions of its dependencies, which are compiled already.
fn lock_as_workspace(dir: &Path) -> Result<()> {
    fs::copy(workspace::root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
    Ok(())
}

/// An empty directory under `target`. Its path is the same each time, so that builds in it do not pile up.
fn empty_dir(name: &str) -> Result<PathBuf> {
    let dir = workspace::target_dir()?.join("package-checks").join(name);
    if dir.exists() {
        fs::remove_dir_all(&dir)?;
    }
    fs::create_dir_all(&dir)?;
    Ok(dir)
}
