//! The connectors against real services: PostgreSQL, SeaweedFS for S3, and other readers and writers of files.
//!
//! The suites start and kill the servers themselves, and are only told where the programs are.

use anyhow::Result;

use crate::{conda, postgres, process, python, workspace};

const SEAWEEDFS: &str = "seaweedfs=4.18";

/// Passes `test_args` to the suites' harnesses.
pub(crate) fn run(test_args: &[&str]) -> Result<()> {
    let programs = [
        ("TEST_POSTGRES_BIN", postgres::programs()?),
        ("TEST_WEED", conda::install("seaweedfs", &[SEAWEEDFS])?.join("weed")),
        ("TEST_PYTHON", python::interpreter()?),
    ];
    for suite in ["postgres", "lake"] {
        let mut cargo = workspace::cargo();
        cargo.args(["test", "--workspace", "--test", suite, "--", "--ignored"]).args(test_args);
        process::run(&format!("pass the suite `{suite}`"), cargo.envs(programs.clone()))?;
    }
    Ok(())
}
