//! `vltava app diff`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use vltava::Manifest;

use super::Kafka;
use super::journal::{Journal, Recorded};
use crate::arguments::unreadable;
use crate::connection::Connection;
use crate::failure::{Exit, Result};
use crate::output::{Output, count};

pub(super) const EXAMPLES: &str = "\
It exits with 0 if the new version can replace the old in a rolling deploy, and with 5 if it cannot.

Examples:
  vltava app diff deployed.manifest next.manifest
  vltava app diff app:shop next.manifest -b localhost:9092";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The deployed version's manifest: a file, or app:ID for the one that an application has recorded
    old: PathBuf,

    /// The next version's manifest, in the same way
    new: PathBuf,
}

impl Args {
    pub(super) async fn run(self, connection: &Connection, out: &mut Output) -> Result {
        let mut kafka = None;
        let (old, new) =
            (load(&self.old, connection, &mut kafka).await?, load(&self.new, connection, &mut kafka).await?);
        let refusal = new.check_upgrade(&old).err().map(|error| error.to_string()).unwrap_or_default();
        let (changes, problems) = (new.changes_since(&old), Vec::from_iter(refusal.lines()));

        let mut text = Vec::new();
        for (before, now) in &changes {
            text.extend(before.iter().map(|line| format!("- {line}")).chain(now.iter().map(|it| format!("+ {it}"))));
        }
        text.extend(problems.iter().map(|problem| format!("! {problem}")));
        text.extend(problems.is_empty().then(|| format!("compatible, with {}", count(changes.len() as u64, "change"))));
        let changes = Vec::from_iter(changes.iter().map(|(before, now)| json!({ "old": before, "new": now })));
        let printed =
            out.report(json!({ "compatible": problems.is_empty(), "changes": changes, "problems": problems }), text);
        if problems.is_empty() {
            return printed;
        }
        // The verdict stands even if nobody reads the reasons.
        let _ = out.flush();
        let (new, old, reasons) = (self.new.display(), self.old.display(), count(problems.len() as u64, "reason"));
        Err(Exit::Refused.because(format_args!("{new} cannot replace {old} in a rolling deploy, for {reasons}")))
    }
}

/// It connects only if it must, and only once.
async fn load(source: &Path, connection: &Connection, kafka: &mut Option<Kafka>) -> Result<Manifest> {
    let Some(id) = source.to_str().and_then(|source| source.strip_prefix("app:")) else {
        let text = fs::read_to_string(source).map_err(|error| unreadable(source, &error))?;
        return text.parse().map_err(|error| Exit::BadData.because(error).at(source.display()));
    };
    let kafka = match kafka {
        Some(kafka) => kafka,
        None => kafka.insert(Kafka::connect(connection).await?),
    };
    match Journal::read(kafka, id).await?.recorded {
        Recorded::Manifest(manifest) => Ok(manifest),
        Recorded::Nothing => Err(Exit::NotFound.because(format_args!("application `{id}` has recorded no manifest"))),
        Recorded::Reset(_) => Err(Exit::NotFound
            .because(format_args!("application `{id}` has no manifest, since a reset has begun and not finished"))),
    }
}
