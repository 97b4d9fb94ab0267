//! The word count that a newcomer runs first.

use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

/// What the example prints, with single spaces. Cargo builds it, since a run of these tests alone does not.
fn word_count(dir: &TempDir, arguments: &[&str]) -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    // The build script of `ring` watches these, so everything would be built again.
    let is_ours = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    std::env::vars().map(|(name, _)| name).filter(is_ours).for_each(|name| _ = cargo.env_remove(name));
    cargo.args(["run", "--quiet", "--manifest-path", env!("CARGO_MANIFEST_PATH"), "--example", "word_count", "--"]);
    let output = cargo.args(arguments).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.trim().into()).collect()
}

#[test]
fn a_second_run_adds_to_the_counts_and_another_cluster_has_its_own() {
    let dir = TempDir::new().unwrap();
    std::fs::write(dir.path().join("text"), "The river, the RIVER!\r\nTHE Řeka").unwrap();
    assert_eq!(word_count(&dir, &["text"]), ["3 the", "2 river", "1 řeka"]);
    assert_eq!(word_count(&dir, &["text"]), ["6 the", "4 river", "2 řeka"]);

    let rig = Rig::embedded();
    assert_eq!(word_count(&dir, &["text", &rig.bootstrap]), ["3 the", "2 river", "1 řeka"]);
    assert_eq!(rig.table(&Topic::new("word-counts")), tally("the the the river river řeka"));
}
