//! Committed offsets: all in memory, and in a compacted log of their own for the next start.
//!
//! A commit is one batch, so it is whole or absent. Offsets belong to a topic's id, so those of a deleted topic mean
//! nothing to its successor, even if a crash comes before they are removed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use vltava_wire::records::{BatchBuilder, Compression, RawRecord};
use vltava_wire::{BufferPool, ErrorCode, TopicPartition, Uuid};

use crate::error::Result;
use crate::files::Files;
use crate::log::{Location, Log, LogConfig};
use crate::refusal::Refusal;
use crate::{limits, lock};

/// So many tombstones fit a batch, however long the group's name.
const TOMBSTONES_PER_BATCH: usize = 512;
const _: () = assert!(TOMBSTONES_PER_BATCH * (limits::NAME_BYTES + 100) < limits::COMMIT_BYTES);

/// A partition of a topic, whatever that is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) topic_id: u128,
    pub(crate) partition: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Committed {
    pub(crate) offset: i64,
    pub(crate) leader_epoch: i32,
    pub(crate) metadata: String,
}

type Table = BTreeMap<String, BTreeMap<Place, Committed>>;

pub(crate) struct Offsets {
    table: Table,
    log: Arc<Mutex<Log>>,
    pool: BufferPool,
}

impl Offsets {
    pub(super) fn open(files: &Files, dir: PathBuf, pool: &BufferPool) -> Result<Self> {
        let partition = TopicPartition::new("__consumer_offsets", 0);
        let (log, mut table) = (Log::open(Location { files: files.clone(), dir, partition })?, Table::new());
        let mut apply = |record: &RawRecord<'_>| {
            let (group, place) = postcard::from_bytes(record.key.unwrap_or_default())?;
            set(&mut table, group, place, record.value.map(postcard::from_bytes).transpose()?);
            postcard::Result::Ok(())
        };
        log.replay(pool, |record| apply(record).map_err(|cause| format!("a record is no offset: {cause}")))?;
        Ok(Self { table, log: Arc::new(Mutex::new(log)), pool: pool.clone() })
    }

    /// The log, and how the cleaner is to treat it.
    pub(crate) fn log(&self) -> (Arc<Mutex<Log>>, LogConfig) {
        (self.log.clone(), LogConfig::COMPACT)
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &str> {
        self.table.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, group: &str, place: Place) -> Option<&Committed> {
        self.table.get(group)?.get(&place)
    }

    pub(crate) fn of(&self, group: &str) -> impl Iterator<Item = (&Place, &Committed)> {
        self.table.get(group).into_iter().flatten()
    }

    pub(crate) fn commit(&mut self, group: &str, offsets: Vec<(Place, Committed)>) -> Result<(), Refusal> {
        self.write(group, offsets.into_iter().map(|(place, committed)| (place, Some(committed))).collect())
    }

    pub(crate) fn delete_group(&mut self, group: &str) -> Result<(), Refusal> {
        let places: Vec<_> = self.of(group).map(|(&place, _)| place).collect();
        self.delete(group, &places)
    }

    /// Drops the offsets of topics that are gone. If the disk refuses, the next start drops them again.
    pub(crate) fn retain_topics(&mut self, exists: impl Fn(Uuid) -> bool) {
        for group in self.table.keys().cloned().collect::<Vec<_>>() {
            let places = self.of(&group).map(|(&place, _)| place);
            let orphans: Vec<_> = places.filter(|place| !exists(Uuid(place.topic_id))).collect();
            if self.delete(&group, &orphans).is_err() {
                orphans.into_iter().for_each(|place| set(&mut self.table, &group, place, None));
            }
        }
    }

    fn delete(&mut self, group: &str, places: &[Place]) -> Result<(), Refusal> {
        let mut chunks = places.chunks(TOMBSTONES_PER_BATCH);
        chunks.try_for_each(|chunk| self.write(group, chunk.iter().map(|&place| (place, None)).collect()))
    }

    fn write(&mut self, group: &str, changes: Vec<(Place, Option<Committed>)>) -> Result<(), Refusal> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut batch = BatchBuilder::default();
        for (place, committed) in &changes {
            let (key, value) = (encode(&(group, place))?, committed.as_ref().map(encode).transpose()?);
            batch.push(&RawRecord { key: Some(&key), value: value.as_deref(), ..Default::default() });
            if batch.size() > limits::COMMIT_BYTES {
                return Err(ErrorCode::INVALID_COMMIT_OFFSET_SIZE.into());
            }
        }
        let batch = batch.seal(Compression::None, &self.pool).map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)?;
        lock(&self.log).append(batch.header, &batch.body, &LogConfig::COMPACT)?;
        changes.into_iter().for_each(|(place, committed)| set(&mut self.table, group, place, committed));
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, ErrorCode> {
    postcard::to_allocvec(value).map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)
}

fn set(table: &mut Table, group: &str, place: Place, committed: Option<Committed>) {
    let offsets = table.entry(group.into()).or_default();
    match committed {
        Some(committed) => offsets.insert(place, committed),
        None => offsets.remove(&place),
    };
    if offsets.is_empty() {
        table.remove(group);
    }
}
