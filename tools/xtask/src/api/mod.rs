//! Holds each published library's API to its baseline in `api/`, and rewrites all the baselines.

pub(crate) mod rustdoc;

use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

/// With this variable set, whatever checks a baseline rewrites it.
const UPDATE: &str = "UPDATE_BASELINES";

pub(crate) fn check() -> Result<()> {
    process::run("match the libraries' baselines", libraries()?.env_remove(UPDATE))
}

pub(crate) fn update_libraries() -> Result<()> {
    process::run("rewrite the libraries' baselines", libraries()?.env(UPDATE, "1"))
}

/// Also has the tests rewrite the baselines that they keep. Each such test has `baseline` in its name.
pub(crate) fn update() -> Result<()> {
    update_libraries()?;
    // With fewer packages, the features would differ from those of `cargo test --workspace`, and nothing be shared.
    let tests = ["test", "--quiet", "--workspace", "--lib", "--bin=vltava", "--test=integration", "baseline"];
    process::run("rewrite the tests' baselines", workspace::cargo().args(tests).env(UPDATE, "1"))
}

/// A program of its own, since `cargo package --workspace` fails if any member depends on an unpublished one.
fn libraries() -> Result<Command> {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "--quiet", "--package=vltava-baseline", "--"]).args(rustdoc::document()?);
    Ok(cargo)
}
