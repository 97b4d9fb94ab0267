//! A Python environment in `target`, with Confluent's client and the linters.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

const REQUIREMENTS: &str = include_str!("../python/requirements.txt");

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
        process::run("install Confluent's Python client", pip.arg(sources().join("requirements.txt")))?;
        fs::write(installed, REQUIREMENTS)?;
    }
    Ok(python)
}

pub(crate) fn lint() -> Result<()> {
    let (python, cache) = (interpreter()?, workspace::target_dir()?.join("python").join("cache"));
    for check in ["ruff check", "ruff format --check", "mypy"] {
        let mut tool = Command::new(&python);
        tool.current_dir(sources()).arg("-m").args(check.split(' ')).arg("--cache-dir").arg(&cache);
        process::run(&format!("pass `{check}`"), tool.arg("."))?;
    }
    Ok(())
}
