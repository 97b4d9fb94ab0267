//! Gets rustdoc's JSON from a stable toolchain.
//!
//! That takes `RUSTC_BOOTSTRAP`, which some build scripts watch: if Cargo saw it, everything would be checked again. So
//! Cargo is told that this program is rustdoc, and only the real one is given the variable.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::{process, workspace};

/// Names the real rustdoc, to the copy of this program that stands in for it.
const REAL: &str = "XTASK_REAL_RUSTDOC";

/// Documents the published libraries with all their features. Gives each one's file.
pub(super) fn document() -> Result<Vec<PathBuf>> {
    let mut cargo = workspace::cargo();
    cargo.args(["doc", "--quiet", "--workspace", "--lib", "--no-deps", "--all-features"]);
    cargo.env(REAL, env::var_os("RUSTDOC").unwrap_or_else(|| "rustdoc".into())).env("RUSTDOC", env::current_exe()?);
    process::run("document the libraries", cargo.env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json"))?;

    let mut libraries = Vec::new();
    for entry in fs::read_dir(workspace::root().join("crates"))? {
        let entry = entry?;
        if entry.path().join("src/lib.rs").exists() {
            let library = entry.file_name().to_string_lossy().replace('-', "_");
            libraries.push(workspace::target_dir()?.join(format!("doc/{library}.json")));
        }
    }
    Ok(libraries)
}

/// Whether Cargo has started this program as its rustdoc.
pub(crate) fn is_asked_for() -> bool {
    env::var_os(REAL).is_some()
}

/// Runs the real rustdoc, unless it is for a package that is not published.
pub(crate) fn stand_in() -> Result<()> {
    let package = env::var_os("CARGO_MANIFEST_DIR");
    if package.is_some_and(|package| !Path::new(&package).parent().is_some_and(|dir| dir.ends_with("crates"))) {
        return Ok(());
    }
    let mut rustdoc = Command::new(env::var_os(REAL).unwrap_or_default());
    let status = rustdoc.args(env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1").status()?;
    ensure!(status.success(), "rustdoc failed ({status})");
    Ok(())
}
