//! The group coordinator: classic groups and their offsets, which live in memory and have a journal each.

mod group;
mod joining;
mod member;
mod offsets;
mod saved;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::Notify;
use vltava_host::Host;
use vltava_wire::{BufferPool, ErrorCode};

pub(crate) use group::{Caller, Group};
pub(crate) use joining::Applicant;
pub(crate) use offsets::{Committed, Offsets};

use crate::error::Result;
use crate::files::Files;
use crate::journal::Journal;
use crate::log::Log;
use crate::topics::Place;
use crate::{limits, lock};
use saved::SavedGroup;

pub(crate) struct Coordinator {
    registry: Mutex<Registry>,
    deadlines_changed: Notify,
}

/// Groups and offsets share a lock, so that no commit lands after its generation has ended.
pub(crate) struct Registry {
    pub(crate) groups: BTreeMap<String, Group>,
    pub(crate) offsets: Offsets,
    journal: Journal,
}

impl Coordinator {
    pub(crate) fn open(files: &Files, dir: &Path, pool: &BufferPool) -> Result<Self> {
        let (offsets, mut saved) = (Offsets::open(files, dir, pool)?, BTreeMap::new());
        let journal = Journal::open(files, dir, "groups", pool, |id: String, group: Option<SavedGroup>| {
            saved.insert(id, group);
        })?;
        let now = files.host.now();
        let mut groups: BTreeMap<_, _> = offsets.groups().map(|id| (id.to_owned(), Group::new(now))).collect();
        groups.extend(saved.into_iter().filter_map(|(id, group)| Some((id, group?.restore(now)))));
        Ok(Self { registry: Mutex::new(Registry { groups, offsets, journal }), deadlines_changed: Notify::new() })
    }

    /// For whatever brings no group's deadline forward.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    /// For whatever may bring a group's deadline forward, or give it something to save.
    pub(crate) fn change<T>(&self, id: &str, change: impl FnOnce(&mut Registry) -> T) -> T {
        let mut registry = self.lock();
        let outcome = change(&mut registry);
        // A group can read from a full disk. It is saved before it next commits.
        let _ = registry.save(id);
        self.deadlines_changed.notify_one();
        outcome
    }

    /// Tells the groups the time whenever one of them has a deadline.
    pub(crate) async fn keep_time(&self, host: &Host) -> Infallible {
        loop {
            let deadline = self.lock().advance(host.now());
            match deadline {
                Some(deadline) => drop(host.before(deadline, self.deadlines_changed.notified()).await),
                None => self.deadlines_changed.notified().await,
            }
        }
    }
}

impl Registry {
    /// The group that a member claims to belong to.
    pub(crate) fn group(&mut self, id: &str) -> Result<&mut Group, ErrorCode> {
        check_group_id(id)?;
        self.groups.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    pub(crate) fn group_or_new(&mut self, id: &str, now: Instant) -> Result<&mut Group, ErrorCode> {
        check_group_id(id)?;
        if self.groups.len() >= limits::GROUPS && !self.groups.contains_key(id) {
            return Err(ErrorCode::POLICY_VIOLATION);
        }
        Ok(self.groups.entry(id.into()).or_insert_with(|| Group::new(now)))
    }

    /// One that claims no generation may commit for a group that does not exist yet.
    pub(crate) fn group_to_commit(
        &mut self,
        id: &str,
        caller: Caller<'_>,
        now: Instant,
    ) -> Result<&mut Group, ErrorCode> {
        match caller.generation {
            ..0 => self.group_or_new(id, now),
            _ => self.groups.get_mut(id).ok_or(ErrorCode::ILLEGAL_GENERATION),
        }
    }

    /// Commits at once, or with the transaction of the producer `pending`.
    pub(crate) fn commit(
        &mut self,
        id: &str,
        pending: Option<i64>,
        offsets: Vec<(Place, Committed)>,
    ) -> Result<(), ErrorCode> {
        // No start may bring back a generation that is older than an offset.
        self.save(id)?;
        self.offsets.commit(id, pending, offsets).map_err(|refusal| refusal.code)
    }

    pub(crate) fn delete(&mut self, id: &str) -> Result<(), ErrorCode> {
        if !self.groups.get(id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        self.offsets.delete_group(id).map_err(|refusal| refusal.code)?;
        write(&self.journal, id, None)?;
        self.groups.remove(id);
        Ok(())
    }

    pub(crate) fn logs(&self) -> [Arc<Mutex<Log>>; 2] {
        [self.offsets.journal.log(), self.journal.log()]
    }

    fn save(&mut self, id: &str) -> Result<(), ErrorCode> {
        self.groups.get_mut(id).map_or(Ok(()), |group| save(&self.journal, id, group))
    }

    /// Acts on the deadlines that have passed, and gives the next.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.groups.retain(|id, group| {
            group.advance(now);
            let _ = save(&self.journal, id, group);
            !group.is_abandoned(now) || self.offsets.has(id) || write(&self.journal, id, None).is_err()
        });
        self.groups.values().filter_map(Group::deadline).min()
    }
}

/// Of a group that is too large for one write, only the generation is kept.
fn save(journal: &Journal, id: &str, group: &mut Group) -> Result<(), ErrorCode> {
    if group.is_unsaved {
        let mut saved = SavedGroup::of(group);
        match write(journal, id, Some(&saved)) {
            Err(ErrorCode::INVALID_COMMIT_OFFSET_SIZE) => {
                saved.members.clear();
                write(journal, id, Some(&saved))
            }
            outcome => outcome,
        }?;
        group.is_unsaved = false;
    }
    Ok(())
}

fn write(journal: &Journal, id: &str, group: Option<&SavedGroup>) -> Result<(), ErrorCode> {
    journal.write([(id, group)]).map_err(|refusal| refusal.code)
}

pub(crate) fn check_group_id(id: &str) -> Result<(), ErrorCode> {
    if (1..=limits::NAME_BYTES).contains(&id.len()) { Ok(()) } else { Err(ErrorCode::INVALID_GROUP_ID) }
}
