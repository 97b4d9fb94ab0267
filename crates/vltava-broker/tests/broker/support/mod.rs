//! A broker in a temporary directory.

mod client;
mod machine;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use vltava_broker::{Broker, Error, Options};
use vltava_host::Host;
use vltava_wire::BufferPool;
use vltava_wire::records::{BatchBuilder, Compression, ProducerStamp, RawRecord, SealedBatch};

pub(crate) use std::sync::atomic::Ordering::SeqCst;

pub(crate) use client::*;
pub(crate) use machine::Controls;
pub(crate) use writer::Writer;

/// How long a test waits for anything before it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A process that is being spawned briefly holds a copy of every socket, and so keeps its port taken.
pub(crate) static SPAWNING: std::sync::Mutex<()> = std::sync::Mutex::new(());

pub(crate) struct Rig {
    broker: Option<Broker>,
    pub(crate) host: Host,
    pub(crate) controls: Arc<Controls>,
    pub(crate) options: Options,
    pub(crate) dir: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(|options| options)
    }

    pub(crate) fn with(adjust: impl FnOnce(Options) -> Options) -> Self {
        let (dir, (host, controls)) = (tempfile::tempdir().unwrap(), machine::host());
        let options = adjust(Options::new(dir.path()).cleanup_interval(Duration::from_millis(5)));
        let mut rig = Self { broker: None, host, controls, options, dir };
        rig.start().unwrap();
        rig
    }

    /// A broker with a topic `t` of one partition, and a client of it.
    pub(crate) fn with_topic(configs: &[(&str, &str)]) -> (Self, Client) {
        let rig = Self::new();
        let mut client = rig.client();
        client.create("t", 1, configs).unwrap();
        (rig, client)
    }

    pub(crate) fn address(&self) -> &str {
        self.broker.as_ref().unwrap().address()
    }

    pub(crate) fn client(&self) -> Client {
        Client::connect(self.address())
    }

    pub(crate) fn stop(&mut self) {
        self.broker = None;
    }

    pub(crate) fn start(&mut self) -> Result<Client, Error> {
        self.broker = Some(Broker::start_on(&self.host, self.options.clone())?);
        Ok(self.client())
    }

    pub(crate) fn restart(&mut self) -> Client {
        self.stop();
        self.start().unwrap()
    }

    /// The files below `subdir` that have `extension`, in order.
    pub(crate) fn files(&self, subdir: &str, extension: &str) -> Vec<PathBuf> {
        let (mut unvisited, mut found) = (vec![self.dir.path().join(subdir)], Vec::new());
        while let Some(path) = unvisited.pop() {
            match path.read_dir() {
                Ok(entries) => unvisited.extend(entries.flatten().map(|entry| entry.path())),
                Err(_) if path.to_string_lossy().ends_with(extension) => found.push(path),
                Err(_) => {}
            }
        }
        found.sort();
        found
    }

    pub(crate) fn segments(&self) -> Vec<PathBuf> {
        self.files("topics", ".log")
    }
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub(crate) fn seal(records: &[RawRecord<'_>], compression: Compression) -> SealedBatch {
    let mut builder = BatchBuilder::default();
    records.iter().for_each(|record| builder.push(record));
    builder.seal(compression, &BufferPool::new(0)).unwrap()
}

/// Reads `key=value`, a tombstone `key=`, or a `value` without a key.
pub(crate) fn record(text: &str, timestamp: i64) -> RawRecord<'_> {
    let (key, value) = text.split_once('=').map_or((None, text), |(key, value)| (Some(key.as_bytes()), value));
    RawRecord { timestamp, key, value: (!value.is_empty()).then_some(value.as_bytes()), headers: &[] }
}

pub(crate) fn batch(records: &[&str]) -> SealedBatch {
    batch_at(now(), records)
}

pub(crate) fn batch_at(timestamp: i64, records: &[&str]) -> SealedBatch {
    seal(&records.iter().map(|text| record(text, timestamp)).collect::<Vec<_>>(), Compression::None)
}

pub(crate) fn stamped(id: i64, epoch: i16, sequence: i32, records: &[&str]) -> SealedBatch {
    let mut batch = batch(records);
    batch.header.producer = ProducerStamp { id, epoch, sequence };
    batch
}
