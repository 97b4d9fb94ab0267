//! Reading what a dead letter's headers say.

use vltava_wire::TopicPartition;

use crate::{Headers, Origin};

/// Java's prefix for the headers that a dead letter gains.
pub(crate) const HEADER_PREFIX: &str = "__streams.errors.";

/// Why a record became a dead letter, and where it came from. Java's letters can be read too.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The name of the [`ErrorKind`](crate::ErrorKind), or of Java's exception.
    pub kind: String,
    /// The error.
    pub message: String,
    /// The error with its causes.
    pub trace: String,
    /// The input record, unless a punctuation failed.
    pub origin: Option<Origin>,
}

impl DeadLetter {
    /// What a record's headers say, or `None` if they are not a dead letter's.
    pub fn of(headers: &Headers) -> Option<Self> {
        let text = |name| headers.get(&format!("{HEADER_PREFIX}{name}")).map(String::from_utf8_lossy);
        let origin = || {
            let partition = TopicPartition::new(&*text("topic")?, text("partition")?.parse().ok()?);
            Some(Origin::new(partition, text("offset")?.parse().ok()?))
        };
        Some(Self {
            kind: text("exception")?.into(),
            message: text("message").unwrap_or_default().into(),
            trace: text("stacktrace").unwrap_or_default().into(),
            origin: origin(),
        })
    }
}
