//! Other targets: a static program for Linux runs, and the crates compile for Windows and macOS.
//!
//! `ring` and `zstd` hold C, so even `cargo check` needs a C compiler for the target.

use std::process::Command;

use anyhow::{Result, ensure};

use super::word_count::WordCount;
use super::{empty_dir, lean_cargo, lock_as_workspace, members};
use crate::{conda, process, workspace};

pub(super) fn run_static() -> Result<()> {
    const TARGET: &str = "x86_64-unknown-linux-musl";
    process::require("musl-gcc", "musl-tools")?;
    let library = workspace::root().join("crates/vltava").canonicalize()?;
    let user = WordCount::create("static", &format!("vltava = {{ path = '{}' }}", library.display()))?;
    lock_as_workspace(&user.dir)?;
    process::run("build for musl", cargo_for("build", TARGET)?.current_dir(&user.dir))?;

    let program = workspace::target_dir()?.join(TARGET).join("debug/word-count");
    let libraries = process::output("list the program's libraries", Command::new("ldd").arg(&program))?;
    ensure!(libraries.trim() == "statically linked", "the program needs libraries:\n{libraries}");
    user.check(&mut Command::new(program))
}

pub(super) fn check_windows() -> Result<()> {
    process::require("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64")?;
    process::run("compile for Windows", &mut check_for("x86_64-pc-windows-gnu")?)
}

/// Zig is the C compiler, since it brings macOS's headers.
pub(super) fn check_macos() -> Result<()> {
    let zig = conda::install("zig", &["zig=0.15.2"])?.join("zig");
    let mut check = check_for("aarch64-apple-darwin")?;
    check.env("TARGET_CC", format!("{} cc", zig.display())).env("TARGET_AR", format!("{} ar", zig.display()));
    // Zig does not know the name that `cc` gives the target. The last one counts.
    check.env("TARGET_CFLAGS", "--target=aarch64-macos").env("ZIG_GLOBAL_CACHE_DIR", empty_dir("zig-cache")?);
    process::run("compile for macOS", &mut check)
}

fn check_for(target: &str) -> Result<Command> {
    let mut check = cargo_for("check", target)?;
    check.args(["--locked", "--all-features"]).args(members::selection()?);
    Ok(check)
}

/// Has rustup add the target, if it is missing.
fn cargo_for(command: &str, target: &str) -> Result<Command> {
    process::run(&format!("add the target {target}"), Command::new("rustup").args(["target", "add", target]))?;
    let mut cargo = lean_cargo()?;
    cargo.args([command, "--target", target]);
    Ok(cargo)
}
