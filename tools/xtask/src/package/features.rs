//! Each published crate compiles without warnings with no feature, and with each feature alone.
//!
//! A build of the whole workspace hides such faults, since it turns on whatever any member asks for.

use anyhow::Result;

use super::members;
use crate::{process, workspace};

pub(super) fn check() -> Result<()> {
    for member in members::published()? {
        let features = member.features.iter().map(String::as_str).filter(|&feature| feature != "default");
        for feature in [""].into_iter().chain(features) {
            let goal = format!("{} with the features [{feature}]", member.name);
            println!("{goal}");
            let mut clippy = workspace::cargo();
            clippy.args(["clippy", "--quiet", "--locked", "--package", &member.name]);
            clippy.args(["--no-default-features", "--features", feature, "--", "-D", "warnings"]);
            process::run(&format!("compile {goal}"), &mut clippy)?;
        }
    }
    Ok(())
}
