//! A log under random appends, compactions, deletions and restarts, against a list of all that was appended.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use tempfile::TempDir;
use vltava_host::Host;
use vltava_wire::records::{BatchBuilder, Batches, Compression, RawRecord};
use vltava_wire::{BufferPool, TopicPartition};

use super::read::each_record;
use super::*;
use crate::files::Files;
use crate::lock;

const TOMBSTONE_MS: i64 = 1000;
const CONFIG: LogConfig = LogConfig {
    segment_bytes: 1500,
    delete_retention_ms: TOMBSTONE_MS,
    min_cleanable_dirty_ratio: 0.0,
    ..LogConfig::COMPACT
};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Row {
    key: u8,
    value: Option<u8>,
    timestamp: i64,
}

struct Subject {
    log: Mutex<Log>,
    pool: BufferPool,
    now: i64,
    /// Every record by its offset, and when it was appended.
    appended: Vec<(Row, i64)>,
    batch_ends: BTreeMap<i64, i64>,
    _dir: TempDir,
}

impl Subject {
    fn new() -> Self {
        let (dir, files) = (tempfile::tempdir().unwrap(), Files { host: Host::system().unwrap(), sync: false });
        let location = Location { files, dir: dir.path().join("0"), partition: TopicPartition::new("t", 0) };
        let (log, pool) = (Mutex::new(Log::open(location).unwrap()), BufferPool::new(0));
        Self { log, pool, now: 0, appended: Vec::new(), batch_ends: BTreeMap::new(), _dir: dir }
    }

    fn append(&mut self, random: &mut Rng, config: &LogConfig) {
        let (mut batch, base_offset) = (BatchBuilder::default(), self.appended.len() as i64);
        for _ in 0..random.usize(1..8) {
            let value = (random.u8(..5) > 0).then(|| random.u8(..));
            let row = Row { key: random.u8(..30), value, timestamp: base_offset + random.i64(0..50) };
            let value = row.value.as_ref().map(std::slice::from_ref);
            batch.push(&RawRecord { timestamp: row.timestamp, key: Some(&[row.key]), value, headers: &[] });
            self.appended.push((row, self.now));
        }
        let compression = random.choice([Compression::None, Compression::None, Compression::Snappy]).unwrap();
        let batch = batch.seal(compression, &self.pool).unwrap();
        assert_eq!(lock(&self.log).append(batch.header, &batch.body, config).unwrap().base_offset, base_offset);
        self.batch_ends.insert(base_offset, self.appended.len() as i64);
    }

    /// Gives up after so many batches.
    fn compact(&self, key_limit: usize, patience: usize) {
        let batches = Cell::new(0);
        let stopping = &|| batches.replace(batches.get() + 1) >= patience;
        let (log, pool) = (&self.log, &self.pool);
        Compactor { log, config: &CONFIG, now: self.now, pool, stopping, key_limit }.run().unwrap();
    }

    fn reopen(&self) {
        let mut log = lock(&self.log);
        *log = Log::open(log.location.clone()).unwrap();
    }

