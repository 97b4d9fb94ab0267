//! Compares what the code offers with the committed lists of what is promised, in `api/`.
//!
//! Each line is a promise. One of the form `SUBJECT => a, b` is a promise for each of `a` and `b`, so that adding a third
//! breaks nothing. Paths are from the workspace's root.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// With this variable set, a file is rewritten and not checked.
const UPDATE: &str = "UPDATE_BASELINES";

const REMEDY: &str = "run `cargo xtask api --update` and commit the result";

/// A line that promises each of `members` of its `subject`, or just the subject if there are none.
pub fn line(subject: &str, members: impl IntoIterator<Item: Into<String>>) -> String {
    let members = Vec::from_iter(BTreeSet::from_iter(members.into_iter().map(Into::into)));
    if members.is_empty() { subject.into() } else { format!("{subject} => {}", members.join(", ")) }
}

/// The file's text, which is empty if there is no such file.
pub fn read(path: &str) -> Result<String, String> {
    match fs::read_to_string(locate(path)) {
        Ok(text) => Ok(text.replace("\r\n", "\n")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(format!("cannot read {path}: {error}")),
    }
}

/// Replaces the file's text, if it differs. An unchanged file keeps its time, so nothing that includes it is built again.
fn write(path: &str, text: &str) -> Result<(), String> {
    if read(path)? == text {
        return Ok(());
    }
    fs::write(locate(path), text).map_err(|error| format!("cannot write {path}: {error}"))
}

/// Fails, with what has gone and what is new, unless `text` makes the promises that the file does. When
/// baselines are being updated, it rewrites the file instead.
pub fn hold(path: &str, text: &str) -> Result<(), String> {
    settle(path, text, |committed| differences(path, committed, text))
}

/// For a test: holds `lines` to the list of promises at `path`.
#[track_caller]
pub fn assert_promises(path: &str, lines: impl IntoIterator<Item: AsRef<str>>) {
    let text = String::from_iter(lines.into_iter().map(|line| format!("{}\n", line.as_ref())));
    assert_ok(hold(path, &text));
}

/// For a test: holds the file at `path` to the `text` that is generated for it.
#[track_caller]
pub fn assert_generated(path: &str, text: &str) {
    assert_ok(settle(path, text, |committed| match committed == text {
        true => Ok(()),
        false => Err(format!("{path} is not what the code generates: {REMEDY}")),
    }));
}

fn settle(path: &str, text: &str, check: impl FnOnce(&str) -> Result<(), String>) -> Result<(), String> {
    if env::var_os(UPDATE).is_some() { write(path, text) } else { check(&read(path)?) }
}

#[track_caller]
fn assert_ok(outcome: Result<(), String>) {
    assert!(outcome.is_ok(), "{}", outcome.err().unwrap_or_default());
}

/// Where a path from the workspace's root leads.
pub fn locate(path: &str) -> PathBuf {
    // Cargo tells a running test where its package is, which may not be where it was built. Every package is two deep.
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("../..").join(path)
}

fn promises(text: &str) -> BTreeSet<String> {
    let mut promises = BTreeSet::new();
    for line in text.lines() {
        let (subject, members) = line.split_once(" => ").unwrap_or((line, ""));
        promises.insert(subject.into());
        promises.extend(members.split_terminator(", ").map(|member| format!("{subject} => {member}")));
    }
    promises
}

fn differences(path: &str, committed: &str, current: &str) -> Result<(), String> {
    let (committed, current) = (promises(committed), promises(current));
    let gone = String::from_iter(committed.difference(&current).map(|line| format!("\n  - {line}")));
    let new = String::from_iter(current.difference(&committed).map(|line| format!("\n  + {line}")));
    match (gone.is_empty(), new.is_empty()) {
        (true, true) => Ok(()),
        (true, false) => Err(format!("{path} lacks what is new:{new}\nTo promise it, {REMEDY}.")),
        (false, _) => Err(format!(
            "this is a break: what {path} promises has been removed or changed:{gone}{new}\n\
             Bring it back. Or, for a release that may break its users, {REMEDY}."
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_removed_or_changed_is_a_break() {
        for current in ["b => x, y", "A\nb => x, y", "a\nb => x", "a\nb"] {
            let message = differences("list", "a\nb => x, y", current).unwrap_err();
            assert!(message.starts_with("this is a break"), "{message}");
        }
    }

    #[test]
    fn what_is_added_only_asks_for_an_update() {
        for (current, new) in [("a\nb => x\nc", "c"), ("a\nb => w, x", "b => w"), ("a => z\nb => x", "a => z")] {
            let message = differences("list", "a\nb => x", current).unwrap_err();
            assert!(message.contains(&format!("+ {new}\n")) && message.contains("--update"), "{message}");
            assert!(!message.contains("break"), "{message}");
        }
        assert_eq!(differences("list", "a\nb => x, y", "b => y, x\na\n"), Ok(()));
    }
}
