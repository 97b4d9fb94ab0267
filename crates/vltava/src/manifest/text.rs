//! A manifest as text: a line that gives the format's version, and then one for each input, store and internal topic.
//!
//! ```text
//! vltava-manifest 1
//! input orders
//! source prices called=prices key=text values=i64
//! transit totals-repartition key=text values=json partitions=4
//! store totals kind=key-value key=text values=i32|i64 reflects=orders
//! store visits status=dropped
//! ```

use std::fmt;
use std::str::FromStr;

use super::{Entry, Manifest, Status};
use crate::topology::TopicName;
use crate::{Error, ErrorKind, Result};

const MAGIC: &str = "vltava-manifest";
const VERSION: u32 = 1;

/// What `vltava app reset` records in a manifest's place, so that no instance starts until it has finished.
const RESET: &str = "vltava-reset";

/// Any text, as one word that can stand in a list. Words are only ever compared and shown.
pub(super) fn word(text: &str) -> String {
    if text.is_empty() { "_".into() } else { text.replace(|c: char| c.is_whitespace() || c == '|', "_") }
}

pub(super) fn line(topic: &TopicName, entry: &Entry) -> String {
    let Entry { status, kind, key, values, partitions, topic_id, title, reflects } = entry;
    let status = match status {
        Status::InUse => "",
        Status::Draining => "draining",
        Status::Dropped => "dropped",
    };
    let fields = [
        ("status", status.into()),
        ("called", title.clone().unwrap_or_default()),
        ("kind", kind.clone()),
        ("key", key.clone()),
        ("values", values.join("|")),
        ("partitions", partitions.map(|count| count.to_string()).unwrap_or_default()),
        ("reflects", Vec::from_iter(reflects.iter().cloned()).join("|")),
        ("topic-id", topic_id.map(|id| format!("{id:032x}")).unwrap_or_default()),
    ];
    let subject = match topic {
        TopicName::Changelog(store) => format!("store {store}"),
        TopicName::Transit(name) => format!("transit {name}"),
        TopicName::User(name) => format!("source {name}"),
    };
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    given.fold(subject, |line, (name, value)| format!("{line} {name}={value}"))
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MAGIC} {VERSION}")?;
        self.inputs.iter().try_for_each(|input| writeln!(f, "input {input}"))?;
        self.entries.iter().try_for_each(|(topic, entry)| writeln!(f, "{}", line(topic, entry)))
    }
}

impl FromStr for Manifest {
    type Err = Error;

    /// A BOM, blank lines, and those that begin with `#`, are passed over.
    fn from_str(text: &str) -> Result<Self> {
        let refuse = |problem: String| Error::new(ErrorKind::Incompatible, problem);
        if text.starts_with(RESET) {
            return Err(refuse("a reset has begun and not finished; run `vltava app reset` again".into()));
        }
        let text = text.trim_start_matches('\u{feff}');
        let mut lines =
            text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        match lines.next().and_then(|first| first.strip_prefix(MAGIC)?.trim().parse().ok()) {
            Some(VERSION) => {}
            Some(newer @ VERSION..) => {
                return Err(refuse(format!(
                    "the manifest has format {newer}, and this release of Vltava knows only {VERSION}; use a newer release"
                )));
            }
            _ => return Err(refuse(format!("this is no manifest: it does not begin with `{MAGIC} {VERSION}`"))),
        }
        let mut manifest = Self::default();
        for line in lines {
            manifest.add(line).ok_or_else(|| refuse(format!("cannot read this line of the manifest: {line}")))?;
        }
        Ok(manifest)
    }
}

impl Manifest {
    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let topic = match (words.next()?, words.next()?) {
            ("input", name) => return (words.next().is_none() && self.inputs.insert(name.into())).then_some(()),
            ("store", name) => TopicName::Changelog(name.into()),
            ("transit", name) => TopicName::Transit(name.into()),
            ("source", name) => TopicName::User(name.into()),
            _ => return None,
        };
        let mut entry = Entry::default();
        for field in words {
            match field.split_once('=')? {
                ("status", "draining") => entry.status = Status::Draining,
                ("status", "dropped") => entry.status = Status::Dropped,
                ("called", title) => entry.title = Some(title.into()),
                ("kind", kind) => entry.kind = kind.into(),
                ("key", format) => entry.key = format.into(),
                ("values", formats) => entry.values = formats.split('|').map(Into::into).collect(),
                ("partitions", count) => entry.partitions = Some(count.parse().ok()?),
                ("reflects", inputs) => entry.reflects = inputs.split('|').map(Into::into).collect(),
                ("topic-id", id) => entry.topic_id = Some(u128::from_str_radix(id, 16).ok()?),
                _ => return None,
            }
        }
        let is_whole = entry.status == Status::Dropped || !entry.key.is_empty() && !entry.values.is_empty();
        (is_whole && self.entries.insert(topic, entry).is_none()).then_some(())
    }
}
