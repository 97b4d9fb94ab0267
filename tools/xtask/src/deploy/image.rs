//! The Dockerfile: BuildKit's checks, and the program and variables that its image would have.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::json::{items, text};
use super::tools::Tools;
use crate::{process, workspace};

pub(super) struct Image {
    pub(super) program: PathBuf,
    pub(super) environment: BTreeMap<String, String>,
    _installed: TempDir,
}

impl Image {
    /// Builds the program with the Dockerfile's own arguments, but not for release.
    pub(super) fn build(tools: &Tools) -> Result<Self> {
        let file = super::file("Dockerfile");
        let config = process::output("pass BuildKit's checks", tools.command("dockerfile").arg(&file))?;
        let config: Value = serde_json::from_str(&config)?;
        let user = text(&config, "/User")?.split(':').next().and_then(|user| user.parse::<u32>().ok());
        ensure!(user.is_some_and(|user| user != 0), "the image's user must be a number other than 0");
        let variables = items(&config["Env"]).filter_map(|variable| variable.as_str()?.split_once('='));
        let environment = variables.map(|(name, value)| (name.into(), value.into())).collect();

        let (source, installed) = (fs::read_to_string(file)?, TempDir::new()?);
        let arguments = source.lines().find_map(|line| line.strip_prefix("ARG PROGRAM="));
        let arguments = arguments.context("the Dockerfile has no PROGRAM")?.trim_matches('"').split(' ');
        let mut cargo = workspace::cargo();
        cargo.args(["install", "--quiet", "--locked", "--debug", "--root"]).arg(installed.path()).args(arguments);
        process::run("build the Dockerfile's program", &mut cargo)?;
        let program = fs::read_dir(installed.path().join("bin"))?.next().context("no program was built")??.path();
        eprintln!("the Dockerfile passes BuildKit's checks, and its program builds");
        Ok(Self { program, environment, _installed: installed })
    }
}
