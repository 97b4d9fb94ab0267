//! Which earlier versions a new schema has to agree with, and in which direction.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Definition, Proposal, Scope, State, Version, Which};
use crate::limits;
use crate::refusal::{Code, Refusal, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Level {
    None,
    Backward,
    BackwardTransitive,
    Forward,
    ForwardTransitive,
    Full,
    FullTransitive,
}

impl Level {
    const ALL: [Self; 7] = [
        Self::None,
        Self::Backward,
        Self::BackwardTransitive,
        Self::Forward,
        Self::ForwardTransitive,
        Self::Full,
        Self::FullTransitive,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Backward => "BACKWARD",
            Self::BackwardTransitive => "BACKWARD_TRANSITIVE",
            Self::Forward => "FORWARD",
            Self::ForwardTransitive => "FORWARD_TRANSITIVE",
            Self::Full => "FULL",
            Self::FullTransitive => "FULL_TRANSITIVE",
        }
    }

    fn new_reads_old(self) -> bool {
        matches!(self, Self::Backward | Self::BackwardTransitive | Self::Full | Self::FullTransitive)
    }

    fn old_reads_new(self) -> bool {
        matches!(self, Self::Forward | Self::ForwardTransitive | Self::Full | Self::FullTransitive)
    }

    fn is_transitive(self) -> bool {
        matches!(self, Self::BackwardTransitive | Self::ForwardTransitive | Self::FullTransitive)
    }

    /// What this level has against `new` following `old`.
    fn conflicts(self, new: &Definition, old: Version<'_>) -> Result<Vec<String>> {
        let (number, mut conflicts) = (old.number, Vec::new());
        let mut add = |reader: &Definition, written: &Definition, direction: String| {
            let reasons = reader.schema.obstacles_to_reading(&written.schema).map_err(|error| {
                Refusal::invalid_schema(format_args!("it cannot be compared with version {number}: {error}"))
            })?;
            conflicts.extend(reasons.iter().take(limits::REASONS).map(|reason| format!("{direction}: {reason}")));
            Ok(())
        };
        if self.new_reads_old() {
            add(new, old.definition, format!("the new schema cannot read version {number}"))?;
        }
        if self.old_reads_new() {
            add(old.definition, new, format!("version {number} cannot read the new schema"))?;
        }
        Ok(conflicts)
    }
}

impl FromStr for Level {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Code::InvalidLevel.because(format_args!("'{name}' is not a compatibility level. They are {names}."))
        })
    }
}

impl State {
    /// What the subject's level has against a proposal: following one version, or else being registered.
    pub(crate) fn conflicts(&self, subject: &str, proposal: &Proposal, which: Option<Which>) -> Result<Vec<String>> {
        let old = match which {
            Some(Which::Latest) if !self.has_subject(subject, Scope::Live) => None,
            which => which.map(|which| self.find(subject, which, Scope::Live)).transpose()?,
        };
        let new = self.examine(proposal, Scope::Live)?;
        match old {
            Some(old) => self.level(Some(subject)).conflicts(&new, old),
            None => self.conflicts_with_history(subject, &new),
        }
    }

    /// The conflicts with the latest version that has any, among those that the subject's level cares about.
    pub(super) fn conflicts_with_history(&self, subject: &str, new: &Definition) -> Result<Vec<String>> {
        let level = self.level(Some(subject));
        for old in self.versions(subject, Scope::Live).rev().take(if level.is_transitive() { usize::MAX } else { 1 }) {
            let conflicts = level.conflicts(new, old)?;
            if !conflicts.is_empty() {
                return Ok(conflicts);
            }
        }
        Ok(Vec::new())
    }
}
