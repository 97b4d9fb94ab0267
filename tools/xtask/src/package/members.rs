//! The workspace's published crates, as `cargo metadata` describes them.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{process, workspace};

pub(super) struct Member {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) features: Vec<String>,
}

pub(super) fn published() -> Result<Vec<Member>> {
    let mut cargo = workspace::cargo();
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&process::output("list the crates", &mut cargo)?)?;
    let packages = metadata["packages"].as_array().context("`cargo metadata` lists no packages")?;
    let members = packages.iter().filter(|package| package["publish"].is_null()).map(member);
    members.collect::<Option<_>>().context("`cargo metadata` left out a name, a version or the features")
}

fn member(package: &Value) -> Option<Member> {
    Some(Member {
        name: package["name"].as_str()?.into(),
        version: package["version"].as_str()?.into(),
        features: package["features"].as_object()?.keys().cloned().collect(),
    })
}

/// The arguments that make Cargo work on every published crate.
pub(super) fn selection() -> Result<Vec<String>> {
    Ok(published()?.iter().map(|member| format!("--package={}", member.name)).collect())
}
