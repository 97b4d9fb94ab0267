//! What the benchmark's Nexmark row needs that no other does: Apache Flink, which is fetched when the row first runs.

use std::env;
use std::ffi::OsString;

use anyhow::Result;

use crate::java::Jars;
use crate::workspace;

/// Flink's jars, and our queries for it.
pub(crate) fn flink_class_path() -> Result<OsString> {
    let jars = Jars::flink()?;
    let classes = jars.compile([workspace::xtask_dir().join("java/nexmark/flink")])?;
    Ok(env::join_paths([classes, jars.class_path()])?)
}
