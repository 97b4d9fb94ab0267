//! The settings, checked and typed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use vltava_client::{BatchOptions, ConsumerOptions, Isolation, MemberOptions, ProducerOptions};
use vltava_wire::check_topic_name;
use vltava_wire::records::Compression;

use super::keys::APPLICATION;
use super::values::{Values, bytes, millis, number, one_of, text};
use super::{Config, Connection};
use crate::{Error, ErrorKind, OffsetReset, Result};

/// Half of the largest frame that a client or the embedded broker reads, which leaves room for what surrounds records.
const LARGEST_TRANSFER: usize = vltava_wire::frame::MAX_FRAME_BYTES / 2;

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) application_id: String,
    pub(crate) connection: Connection,
    /// This application's own directory.
    pub(crate) state_dir: PathBuf,
    pub(crate) threads: usize,
    pub(crate) commit_interval: Duration,
    pub(crate) checkpoint_interval: Duration,
    pub(crate) purge_interval: Duration,
    pub(crate) linger: Duration,
    /// `None` means never to wait.
    pub(crate) max_task_idle_ms: Option<i64>,
    pub(crate) reset: Option<OffsetReset>,
    pub(crate) replication_factor: i16,
    /// How much longer than its store a changelog of windows keeps its records.
    pub(crate) window_margin_ms: i64,
    pub(crate) topic_settings: BTreeMap<String, String>,
    pub(crate) budget: Budget,
    pub(crate) consumer: ConsumerOptions,
    pub(crate) producer: ProducerOptions,
    pub(crate) batch: BatchOptions,
    pub(crate) member: MemberOptions,
}

/// How `memory.max.bytes` is shared out, in bytes. All but the block cache are for each stream thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// Fetched records that await processing. Beyond it, fetching pauses.
    pub(crate) fetched: usize,
    /// Batches being filled or awaiting acknowledgement. Beyond it, processing waits.
    pub(crate) unsent: usize,
    /// Decoded rows. Beyond it, caches are flushed.
    pub(crate) cache: usize,
    /// Store writes and their changelog records since the last commit. Beyond it, a commit is due.
    pub(crate) uncommitted: usize,
    /// Committed store writes that are not on disk. Beyond it, a checkpoint is due.
    pub(crate) uncheckpointed: usize,
    /// The storage engine's cache.
    pub(crate) block_cache: usize,
}

impl Settings {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let mut values = Values::new(config, &APPLICATION)?;
        let application_id = values.required("application.id", |id| {
            check_topic_name(id)
                .map(|()| id.to_owned())
                .map_err(|why| format!("fit to begin a topic's name, but {why}"))
        })?;
        let state_dir =
            values.optional("state.dir", text)?.map_or_else(|| std::env::temp_dir().join("vltava"), PathBuf::from);
        let threads = values.required("num.stream.threads", number(1..=1024))?;
        let budget = budget(&values, threads)?;
        let mut connection = Connection::new(&values, &application_id)?;
        connection.client.retry_timeout = values.required("task.timeout.ms", millis(0))?;
        connection.client.idle_buffer_bytes = budget.block_cache / 4;
        let resets =
            [("earliest", OffsetReset::Earliest), ("latest", OffsetReset::Latest), ("none", OffsetReset::Never)];
        Ok(Self {
            state_dir: state_dir.join(&application_id),
            application_id,
            threads,
            commit_interval: values.required("commit.interval.ms", millis(0))?,
            checkpoint_interval: values.required("state.checkpoint.interval.ms", millis(1))?,
            purge_interval: values.required("repartition.purge.interval.ms", millis(1))?,
            linger: values.required("linger.ms", millis(0))?,
            max_task_idle_ms: Some(values.required("max.task.idle.ms", number(-1..=i64::MAX))?).filter(|&ms| ms >= 0),
            reset: values.optional("auto.offset.reset", one_of(&resets))?,
            replication_factor: values.required("replication.factor", number(-1..=i16::MAX))?,
            window_margin_ms: values.required("windowstore.changelog.additional.retention.ms", number(0..=i64::MAX))?,
            consumer: consumer(&values, budget)?,
            producer: producer(&values, budget, connection.client.retry_timeout)?,
            batch: batch(&values)?,
            member: member(&values)?,
            topic_settings: std::mem::take(&mut values.topic_settings),
            budget,
            connection,
        })
    }
}

fn budget(values: &Values<'_>, threads: usize) -> Result<Budget> {
    let eighth = values.required("memory.max.bytes", bytes(8 << 20))? / 8;
    Ok(Budget {
        fetched: eighth / threads,
        unsent: values.optional("buffer.memory", bytes(1))?.unwrap_or(eighth) / threads,
        cache: values.optional("statestore.cache.max.bytes", bytes(0))?.unwrap_or(eighth).div_ceil(threads),
        uncommitted: eighth / threads,
        uncheckpointed: eighth * 3 / 2 / threads,
        block_cache: 2 * eighth,
    })
}

fn consumer(values: &Values<'_>, budget: Budget) -> Result<ConsumerOptions> {
    let isolations = [("read_uncommitted", Isolation::ReadUncommitted), ("read_committed", Isolation::ReadCommitted)];
    let mut options = ConsumerOptions::default();
    options.isolation = values.required("isolation.level", one_of(&isolations))?;
    options.min_bytes = values.required("fetch.min.bytes", bytes(0))?;
    options.max_bytes =
        values.optional("fetch.max.bytes", bytes(1))?.unwrap_or(budget.fetched / 4).min(LARGEST_TRANSFER);
    options.partition_bytes = values.required("max.partition.fetch.bytes", bytes(1))?;
    options.max_wait = values.required("fetch.max.wait.ms", millis(1))?;
    Ok(options)
}

fn producer(values: &Values<'_>, budget: Budget, retry_timeout: Duration) -> Result<ProducerOptions> {
    let mut options = ProducerOptions::default();
    options.buffer_bytes = budget.unsent / 2;
    options.request_bytes = batch(values)?.record_bytes;
    options.max_in_flight = values.required("max.in.flight.requests.per.connection", number(1..=5))?;
    options.delivery_timeout = values.optional("delivery.timeout.ms", millis(0))?.unwrap_or(retry_timeout);
    options.metadata_max_age = values.required("metadata.max.age.ms", millis(1000))?;
    Ok(options)
}

fn batch(values: &Values<'_>) -> Result<BatchOptions> {
    let mut options = BatchOptions::default();
    options.batch_bytes = values.required("batch.size", bytes(0))?;
    options.record_bytes = values.required("max.request.size", bytes(1))?.min(LARGEST_TRANSFER);
    options.compression = values.required("compression.type", Compression::from_str)?;
    Ok(options)
}

fn member(values: &Values<'_>) -> Result<MemberOptions> {
    let mut options = MemberOptions::default();
    options.session_timeout = values.required("session.timeout.ms", millis(1))?;
    let usual = options.heartbeat_interval.min(options.session_timeout / 3);
    options.heartbeat_interval = values.optional("heartbeat.interval.ms", millis(1))?.unwrap_or(usual);
    options.rebalance_timeout = values.required("max.poll.interval.ms", millis(1))?;
    if options.heartbeat_interval >= options.session_timeout {
        return Err(Error::new(ErrorKind::Config, "`heartbeat.interval.ms` must be less than `session.timeout.ms`"));
    }
    Ok(options)
}
