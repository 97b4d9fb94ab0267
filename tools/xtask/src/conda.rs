//! Programs from conda-forge, which micromamba fetches once into `target`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

/// Installs `packages` in the directory `name`, unless it holds just those, and gives the directory of their programs.
pub(crate) fn install(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let (dir, wanted) = (workspace::target_dir()?.join(name), packages.join(" "));
    let installed = dir.join("installed.txt");
    if !fs::read_to_string(&installed).is_ok_and(|held| held == wanted) {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        let mut mamba = Command::new("micromamba");
        mamba.args(["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]);
        process::run(&format!("install {wanted}"), mamba.arg(&dir).args(packages))?;
        fs::write(installed, wanted)?;
    }
    Ok(dir.join("bin"))
}
