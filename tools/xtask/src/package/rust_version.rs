//! The workspace compiles with the oldest Rust that its `rust-version` admits.

use std::process::Command;

use anyhow::Result;

use super::members;
use crate::{process, workspace};

/// Every member inherits the workspace's, as this one does.
const OLDEST: &str = env!("CARGO_PKG_RUST_VERSION");

pub(super) fn check() -> Result<()> {
    let version = process::output("ask for Rust's version", Command::new("rustc").arg("--version"))?;
    if is_release(&version, OLDEST) {
        println!("the compiler is Rust {OLDEST}, so every build checks it");
        return Ok(());
    }
    let install = ["toolchain", "install", OLDEST, "--profile=minimal", "--no-self-update"];
    process::run(&format!("install Rust {OLDEST}"), Command::new("rustup").args(install))?;
    let mut check = Command::new("rustup");
    check.args(["run", OLDEST, "cargo", "check", "--locked", "--all-features"]).args(members::selection()?);
    process::run(&format!("compile with Rust {OLDEST}"), check.current_dir(workspace::root()))
}

/// Whether `rustc --version` names a stable release of this number, or a patch of it.
fn is_release(version: &str, number: &str) -> bool {
    let found = version.split(' ').nth(1).unwrap_or_default();
    !found.contains('-') && format!("{found}.").starts_with(&format!("{number}."))
}

#[cfg(test)]
mod tests {
    use super::is_release;

    #[test]
    fn only_the_release_and_its_patches_stand_for_it() {
        assert!(is_release("rustc 1.95.0 (59807616e 2026-04-14)", "1.95"));
        assert!(is_release("rustc 1.95.1 (59807616e 2026-04-14)", "1.95.1"));
        for other in ["rustc 1.96.0", "rustc 1.950.0", "rustc 1.95.0-nightly", ""] {
            assert!(!is_release(other, "1.95"), "{other}");
        }
    }
}
