//! Kafka Connect, franz-go and Confluent's serializers against `vltava dev`.

use std::process::Command;

use anyhow::Result;

use crate::apicurio::Apicurio;
use crate::java::Jars;
use crate::{process, python, workspace};

/// Passes `test_args` to the suite's harness.
pub(crate) fn run_peers(test_args: &[&str]) -> Result<()> {
    process::require("go", "golang-go")?;
    let (jars, franz) = (Jars::connect()?, workspace::target_dir()?.join("franz"));
    let mut go = Command::new("go");
    go.current_dir(workspace::xtask_dir().join("go")).args(["build", "-buildvcs=false", "-o"]).arg(&franz);
    process::run("build the franz-go program, which needs the Go that its go.mod names", &mut go)?;

    let (interpreter, apicurio) = (python::interpreter()?, Apicurio::start()?);

    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--test", "command", "--", "--ignored"]).args(test_args);
    cargo.env("TEST_CONNECT_CLASSPATH", jars.class_path()).env("TEST_FRANZ_GO", franz);
    cargo.env("TEST_PYTHON", interpreter).env("TEST_SERIALIZERS", python::sources().join("serializers.py"));
    cargo.env("TEST_APICURIO", &apicurio.url);
    process::run("run other people's programs against `vltava dev`", &mut cargo)
}
