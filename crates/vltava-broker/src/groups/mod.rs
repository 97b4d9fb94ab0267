//! The group coordinator: classic groups, which live in memory, and their offsets, which live in a log.

mod group;
mod joining;
mod member;
mod offsets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::Notify;
use vltava_host::Host;
use vltava_wire::{BufferPool, ErrorCode};

pub(crate) use group::{Caller, Group};
pub(crate) use joining::Applicant;
pub(crate) use offsets::{Committed, Offsets, Place};

use crate::error::Result;
use crate::files::Files;
use crate::{limits, lock};

pub(crate) struct Coordinator {
    registry: Mutex<Registry>,
    deadlines_changed: Notify,
}

/// Groups and offsets share a lock, so that no commit lands after its generation has ended.
pub(crate) struct Registry {
    pub(crate) groups: BTreeMap<String, Group>,
    pub(crate) offsets: Offsets,
}

impl Coordinator {
    /// Every group that has offsets starts out empty.
    pub(crate) fn open(files: &Files, dir: PathBuf, pool: &BufferPool) -> Result<Self> {
        let (offsets, now) = (Offsets::open(files, dir, pool)?, files.host.now());
        let groups = offsets.groups().map(|id| (id.to_owned(), Group::new(now))).collect();
        Ok(Self { registry: Mutex::new(Registry { groups, offsets }), deadlines_changed: Notify::new() })
    }

    /// For whatever brings no group's deadline forward.
    pub(crate) fn lock(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    /// For whatever may bring a group's deadline forward.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Registry) -> T) -> T {
        let outcome = change(&mut self.lock());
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

    /// Acts on the deadlines that have passed, and gives the next.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.groups.retain(|id, group| {
            group.advance(now);
            !group.is_abandoned(now) || self.offsets.of(id).next().is_some()
        });
        self.groups.values().filter_map(Group::deadline).min()
    }
}

fn check_group_id(id: &str) -> Result<(), ErrorCode> {
    if (1..=limits::NAME_BYTES).contains(&id.len()) { Ok(()) } else { Err(ErrorCode::INVALID_GROUP_ID) }
}