    fn read(&self, from: i64, limit: usize) -> BTreeMap<i64, Row> {
        let (log, mut position, mut rows) = (lock(&self.log), from, BTreeMap::new());
        while position < log.end_offset() {
            let batches = log.read(position, limit, true, Isolation::Uncommitted).unwrap().batches;
            assert!(!batches.is_empty(), "a reader is stuck at {position}");
            for batch in Batches::new(batches).map(Result::unwrap) {
                assert!(batch.header().next_offset() > position);
                position = batch.header().next_offset();
                assert_eq!(position, self.batch_ends[&batch.header().base_offset]);
                let visit = |offset, record: &RawRecord<'_>| {
                    let (key, value) = (record.key.unwrap()[0], record.value.map(|value| value[0]));
                    assert_eq!(rows.insert(offset, Row { key, value, timestamp: record.timestamp }), None);
                };
                each_record(&log.location, &batch, &self.pool, visit).unwrap();
            }
        }
        rows.split_off(&from)
    }

    /// The last record of each key among those from the log's start up to `end`.
    fn latest(&self, end: i64) -> BTreeMap<i64, (Row, i64)> {
        let live = (0..end).zip(&self.appended).skip(lock(&self.log).start_offset() as usize);
        let by_key: BTreeMap<_, _> = live.map(|(offset, entry)| (entry.0.key, (offset, *entry))).collect();
        by_key.into_values().collect()
    }

    fn check(&self, random: &mut Rng) {
        let (start, end) = (lock(&self.log).start_offset(), self.appended.len() as i64);
        assert_eq!(lock(&self.log).end_offset(), end);
        let rows = self.read(start, random.usize(..2000));
        assert!(rows.iter().all(|(&offset, row)| self.appended[offset as usize].0 == *row));
        for (offset, (row, appended_at)) in self.latest(end) {
            if !rows.contains_key(&offset) {
                assert!(row.value.is_none() && self.now >= appended_at + TOMBSTONE_MS, "{offset} is lost");
                assert!(rows.values().all(|other| other.key != row.key), "key {} is back", row.key);
            }
        }
        let timestamp = random.i64(0..end + 60);
        let found = lock(&self.log).find_time(timestamp, &self.pool).unwrap().map(|found| found.offset);
        assert_eq!(found, rows.iter().find(|(_, row)| row.timestamp >= timestamp).map(|(&offset, _)| offset));
    }
}

#[test]
fn compaction_keeps_each_keys_latest_record_and_in_the_end_no_other() {
    for seed in 0..6 {
        println!("seed {seed}");
        let (mut subject, random) = (Subject::new(), &mut Rng::with_seed(seed));
        for _ in 0..60 {
            match random.u8(..12) {
                0 => subject.reopen(),
                1 => subject.now += random.i64(0..TOMBSTONE_MS),
                2 => subject.compact(random.usize(5..40), random.usize(..40)),
                3 | 4 => subject.compact(random.usize(5..40), usize::MAX),
                5 if seed % 2 == 0 => {
                    lock(&subject.log).advance_start(random.i64(0..=subject.appended.len() as i64 / 2)).unwrap();
                    apply_retention(&subject.log, &CONFIG, subject.now).unwrap();
                }
                _ => (0..5).for_each(|_| subject.append(random, &CONFIG)),
            }
            subject.check(random);
        }

        lock(&subject.log).roll().unwrap();
        subject.compact(usize::MAX, usize::MAX);
        subject.now += 2 * TOMBSTONE_MS;
        subject.compact(usize::MAX, usize::MAX);
        subject.reopen();
        let latest = subject.latest(i64::MAX).into_iter().map(|(offset, (row, _))| (offset, row));
        let start = lock(&subject.log).start_offset();
        assert_eq!(subject.read(start, 1 << 20), latest.filter(|(_, row)| row.value.is_some()).collect());
    }
}

#[test]
fn marks_lead_to_any_offset_and_time_in_a_long_segment() {
    let (mut subject, random) = (Subject::new(), &mut Rng::with_seed(0));
    (0..2500).for_each(|_| subject.append(random, &LogConfig { segment_bytes: 1 << 30, ..CONFIG }));
    checkpoint::checkpoint(&subject.log).unwrap();
    subject.reopen();
    let log = lock(&subject.log);
    let at_marks: Vec<_> = (0..log.end_offset()).filter(|&at| log.active.mark_for_offset(at).offset == at).collect();
    assert!(at_marks.len() > 3, "{at_marks:?}");
    for offset in at_marks.iter().flat_map(|&at| [(at - 1).max(0), at, at + 20, at + 49]) {
        let batch =
            Batches::new(log.read(offset, 0, true, Isolation::Uncommitted).unwrap().batches).next().unwrap().unwrap();
        assert!((batch.header().base_offset..batch.header().next_offset()).contains(&offset));
        let first = subject.appended.iter().position(|(row, _)| row.timestamp >= offset);
        assert_eq!(log.find_time(offset, &subject.pool).unwrap().map(|found| found.offset as usize), first);
    }
}
