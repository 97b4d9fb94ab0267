//! The two ends of a run. An argument may hold a password, so no error here repeats one.

use std::fmt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::address::Address;
use super::location::Location;
use crate::failure::{Exit, Result};

/// How much of the topic's name is in an id, which must leave room for the names of internal topics.
const TOPIC_IN_ID: usize = 100;

pub(super) struct Route {
    pub(super) direction: Direction,
    pub(super) topic: String,
    pub(super) system: System,
}

/// As Kafka sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

/// The end that is not Kafka.
pub(super) enum System {
    Files(Location),
    S3(Address),
    Postgres(Address),
    Http(Address),
}

impl Route {
    pub(super) fn parse(from: &str, to: &str) -> Result<Self> {
        let (direction, topic, other) = match (from.strip_prefix("topic:"), to.strip_prefix("topic:")) {
            (None, Some(topic)) => (Direction::In, topic, from),
            (Some(topic), None) => (Direction::Out, topic, to),
            _ => return Err(Exit::Usage.because("one end must be topic:NAME, and the other must not")),
        };
        if topic.is_empty() || other.is_empty() {
            return Err(Exit::Usage.because("an end has no name"));
        }
        Ok(Self { direction, topic: topic.into(), system: System::parse(other)? })
    }

    /// Runs resume by it, so what it is made from must never change.
    pub(super) fn id(&self) -> String {
        let way = if self.direction == Direction::In { "to" } else { "from" };
        let hash = xxh3_64(format!("{}\n{}", self.topic, self.system.identity()).as_bytes());
        format!("connect-{way}-{:.TOPIC_IN_ID$}-{hash:016x}", self.topic)
    }

    /// Where from and where to, for people.
    pub(super) fn ends(&self) -> [String; 2] {
        let (topic, system) = (format!("topic:{}", self.topic), self.system.to_string());
        if self.direction == Direction::In { [system, topic] } else { [topic, system] }
    }
}

impl System {
    fn parse(end: &str) -> Result<Self> {
        // One letter is a drive.
        let is_scheme = |word: &&str| word.len() > 1 && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '+');
        match end.split_once(':').map(|(word, _)| word).filter(is_scheme).map(str::to_ascii_lowercase).as_deref() {
            None if has_password(end) && !Path::new(end).exists() => Err(Exit::Usage
                .because("an end looks like a database's address; write postgres://USER@HOST/DATABASE?table=NAME")),
            None => Ok(Self::Files(Location::new(end)?)),
            Some("s3") => Address::new(end).map(Self::S3),
            Some("postgres" | "postgresql") => Address::new(end).map(Self::Postgres),
            Some("http" | "https") => Address::new(end).map(Self::Http),
            Some(other) => {
                let failure = Exit::Usage.because(format_args!("no connector is known for `{other}:`"));
                Err(failure.and("if that begins a path, write ./ before it"))
            }
        }
    }

    /// The same however it is spelled, and whatever its password.
    fn identity(&self) -> String {
        match self {
            Self::Files(location) => location.absolute().display().to_string(),
            Self::S3(address) => address.prefix(),
            Self::Postgres(address) => address.table(),
            Self::Http(address) => address.resource(),
        }
    }
}

/// As in libpq's `host=db password=…`, or a URL that has lost its scheme.
fn has_password(end: &str) -> bool {
    end.replace(' ', "").to_ascii_lowercase().contains("password=")
        || end.split_once('@').is_some_and(|(user, _)| user.get(2..).is_some_and(|it| it.contains(':')))
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(location) => location.fmt(f),
            Self::S3(address) => address.prefix().fmt(f),
            Self::Postgres(address) => address.table().fmt(f),
            Self::Http(address) => address.origin().fmt(f),
        }
    }
}
