//! PostgreSQL's server programs.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

/// Debian keeps the server off the PATH, in a directory for each major version under this one.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";

/// The directory of `initdb` and its fellows: the first on the PATH, or else Debian's newest.
pub(crate) fn programs() -> Result<PathBuf> {
    let mut versions = Vec::from_iter(fs::read_dir(DEBIAN_VERSIONS).into_iter().flatten().flatten());
    versions.sort_by_key(|version| version.file_name().to_str().and_then(|name| name.parse::<u32>().ok()));
    let debian = versions.iter().rev().map(|version| version.path().join("bin"));
    let found = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(debian)
        .find(|dir| dir.join("initdb").is_file());
    found.context("PostgreSQL's `initdb` is not on the PATH; on Debian or Ubuntu, `apt-get install postgresql`")
}
