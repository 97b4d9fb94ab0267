//! Kafka Connect and franz-go against `vltava dev`.

use std::process::Command;

use anyhow::Result;

use crate::java::Jars;
use crate::{process, workspace};

/// Passes `test_args` to the suite's harness.
pub(crate) fn run_peers(test_args: &[&str]) -> Result<()> {
    process::require("go", "golang-go")?;
    let (jars, franz) = (Jars::pinned()?, workspace::target_dir()?.join("franz"));
    let mut go = Command::new("go");
    go.current_dir(workspace::xtask_dir().join("go")).args(["build", "-buildvcs=false", "-o"]).arg(&franz);
    process::run("build the franz-go program, which needs the Go that its go.mod names", &mut go)?;

    let mut cargo = workspace::cargo();
    cargo.args(["test", "--package", "vltava-cli", "--test", "command", "--", "--ignored"]).args(test_args);
    cargo.env("TEST_KAFKA_CLASSPATH", jars.class_path()).env("TEST_FRANZ_GO", franz);
    process::run("run Kafka Connect and franz-go against `vltava dev`", &mut cargo)
}
