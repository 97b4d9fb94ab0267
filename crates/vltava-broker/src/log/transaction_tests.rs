//! A log under interleaved transactions, compactions and restarts, as a reader of committed records sees it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use fastrand::Rng;
use tempfile::TempDir;
use vltava_host::Host;
use vltava_wire::records::{Batch, BatchBuilder, Batches, Compression, RawRecord};
use vltava_wire::{BufferPool, TopicPartition};

use super::read::each_record;
use super::*;
use crate::files::Files;
use crate::lock;

const TOMBSTONE_MS: i64 = 1000;
const CONFIG: LogConfig = LogConfig {
    segment_bytes: 600,
    delete_retention_ms: TOMBSTONE_MS,
    min_cleanable_dirty_ratio: 0.0,
    ..LogConfig::COMPACT
};
const PRODUCERS: i64 = 3;

/// Keys by their offsets.
type Rows = BTreeMap<i64, u8>;

struct Subject {
    log: Mutex<Log>,
    pool: BufferPool,
    now: i64,
    committed: Rows,
    open: BTreeMap<i64, Rows>,
    _dir: TempDir,
}

impl Subject {
    fn new() -> Self {
        let (dir, files) = (tempfile::tempdir().unwrap(), Files { host: Host::system().unwrap(), sync: false });
        let location = Location { files, dir: dir.path().join("0"), partition: TopicPartition::new("t", 0) };
        let (log, pool) = (Mutex::new(Log::open(location).unwrap()), BufferPool::new(0));
        Self { log, pool, now: 0, committed: Rows::new(), open: BTreeMap::new(), _dir: dir }
    }

    fn write(&mut self, producer_id: i64, keys: &[u8]) {
        let mut batch = BatchBuilder::default();
        keys.chunks(1)
            .for_each(|key| batch.push(&RawRecord { key: Some(key), value: Some(key), ..Default::default() }));
        let mut batch = batch.seal(Compression::None, &self.pool).unwrap();
        (batch.header.attributes, batch.header.producer.id) = (BatchHeader::TRANSACTIONAL, producer_id);
        let base_offset = lock(&self.log).append(batch.header, &batch.body, &CONFIG).unwrap().base_offset;
        self.open.entry(producer_id).or_default().extend((base_offset..).zip(keys.iter().copied()));
    }

    fn end(&mut self, producer_id: i64, commit: bool) {
        let marker = Marker { producer_id, epoch: 0, commit }.to_batch(0, 0);
        lock(&self.log).append(marker.header, &marker.body, &CONFIG).unwrap();
        self.committed.extend(self.open.remove(&producer_id).filter(|_| commit).unwrap_or_default());
    }

    /// Gives up after so many batches.
    fn compact(&self, key_limit: usize, patience: usize) {
        let batches = Cell::new(0);
        let stopping = &|| batches.replace(batches.get() + 1) >= patience;
        Compactor { log: &self.log, config: &CONFIG, now: self.now, pool: &self.pool, stopping, key_limit }
            .run()
            .unwrap();
    }

    fn reopen(&self, with_checkpoint: bool) {
        let mut log = lock(&self.log);
        if !with_checkpoint {
            log.location.files.remove(&log.location.checkpoint()).unwrap();
        }
        *log = Log::open(log.location.clone()).unwrap();
    }

    /// Reads as Java's consumer does, and also counts the markers.
    fn read(&self, limit: usize) -> (Rows, usize) {
        let (log, mut position, mut rows, mut markers) = (lock(&self.log), 0, Rows::new(), 0);
        while position < log.stable_offset() {
            let mut stretch = log.read(position, limit, true, Isolation::Committed).unwrap();
            let (batches, mut aborting) = (Batches::new(stretch.batches).map(Result::unwrap), BTreeSet::new());
            let batches: Vec<Batch> = batches.collect();
            position = batches.last().unwrap().header().next_offset();
            for batch in &batches {
                let header = batch.header();
                let reached = stretch.aborted.extract_if(.., |aborted| aborted.first_offset < header.next_offset());
                aborting.extend(reached.map(|aborted| aborted.producer_id));
                if let Some(marker) = Marker::read(header, &batch.body()) {
                    aborting.retain(|&id| id != marker.producer_id || marker.commit);
                    markers += 1;
                } else if !aborting.contains(&header.producer.id) {
                    let visit = |offset, record: &RawRecord<'_>| _ = rows.insert(offset, record.key.unwrap()[0]);
                    each_record(&log.location, batch, &self.pool, visit).unwrap();
                }
            }
        }
        (rows, markers)
    }

    /// The last committed record of each key below `end`.
    fn latest(&self, end: i64) -> Rows {
        let by_key: BTreeMap<_, _> = self.committed.range(..end).map(|(&offset, &key)| (key, offset)).collect();
        by_key.into_iter().map(|(key, offset)| (offset, key)).collect()
    }

    fn check(&self, limit: usize) {
        let first_open = self.open.values().flat_map(Rows::keys).min().copied();
        let stable_offset = first_open.unwrap_or(lock(&self.log).end_offset());
        assert_eq!(lock(&self.log).stable_offset(), stable_offset);
        let (rows, _) = self.read(limit);
        for (offset, key) in &rows {
            assert!(*offset < stable_offset && self.committed.get(offset) == Some(key), "{offset} is not committed");
        }
        self.latest(stable_offset).keys().for_each(|offset| assert!(rows.contains_key(offset), "{offset} is lost"));
    }
}

#[test]
fn compaction_keeps_each_keys_latest_committed_record_and_in_the_end_only_their_markers() {
    for seed in 0..3 {
        println!("seed {seed}");
        let (mut subject, random) = (Subject::new(), &mut Rng::with_seed(seed));
        for _ in 0..200 {
            match random.u8(..30) {
                0 => subject.reopen(random.u8(..3) > 0),
                1 | 2 => subject.now += random.i64(0..TOMBSTONE_MS),
                3 => subject.compact(random.usize(2..12), random.usize(..40)),
                4 | 5 => subject.compact(random.usize(2..12), usize::MAX),
                6..16 => subject.end(random.i64(0..PRODUCERS), random.bool()),
                _ => subject.write(random.i64(0..PRODUCERS), &[random.u8(..10), random.u8(..10)]),
            }
            subject.check(random.usize(..700));
        }

        (0..PRODUCERS).for_each(|id| subject.end(id, true));
        lock(&subject.log).roll().unwrap();
        for _ in 0..4 {
            subject.compact(usize::MAX, usize::MAX);
            subject.now += 2 * TOMBSTONE_MS;
        }
        let ((rows, markers), log) = (subject.read(1 << 20), lock(&subject.log));
        assert_eq!(rows, subject.latest(i64::MAX));
        assert!(markers <= rows.len() + log.closed.len(), "{markers} markers are left");
        assert_eq!(log.transactions().aborted_within(0..i64::MAX).count(), 0);
    }
}
