//! The deterministic simulator, optimised. It takes its own arguments.

use anyhow::Result;

use crate::{process, workspace};

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "--quiet", "--profile", "simulate", "--package", "vltava-sim", "--"]).args(args);
    process::run("pass every seed", &mut cargo)
}
