//! Finding a schema under a subject, and adding it there.

use super::{Change, Definition, Id, Proposal, Scope, State, Version, check_subject};
use crate::limits;
use crate::refusal::{Code, Refusal, Result};

impl State {
    /// The version of `subject` that holds this schema.
    pub(crate) fn look_up(&self, subject: &str, proposal: &Proposal, scope: Scope) -> Result<Version<'_>> {
        let definition = self.examine(proposal, scope)?;
        self.require_subject(subject, scope)?;
        self.holder_in(subject, &definition, scope).ok_or_else(|| Code::SchemaNotFound.because("Schema not found"))
    }

    /// The id, if registering would change nothing. This makes no check that could be slow.
    pub(crate) fn registered(&self, subject: &str, proposal: &Proposal) -> Result<Option<Id>> {
        check_subject(subject)?;
        self.unchanged(subject, proposal, &self.examine(proposal, Scope::Live)?)
    }

    /// Plans a new version, unless a live one holds this schema. With `normalize`, a new schema loses its layout.
    pub(crate) fn register(&self, subject: &str, proposal: &Proposal, normalize: bool) -> Result<(Id, Option<Change>)> {
        let definition = self.examine(proposal, Scope::Live)?;
        if let Some(id) = self.unchanged(subject, proposal, &definition)? {
            return Ok((id, None));
        }
        let version = self.versions(subject, Scope::WithDeleted).next_back().map_or(1, |last| last.number + 1);
        check_choices(proposal, None, version)?;
        if self.version_count >= limits::VERSIONS {
            let limit = limits::VERSIONS;
            return Err(Code::NotPermitted
                .because(format_args!("The registry has its limit of {limit} versions. Delete some permanently.")));
        }
        let conflicts = self.conflicts_with_history(subject, &definition)?;
        if !conflicts.is_empty() {
            return Err(Code::Incompatible.because(format_args!(
                "Schema being registered is incompatible with an earlier schema for subject \"{subject}\" at the level \
                 {}: {}",
                self.level(Some(subject)).name(),
                conflicts.join("; ")
            )));
        }
        let (id, schema) = match self.ids.get(&definition.identity()) {
            Some(&id) => (id, None),
            None => (self.last_id + 1, Some(definition.saved(normalize))),
        };
        Ok((id, Some(Change::Register { subject: subject.into(), version, id, schema })))
    }

    fn unchanged(&self, subject: &str, proposal: &Proposal, definition: &Definition) -> Result<Option<Id>> {
        let Some(held) = self.holder_in(subject, definition, Scope::Live) else { return Ok(None) };
        check_choices(proposal, Some(held.id), held.number)?;
        Ok(Some(held.id))
    }

    fn holder_in(&self, subject: &str, definition: &Definition, scope: Scope) -> Option<Version<'_>> {
        let id = *self.ids.get(&definition.identity())?;
        self.versions(subject, scope).rfind(|version| version.id == id)
    }
}

/// A client may state the id or the version that it expects, but it does not choose them.
fn check_choices(proposal: &Proposal, id: Option<Id>, version: i32) -> Result<()> {
    if proposal.id.is_some_and(|chosen| chosen > 0 && Some(chosen) != id) {
        return Err(Code::NotPermitted.because("The registry chooses ids, and has no import mode. Leave `id` out."));
    }
    match proposal.version {
        Some(chosen @ 1..) if chosen != version => {
            Err(Refusal::invalid_schema(format_args!("its version would be {version}, not {chosen}")))
        }
        _ => Ok(()),
    }
}
