//! Where things are in the workspace, whatever the current directory.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

/// This crate's directory.
pub(crate) fn xtask_dir() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()).into()
}

/// The workspace's root.
pub(crate) fn root() -> PathBuf {
    xtask_dir().join("../..")
}

/// Cargo's target directory, found from this program's place in it, `TARGET/PROFILE/xtask`.
pub(crate) fn target_dir() -> Result<PathBuf> {
    env::current_exe()?.ancestors().nth(2).map(Path::to_owned).context("xtask is not in a target directory")
}

/// The Cargo that started this program, at the workspace's root.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    // These describe xtask itself. The build script of `ring` watches them, so everything would be built again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the programs that are measured and compared. Together, they share one build of the library.
pub(crate) fn build_tools() -> Result<()> {
    let packages =
        ["vltava-chaos", "vltava-cli", "vltava-conformance", "vltava-floor", "vltava-nexmark", "vltava-race"]
            .map(|package| format!("--package={package}"));
    crate::process::run("build the tools", cargo().args(["build", "--release"]).args(packages))
}
