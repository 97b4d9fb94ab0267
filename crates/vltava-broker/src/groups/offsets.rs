//! Committed offsets, and those that wait for a transaction: all in memory, and in a journal for the next start.
//!
//! A commit is one write, so it is whole or absent. Offsets belong to a topic's id, so those of a deleted topic mean
//! nothing to its successor, even if a crash comes before they are removed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use vltava_wire::{BufferPool, Uuid};

use crate::error::Result;
use crate::files::Files;
use crate::journal::Journal;
use crate::limits;
use crate::refusal::Refusal;
use crate::topics::Place;

/// So many changes fit one write, however long the group's name.
const CHANGES_PER_WRITE: usize = 512;
const _: () =
    assert!(CHANGES_PER_WRITE * (limits::NAME_BYTES + limits::OFFSET_METADATA_BYTES + 100) < limits::COMMIT_BYTES);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Committed {
    pub(crate) offset: i64,
    pub(crate) leader_epoch: i32,
    pub(crate) metadata: String,
}

/// What an offset is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Slot {
    place: Place,
    /// The producer whose transaction it waits for.
    pending: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    committed: Committed,
    /// Of two offsets, the one that arrived later holds, even if the other's transaction ends after that.
    arrival: i64,
}

type Table = BTreeMap<String, BTreeMap<Slot, Entry>>;

pub(crate) struct Offsets {
    table: Table,
    pub(super) journal: Journal,
}

impl Offsets {
    pub(super) fn open(files: &Files, dir: &Path, pool: &BufferPool) -> Result<Self> {
        let mut table = Table::new();
        let apply = |(group, slot): (String, Slot), entry| set(&mut table, &group, slot, entry);
        let journal = Journal::open(files, dir, "offsets", pool, apply)?;
        Ok(Self { table, journal })
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &str> {
        self.table.keys().map(String::as_str)
    }

    /// Whether the group has any offsets, pending ones included.
    pub(super) fn has(&self, group: &str) -> bool {
        self.table.contains_key(group)
    }

    pub(crate) fn get(&self, group: &str, place: Place) -> Option<&Committed> {
        Some(&self.table.get(group)?.get(&Slot { place, pending: None })?.committed)
    }

    /// The places for which the group has committed.
    pub(crate) fn places(&self, group: &str) -> impl Iterator<Item = Place> {
        self.entries(group).filter(|(slot, _)| slot.pending.is_none()).map(|(slot, _)| slot.place)
    }

    /// Whether a transaction may yet change the offset.
    pub(crate) fn is_pending(&self, group: &str, place: Place) -> bool {
        let slots = Slot { place, pending: Some(i64::MIN) }..=Slot { place, pending: Some(i64::MAX) };
        self.table.get(group).is_some_and(|offsets| offsets.range(slots).next().is_some())
    }

    /// Every group and producer id for which offsets are pending.
    pub(crate) fn open_transactions(&self) -> impl Iterator<Item = (&str, i64)> {
        self.groups().flat_map(|group| self.entries(group).filter_map(move |(slot, _)| Some((group, slot.pending?))))
    }

    /// Commits at once, or with the transaction of the producer `pending`.
    pub(super) fn commit(
        &mut self,
        group: &str,
        pending: Option<i64>,
        offsets: Vec<(Place, Committed)>,
    ) -> Result<(), Refusal> {
        let arrival = self.journal.position();
        let change = |(place, committed)| (Slot { place, pending }, Some(Entry { committed, arrival }));
        self.write(group, &offsets.into_iter().map(change).collect::<Vec<_>>())
    }

    /// Commits or drops a producer's pending offsets. After a failure or a crash, calling it again finishes the work.
    pub(crate) fn end_transaction(&mut self, group: &str, producer_id: i64, commit: bool) -> Result<(), Refusal> {
        let mut changes = Vec::new();
        for (&slot, entry) in self.entries(group).filter(|(slot, _)| slot.pending == Some(producer_id)) {
            let settled = Slot { pending: None, ..slot };
            let present = self.table.get(group).and_then(|offsets| offsets.get(&settled));
            if commit && present.is_none_or(|present| present.arrival < entry.arrival) {
                changes.push((settled, Some(entry.clone())));
            }
            changes.push((slot, None));
        }
        changes.chunks(CHANGES_PER_WRITE).try_for_each(|chunk| self.write(group, chunk))
    }

    pub(super) fn delete_group(&mut self, group: &str) -> Result<(), Refusal> {
        let deletions: Vec<_> = self.entries(group).map(|(&slot, _)| (slot, None)).collect();
        deletions.chunks(CHANGES_PER_WRITE).try_for_each(|chunk| self.write(group, chunk))
    }

    /// Drops the offsets of topics that are gone. If the disk refuses, the next start drops them again.
    pub(crate) fn retain_topics(&mut self, exists: impl Fn(Uuid) -> bool) {
        for group in self.table.keys().cloned().collect::<Vec<_>>() {
            let orphans = self.entries(&group).filter(|(slot, _)| !exists(Uuid(slot.place.topic_id)));
            let deletions: Vec<_> = orphans.map(|(&slot, _)| (slot, None)).collect();
            if deletions.chunks(CHANGES_PER_WRITE).try_for_each(|chunk| self.write(&group, chunk)).is_err() {
                deletions.into_iter().for_each(|(slot, _)| set(&mut self.table, &group, slot, None));
            }
        }
    }

    fn entries(&self, group: &str) -> impl Iterator<Item = (&Slot, &Entry)> {
        self.table.get(group).into_iter().flatten()
    }

    fn write(&mut self, group: &str, changes: &[(Slot, Option<Entry>)]) -> Result<(), Refusal> {
        self.journal.write(changes.iter().map(|(slot, entry)| ((group, slot), entry.as_ref())))?;
        changes.iter().for_each(|(slot, entry)| set(&mut self.table, group, *slot, entry.clone()));
        Ok(())
    }
}

fn set(table: &mut Table, group: &str, slot: Slot, entry: Option<Entry>) {
    let offsets = table.entry(group.into()).or_default();
    match entry {
        Some(entry) => offsets.insert(slot, entry),
        None => offsets.remove(&slot),
    };
    if offsets.is_empty() {
        table.remove(group);
    }
}
