//! The archives that would be published hold the licence, compile on their own, and are enough to run a user's crate.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::word_count::WordCount;
use super::{empty_dir, lean_cargo, lock_as_workspace, members};
use crate::{process, workspace};

/// Cargo's own verification is left out: it takes siblings from a registry, and trusts what it has cached of their version.
pub(super) fn make() -> Result<()> {
    let package = ["package", "--workspace", "--quiet", "--locked", "--allow-dirty", "--no-verify"];
    process::run("make the archives", lean_cargo()?.args(package))
}

pub(super) fn check() -> Result<()> {
    make()?;

    let (unpacked, mut patches) = (empty_dir("unpacked")?, String::new());
    for member in members::published()? {
        let stem = format!("{}-{}", member.name, member.version);
        let archive = workspace::target_dir()?.join(format!("package/{stem}.crate"));
        // An archive's files all have one old date. `-m` gives them today's, so that Cargo builds them again.
        process::run("unpack an archive", Command::new("tar").arg("-xmzf").arg(archive).current_dir(&unpacked))?;
        for file in ["LICENSE", "README.md"] {
            ensure!(unpacked.join(&stem).join(file).is_file(), "{stem} has no {file}");
        }
        patches += &format!("{} = {{ path = \"../unpacked/{stem}\" }}\n", member.name);
    }
    let dependencies = format!("vltava = \"{}\"\n\n[patch.crates-io]\n{patches}", env!("CARGO_PKG_VERSION"));
    let user = WordCount::create("from-archives", &dependencies)?;
    lock_as_workspace(&user.dir)?;
    user.check(lean_cargo()?.args(["run", "--quiet", "--"]))?;

    let manifest = format!("[workspace]\nresolver = \"3\"\nmembers = [\"vltava*\"]\n\n[patch.crates-io]\n{patches}");
    fs::write(unpacked.join("Cargo.toml"), manifest)?;
    lock_as_workspace(&unpacked)?;
    process::run("compile the archives", lean_cargo()?.args(["check", "--all-features"]).current_dir(unpacked))
}
