//! The word count as a user's own crate, outside the workspace.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{process, workspace};

pub(super) struct WordCount {
    pub(super) dir: PathBuf,
}

impl WordCount {
    /// Makes the crate. Its manifest ends with `dependencies`.
    pub(super) fn create(name: &str, dependencies: &str) -> Result<Self> {
        let dir = super::empty_dir(name)?;
        let package = "[package]\nname = \"word-count\"\nedition = \"2024\"\n\n[workspace]\n";
        fs::write(dir.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependencies}\n"))?;
        fs::create_dir(dir.join("src"))?;
        let source = fs::read(workspace::root().join("crates/vltava/examples/word_count.rs"))?;
        fs::write(dir.join("src/main.rs"), source)?;
        Ok(Self { dir })
    }

    /// Fails unless `program`, which runs this crate, counts a text correctly.
    pub(super) fn check(&self, program: &mut Command) -> Result<()> {
        fs::write(self.dir.join("text"), "The river, the city\nand the river.\n")?;
        let counts = process::output("count words", program.arg("text").current_dir(&self.dir))?;
        let found = counts.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(found == "3 the 2 river 1 and 1 city", "the counts are wrong:\n{counts}");
        Ok(())
    }
}
