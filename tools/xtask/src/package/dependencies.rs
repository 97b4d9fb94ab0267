//! The dependencies have licences that `deny.toml` allows, and each is used.

use std::process::Command;

use anyhow::Result;

use crate::{conda, process, workspace};

pub(super) fn check_licences() -> Result<()> {
    let mut deny = linter("cargo-deny")?;
    process::run("accept every licence", deny.args(["--workspace", "--locked", "check", "licenses"]))
}

pub(super) fn check_use() -> Result<()> {
    process::run("find a use of every dependency", linter("cargo-machete")?.args(["crates", "examples", "tools"]))
}

fn linter(name: &str) -> Result<Command> {
    let bin = conda::install("package-linters", &["cargo-deny=0.19.0", "cargo-machete=0.9.1"])?;
    let mut linter = Command::new(bin.join(name));
    linter.current_dir(workspace::root());
    Ok(linter)
}
