//! `vltava schemas`.

use std::path::PathBuf;

use serde_json::{Value, json};
use vltava::codec::Schema;
use vltava::codec::registry::{Client, Version};

use crate::failure::{Exit, Result};
use crate::output::Output;
use crate::schema_file::SchemaOptions;

pub(super) const EXAMPLES: &str = "\
Examples:
  vltava schemas --registry http://localhost:8081
  vltava schemas register orders-value order.proto --reference money.proto=proto/money.proto
  vltava schemas check orders-value order-v2.proto --reference money.proto=proto/money.proto
  vltava schemas show orders-value --version 1
  vltava schemas compatibility orders-value --set FULL";

const LEVELS: [&str; 7] =
    ["BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE", "NONE"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the names of all subjects (the default)
    List,
    /// Print the numbers of a subject's versions
    Versions {
        /// The subject, such as orders-value
        subject: String,
    },
    /// Print a schema
    Show {
        /// The subject, such as orders-value
        #[arg(required_unless_present = "id")]
        subject: Option<String>,
        /// The version [default: the latest]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// The id that records carry, in place of a subject
        #[arg(long, conflicts_with_all = ["subject", "version"])]
        id: Option<u32>,
    },
    /// Make a file the next version of a subject, unless it is a version already
    Register(Candidate),
    /// Say whether a file could be the next version of a subject, and if not, why
    Check(Candidate),
    /// Hide a subject or one of its versions. Its records stay readable
    Delete {
        /// The subject
        subject: String,
        /// Only this version
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// Remove it for good, so that its records may become unreadable
        #[arg(long)]
        permanent: bool,
    },
    /// Print or set the rule that new versions must keep
    Compatibility {
        /// The subject [default: the rule of subjects that have none of their own]
        subject: Option<String>,
        /// The new rule
        #[arg(long, value_name = "LEVEL", value_parser = LEVELS, ignore_case = true)]
        set: Option<String>,
    },
}

#[derive(clap::Args)]
struct Candidate {
    /// The subject, such as orders-value
    subject: String,
    /// The schema's file
    file: PathBuf,
    #[command(flatten)]
    options: SchemaOptions,
}

impl Args {
    pub(super) async fn run(self, registry: &Client, out: &mut Output) -> Result {
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let mut subjects = registry.subjects().await?;
                subjects.sort();
                out.report(json!(subjects), &subjects)
            }
            Action::Versions { subject } => {
                let numbers = registry.versions(&subject).await?;
                out.report(json!(numbers), numbers.iter().map(u32::to_string))
            }
            Action::Show { id: Some(id), .. } => show(&registry.schema(id).await?, json!({ "id": id }), out),
            Action::Show { subject, version, .. } => {
                let version = registry.version(&subject.unwrap_or_default(), version).await?;
                show(&version.schema, place(&version), out)
            }
            Action::Register(candidate) => candidate.register(registry, out).await,
            Action::Check(candidate) => candidate.check(registry, out).await,
            Action::Delete { subject, version, permanent } => {
                match permanent {
                    true => registry.delete_permanently(&subject, version).await?,
                    false => registry.delete(&subject, version).await?,
                }
                let part = version.map(|number| format!("version {number} of ")).unwrap_or_default();
                let json = json!({ "subject": subject, "version": version, "deleted": true, "permanent": permanent });
                out.report(json, [format!("deleted {part}subject `{subject}`")])
            }
            Action::Compatibility { subject, set } => {
                let level = match set.as_deref().map(str::to_uppercase) {
                    Some(level) => registry.set_compatibility(subject.as_deref(), &level).await.map(|()| level)?,
                    None => registry.compatibility(subject.as_deref()).await?,
                };
                out.report(json!({ "subject": subject, "compatibility": level }), [&level])
            }
        }
    }
}

impl Candidate {
    async fn register(self, registry: &Client, out: &mut Output) -> Result {
        let (subject, schema) = (&self.subject, self.options.load(&self.file)?);
        registry.register(subject, &schema).await?;
        let version = registry.look_up(subject, &schema).await?;
        let text = format!("version {} of subject `{subject}` has id {}", version.number, version.id);
        out.report(place(&version), [text])
    }

    async fn check(self, registry: &Client, out: &mut Output) -> Result {
        let (subject, file) = (&self.subject, self.file.display());
        let reasons = registry.obstacles(subject, &self.options.load(&self.file)?).await?;
        let json = json!({ "subject": subject, "compatible": reasons.is_empty(), "reasons": reasons });
        if reasons.is_empty() {
            return out.report(json, [format!("{file} is compatible with subject `{subject}`")]);
        }
        out.report(json, &reasons)?;
        Err(Exit::Refused.because(format_args!("{file} is not compatible with subject `{subject}`")))
    }
}

fn place(version: &Version) -> Value {
    json!({ "subject": version.subject, "version": version.number, "id": version.id })
}

/// As text it is the schema alone, fit for a file.
fn show(schema: &Schema, mut json: Value, out: &mut Output) -> Result {
    json["type"] = schema.kind().name().into();
    json["schema"] = schema.text().into();
    json["references"] = schema.references().map(|(name, _)| name).collect();
    out.report(json, schema.text().lines().map(|line| line.replace('\t', "    ")))
}
