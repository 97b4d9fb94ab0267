//! The files in `deploy/`, checked as far as that goes without a container engine.
//!
//! Each file is read by its own tool, and what the tool makes of it is then run as plain processes on loopback.

mod application;
mod compose;
mod container;
mod control_plane;
mod expressions;
mod http;
mod image;
mod json;
mod kafka_image;
mod kubernetes;
mod network;
mod prometheus;
mod promql;
mod tools;

use std::path::PathBuf;

use anyhow::Result;

use crate::java::Jars;
use crate::{process, workspace};
use image::Image;
use tools::Tools;

/// The bearer token, as a user would give it to Compose and put it in the Secret.
const TOKEN: &str = "3f9c1b7e5a2d4c6880e1f7a9b3d5c2e4";

pub(crate) fn run() -> Result<()> {
    let (tools, jars) = (Tools::install()?, Jars::pinned()?);
    prometheus::test_rules()?;
    process::run("decode the dashboard", tools.command("dashboard").arg(file("grafana/dashboard.json")))?;
    let image = Image::build(&tools)?;
    compose::check(&tools, &jars, &image)?;
    kubernetes::check(&tools, &jars, &image)
}

fn file(name: &str) -> PathBuf {
    workspace::root().join("deploy").join(name)
}
