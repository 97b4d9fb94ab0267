//! A Python environment in `target`, with Confluent's client, readers of Parquet and Avro, and the linters.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

const REQUIREMENTS: &str = include_str!("../python/requirements.txt");
const LAKE_PEER: &str = "crates/vltava-connect/tests/lake";

pub(crate) fn sources() -> PathBuf {
    workspace::xtask_dir().join("python")
}

/// Makes the environment if need be, and gives its interpreter.
pub(crate) fn interpreter() -> Result<PathBuf> {
    let dir = workspace::target_dir()?.join("python");
    let (python, installed) = (dir.join("bin").join("python"), dir.join("installed.txt"));
    if !fs::read_to_string(&installed).is_ok_and(|held| held == REQUIREMENTS) {
        process::require("python3", "python3-venv")?;
        process::run("make a Python environment", Command::new("python3").args(["-m", "venv", "--clear"]).arg(&dir))?;
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"]);
        process::run("install the Python packages", pip.arg(sources().join("requirements.txt")))?;
        fs::write(installed, REQUIREMENTS)?;
    }
    Ok(python)
}

pub(crate) fn lint() -> Result<()> {
    let (python, cache) = (interpreter()?, workspace::target_dir()?.join("python").join("cache"));
    let dirs = [sources(), workspace::root().join(LAKE_PEER)];
    for (check, settings) in
        [("ruff check", "--config"), ("ruff format --check", "--config"), ("mypy", "--config-file")]
    {
        let mut tool = Command::new(&python);
        tool.arg("-m").args(check.split(' ')).arg(settings).arg(sources().join("pyproject.toml"));
        process::run(&format!("pass `{check}`"), tool.arg("--cache-dir").arg(&cache).args(&dirs))?;
    }
    Ok(())
}
