//! Holds the libraries to their baselines. `cargo xtask api` runs it, with rustdoc's JSON of each as the arguments.

mod listing;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let listings = listings(env::args_os().skip(1).map(PathBuf::from))?;
    let faults = Vec::from_iter(listings.iter().filter_map(|(path, text)| vltava_baseline::hold(path, text).err()));
    ensure!(faults.is_empty(), "{}", faults.join("\n\n"));
    Ok(())
}

/// Each baseline's path, and what it should hold. A library that is gone should hold nothing.
fn listings(documents: impl Iterator<Item = PathBuf>) -> Result<BTreeMap<String, String>> {
    let mut listings = BTreeMap::new();
    for entry in fs::read_dir(vltava_baseline::locate("api"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        listings.extend(name.starts_with("vltava").then(|| (format!("api/{name}"), String::new())));
    }
    for json in documents {
        let library = json.file_stem().with_context(|| format!("{} is no file", json.display()))?.to_string_lossy();
        listings.insert(format!("api/{}.txt", library.replace('_', "-")), listing::of(&library, &json)?);
    }
    Ok(listings)
}
