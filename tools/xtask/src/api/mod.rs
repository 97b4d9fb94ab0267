//! Holds each published library's API to its baseline in `api/`, and rewrites all the baselines.

mod listing;
pub(crate) mod rustdoc;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Error, Result, ensure};

use crate::{process, workspace};

pub(crate) fn check() -> Result<()> {
    let listings = listings()?;
    let faults = Vec::from_iter(listings.iter().filter_map(|(path, text)| vltava_baseline::compare(path, text).err()));
    ensure!(faults.is_empty(), "{}", faults.join("\n\n"));
    Ok(())
}

pub(crate) fn update_libraries() -> Result<()> {
    listings()?.iter().try_for_each(|(path, text)| vltava_baseline::write(path, text).map_err(Error::msg))
}

/// Also has the tests rewrite the baselines that they keep. Each such test has `baseline` in its name.
pub(crate) fn update() -> Result<()> {
    update_libraries()?;
    // With fewer packages, the features would differ from those of `cargo test --workspace`, and nothing be shared.
    let tests = ["test", "--quiet", "--workspace", "--lib", "--bin=vltava", "--test=integration", "baseline"];
    process::run("rewrite the tests' baselines", workspace::cargo().args(tests).env(vltava_baseline::UPDATE, "1"))
}

/// Each baseline's path, and what it should hold. A library that is gone should hold nothing.
fn listings() -> Result<BTreeMap<String, String>> {
    let mut listings = BTreeMap::new();
    for entry in fs::read_dir(workspace::root().join("api"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        listings.extend(name.starts_with("vltava").then(|| (format!("api/{name}"), String::new())));
    }
    for (package, json) in rustdoc::document()? {
        listings.insert(format!("api/{package}.txt"), listing::of(&package.replace('-', "_"), &json)?);
    }
    Ok(listings)
}
