//! What a user does with the repository's URL: depend on the library, and install the command.
//!
//! Both take the last commit, and not the files as they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::word_count::WordCount;
use super::{empty_dir, lean_cargo};
use crate::{process, workspace};

/// Builds the word count from nothing with Cargo's default profile, and prints what that and a small change cost.
pub(super) fn depend() -> Result<()> {
    let user = WordCount::create("from-git", &format!("vltava = {{ git = \"{}\" }}", url()?))?;
    process::run("fetch the dependencies", workspace::cargo().arg("fetch").current_dir(&user.dir))?;
    let mut tree = workspace::cargo();
    tree.args(["tree", "--edges=normal,build", "--prefix=none"]).current_dir(&user.dir);
    let tree = process::output("list the dependencies", &mut tree)?;
    let crates: BTreeSet<_> = tree.lines().skip(1).map(|line| line.trim_end_matches(" (*)")).collect();

    let clean = cpu_seconds_to_build(&user.dir)?;
    user.check(&mut Command::new(user.dir.join("target/debug/word-count")))?;

    let main = user.dir.join("src/main.rs");
    let source = fs::read_to_string(&main)?;
    let changed = source.replace("!word.is_empty()", "word.len() > 1");
    ensure!(changed != source, "the word count no longer has the filter that this step changes");
    fs::write(main, changed)?;
    let again = cpu_seconds_to_build(&user.dir)?;

    println!("{} crates; {clean:.0} CPU-seconds from nothing, and {again:.1} after changing a filter", crates.len());
    Ok(())
}

pub(super) fn install() -> Result<()> {
    let root = empty_dir("installed")?;
    let mut install = lean_cargo()?;
    install.args(["install", "--debug", "--locked", "--git", &url()?, "vltava-cli", "--root"]).arg(&root);
    process::run("install the command", &mut install)?;
    process::run("run the installed command", Command::new(root.join("bin/vltava")).arg("--version"))
}

fn url() -> Result<String> {
    Ok(format!("file://{}", workspace::root().canonicalize()?.display()))
}

/// The user and system time of `cargo build` and all its children.
fn cpu_seconds_to_build(dir: &Path) -> Result<f64> {
    const TIMED: &str = "TIMEFORMAT='%U %S'; { time cargo build --quiet --target-dir target 2>&3; } 3>&2 2>&1";
    let mut bash = Command::new("bash");
    let times = process::output("build the word count", bash.args(["-c", TIMED]).env("LC_ALL", "C").current_dir(dir))?;
    let seconds = times.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>();
    seconds.with_context(|| format!("`{times}` is not a time"))
}
