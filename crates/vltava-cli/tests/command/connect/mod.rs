//! `vltava connect`.

mod ends;
mod http;
mod reading;
mod resuming;
mod schemas;
mod writing;

use std::fs;

use crate::support::Dev;

/// The text of the files that match a pattern, in the order of their names.
fn written(dev: &Dev, pattern: &str) -> Vec<String> {
    let files = glob::glob(&format!("{}/{pattern}", dev.dir.path().display())).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap()).unwrap()).collect()
}
