//! The steps by which the state moves. In JSON, they are the journal's entries.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definition::Saved;
use super::{Held, Id, Level, Slot, State};
use crate::refusal::{Refusal, Result};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// Adds a version. It brings its schema along if the id is new.
    Register {
        subject: String,
        version: i32,
        id: Id,
        schema: Option<Saved>,
    },
    Delete {
        subject: String,
        versions: Vec<i32>,
        permanent: bool,
    },
    /// Sets or clears the level of a subject, or else the global one.
    Configure {
        subject: Option<String>,
        level: Option<Level>,
    },
}

impl State {
    /// Fails only if `change` was not planned on this state. It parses no schema, so a start is quick, and a release
    /// with a stricter parser still serves what an earlier one accepted.
    pub(crate) fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Register { subject, version, id, schema } => {
                if let Some(saved) = schema {
                    let definition = Arc::new(self.restore(saved)?);
                    self.ids.insert(definition.identity(), id);
                    self.schemas.insert(id, Held { definition, holders: BTreeSet::new() });
                    self.last_id = self.last_id.max(id);
                }
                let slot = Slot { id, definition: self.schema(id)?.clone(), deleted: false };
                self.schemas.entry(id).and_modify(|held| _ = held.holders.insert((subject.clone(), version)));
                self.subjects.entry(subject).or_default().insert(version, slot);
                self.version_count += 1;
            }
            Change::Delete { subject, versions, permanent: false } => {
                let slots = self.subjects.get_mut(&subject).ok_or_else(|| Refusal::no_subject(&subject))?;
                for number in versions {
                    slots.entry(number).and_modify(|slot| slot.deleted = true);
                }
            }
            Change::Delete { subject, versions, permanent: true } => {
                let slots = self.subjects.get_mut(&subject).ok_or_else(|| Refusal::no_subject(&subject))?;
                for (number, slot) in versions.into_iter().filter_map(|number| slots.remove_entry(&number)) {
                    self.version_count -= 1;
                    let Some(held) = self.schemas.get_mut(&slot.id) else { continue };
                    held.holders.remove(&(subject.clone(), number));
                    if held.holders.is_empty() {
                        self.schemas.remove(&slot.id);
                        self.ids.remove(&slot.definition.identity());
                    }
                }
                if slots.is_empty() {
                    self.subjects.remove(&subject);
                    self.levels.remove(&Some(subject));
                }
            }
            Change::Configure { subject, level: Some(level) } => _ = self.levels.insert(subject, level),
            Change::Configure { subject, level: None } => _ = self.levels.remove(&subject),
        }
        Ok(())
    }
}
