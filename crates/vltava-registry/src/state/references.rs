//! References, which lead from a schema to versions of subjects.
//!
//! A reference is to a version that exists, and which cannot be removed while the reference does, so there are no
//! cycles. There can be exponentially many paths, so nothing here follows paths.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use vltava_codec::Schema;

use super::{Id, Scope, State, Version, Which};
use crate::limits;
use crate::refusal::{Refusal, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub(super) name: String,
    pub(super) subject: String,
    pub(super) version: i32,
}

impl State {
    /// The schemas that refer to one version, in order.
    pub(crate) fn referrers(&self, target: Version<'_>, scope: Scope) -> Vec<Id> {
        let to_target =
            |reference: &Reference| reference.subject == target.subject && reference.version == target.number;
        let ids = self.references().filter(|(_, reference)| to_target(reference)).map(|(id, _)| id);
        let mut ids: Vec<_> = ids.filter(|&id| self.holders(id, scope).next().is_some()).collect();
        ids.dedup();
        ids
    }

    /// Every reference, after the schema that makes it.
    pub(super) fn references(&self) -> impl Iterator<Item = (Id, &Reference)> {
        self.schemas.iter().flat_map(|(&id, held)| held.definition.references.iter().map(move |each| (id, each)))
    }

    /// Checks that each target is in `scope`, and replaces -1 with the number of the latest version.
    pub(super) fn pin(&self, references: &[Reference], scope: Scope) -> Result<Vec<Reference>> {
        if references.len() > limits::REFERENCES {
            return Err(too_many());
        }
        let pinned = |reference| Ok(Reference { version: self.target(reference, scope)?.number, ..reference.clone() });
        references.iter().map(pinned).collect()
    }

    /// Adds the targets to `schema`, and gives the length of its longest chain of references.
    pub(super) fn link(&self, mut schema: Schema, references: &[Reference]) -> Result<(Schema, usize)> {
        let mut depth = 0;
        for reference in references {
            let target = self.target(reference, Scope::WithDeleted)?.definition;
            if target.kind() != schema.kind() {
                let (name, found, wanted) = (&reference.name, target.kind(), schema.kind());
                return Err(Refusal::invalid_schema(format_args!("the reference '{name}' is {found}, not {wanted}")));
            }
            schema = schema.with_reference(&reference.name, target.schema.clone());
            depth = depth.max(target.depth + 1);
        }
        Ok((schema, depth))
    }

    /// Holds all that `references` lead to within the limits.
    pub(super) fn check_reach(&self, references: &[Reference], depth: usize) -> Result<()> {
        if depth > limits::REFERENCE_DEPTH {
            let limit = limits::REFERENCE_DEPTH;
            return Err(Refusal::invalid_schema(format_args!("its references are more than {limit} deep")));
        }
        let (mut pending, mut seen, mut bytes) = (Vec::from_iter(references), BTreeSet::new(), 0);
        while let Some(reference) = pending.pop() {
            if seen.insert(reference) {
                let target = self.target(reference, Scope::WithDeleted)?.definition;
                bytes += target.schema.text().len();
                if seen.len() > limits::REFERENCES || bytes > limits::REFERENCED_BYTES {
                    return Err(too_many());
                }
                pending.extend(&target.references);
            }
        }
        Ok(())
    }

    fn target(&self, Reference { name, subject, version }: &Reference, scope: Scope) -> Result<Version<'_>> {
        let which = if *version == -1 { Which::Latest } else { Which::Number(*version) };
        self.find(subject, which, scope).map_err(|_| {
            Refusal::invalid_schema(format_args!(
                "the reference '{name}' is to version {version} of subject '{subject}', which is unknown or deleted"
            ))
        })
    }
}

fn too_many() -> Refusal {
    let (count, bytes) = (limits::REFERENCES, limits::REFERENCED_BYTES);
    Refusal::invalid_schema(format_args!("its references lead to more than {count} schemas or {bytes} bytes"))
}
