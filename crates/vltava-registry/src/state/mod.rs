//! What the registry knows, with no HTTP and no disk.
//!
//! A schema has an id, and lives for as long as any version of any subject holds it, even a soft-deleted one. Whatever
//! would alter the state is planned first, as a [`Change`], which can be written down before it is applied.

mod change;
mod compatibility;
mod definition;
mod deletion;
mod references;
mod registration;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use change::Change;
pub(crate) use compatibility::Level;
use definition::Identity;
pub(crate) use definition::{Definition, Proposal};

use crate::limits;
use crate::refusal::{Code, Refusal, Result};

/// A schema's id. Like a version's number it is positive, and Java's `int`.
pub(crate) type Id = i32;

#[derive(Clone, Default)]
pub(crate) struct State {
    schemas: BTreeMap<Id, Held>,
    ids: HashMap<Identity, Id>,
    /// No subject here is empty.
    subjects: BTreeMap<String, BTreeMap<i32, Slot>>,
    /// The global level is under `None`.
    levels: BTreeMap<Option<String>, Level>,
    last_id: Id,
    version_count: usize,
}

/// A schema, and the subjects and numbers of the versions that hold it.
#[derive(Clone)]
struct Held {
    definition: Arc<Definition>,
    holders: BTreeSet<(String, i32)>,
}

#[derive(Clone)]
struct Slot {
    id: Id,
    definition: Arc<Definition>,
    deleted: bool,
}

/// One version of a subject.
#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub(crate) subject: &'a str,
    pub(crate) number: i32,
    pub(crate) id: Id,
    pub(crate) definition: &'a Definition,
    pub(crate) deleted: bool,
}

/// Whether soft-deleted versions count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Live,
    WithDeleted,
}

impl Scope {
    fn admits(self, version: &Version<'_>) -> bool {
        self == Self::WithDeleted || !version.deleted
    }
}

/// How a request names a version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Which {
    /// The highest that is not deleted.
    Latest,
    Number(i32),
}

impl FromStr for Which {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            Ok(-1) => Ok(Self::Latest),
            _ if text.eq_ignore_ascii_case("latest") => Ok(Self::Latest),
            _ => Err(Code::InvalidVersion
                .because(format_args!("'{text}' is not a version: give a number from 1 to {}, or latest.", i32::MAX))),
        }
    }
}

impl State {
    /// The subjects that start with `prefix`, in order.
    pub(crate) fn subjects<'a>(&'a self, prefix: &'a str, scope: Scope) -> impl Iterator<Item = &'a str> {
        let names = self.subjects.keys().map(String::as_str);
        names.filter(move |name| name.starts_with(prefix) && self.has_subject(name, scope))
    }

    pub(crate) fn has_subject(&self, subject: &str, scope: Scope) -> bool {
        self.versions(subject, scope).next_back().is_some()
    }

    pub(crate) fn require_subject(&self, subject: &str, scope: Scope) -> Result<()> {
        if self.has_subject(subject, scope) { Ok(()) } else { Err(Refusal::no_subject(subject)) }
    }

    /// A subject's versions, from the oldest. An unknown subject has none.
    pub(crate) fn versions<'a>(
        &'a self,
        subject: &str,
        scope: Scope,
    ) -> impl DoubleEndedIterator<Item = Version<'a>> + use<'a> {
        let subject = self.subjects.get_key_value(subject).into_iter();
        let all = subject.flat_map(|(name, slots)| slots.iter().map(move |(&number, slot)| slot.at(name, number)));
        all.filter(move |version| scope.admits(version))
    }

    pub(crate) fn version(&self, subject: &str, which: Which, scope: Scope) -> Result<Version<'_>> {
        self.find(subject, which, scope).or_else(|missing| self.require_subject(subject, scope).and(Err(missing)))
    }

    /// Like [`State::version`], but an unknown subject merely lacks the version.
    fn find(&self, subject: &str, which: Which, scope: Scope) -> Result<Version<'_>> {
        let (found, number) = match which {
            Which::Latest => (self.versions(subject, Scope::Live).next_back(), -1),
            Which::Number(number) => (self.numbered(subject, number).filter(|version| scope.admits(version)), number),
        };
        found.ok_or_else(|| Code::VersionNotFound.because(format_args!("Version {number} not found.")))
    }

    fn numbered(&self, subject: &str, number: i32) -> Option<Version<'_>> {
        let (name, slots) = self.subjects.get_key_value(subject)?;
        Some(slots.get(&number)?.at(name, number))
    }

    pub(crate) fn schema(&self, id: Id) -> Result<&Arc<Definition>> {
        self.schemas.get(&id).map(|held| &held.definition).ok_or_else(|| Refusal::no_schema(id))
    }

    /// The versions that hold a schema, by subject and number.
    pub(crate) fn holders(&self, id: Id, scope: Scope) -> impl Iterator<Item = Version<'_>> {
        let holders = self.schemas.get(&id).into_iter().flat_map(|held| &held.holders);
        let versions = holders.filter_map(|(subject, number)| self.numbered(subject, *number));
        versions.filter(move |version| scope.admits(version))
    }

    pub(crate) fn last_id(&self) -> Id {
        self.last_id
    }

    /// The level that was set for a subject, or else for all.
    pub(crate) fn own_level(&self, subject: Option<&str>) -> Option<Level> {
        self.levels.get(&subject.map(Into::into)).copied()
    }

    /// The level in force.
    pub(crate) fn level(&self, subject: Option<&str>) -> Level {
        self.own_level(subject).or(self.own_level(None)).unwrap_or(Level::Backward)
    }
}

impl Slot {
    fn at<'a>(&'a self, subject: &'a str, number: i32) -> Version<'a> {
        Version { subject, number, id: self.id, definition: &self.definition, deleted: self.deleted }
    }
}

/// Checks a name that is about to be stored.
pub(crate) fn check_subject(subject: &str) -> Result<()> {
    if subject.is_empty() || subject.len() > limits::SUBJECT_BYTES || subject.contains(char::is_control) {
        let limit = limits::SUBJECT_BYTES;
        return Err(Code::InvalidSubject
            .because(format_args!("A subject's name must have 1 to {limit} bytes, and no control characters.")));
    }
    Ok(())
}
