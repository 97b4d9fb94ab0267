//! The settings, checked and typed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use vltava_client::{BatchOptions, ConsumerOptions, Isolation, MemberOptions, ProducerOptions};
use vltava_wire::check_topic_name;

use super::keys::APPLICATION;
use super::values::{LONGEST, Values, bytes, millis, number, one_of, text};
use super::{Config, Connection, clients, container};
use crate::policy::Policies;
use crate::runtime::Placement;
use crate::{Error, ErrorKind, OffsetReset, Result};

/// For one thread. It leaves room for the slice of records that passes it.
const LARGEST_CACHE: usize = vltava_state::Cache::<()>::MAX_BYTES / 2;

/// `memory.max.bytes`. In a container it is by default no more than half the limit.
const USUAL_MEMORY: usize = 256 << 20;
const LEAST_MEMORY: usize = 8 << 20;

/// It is by a heartbeat that a member learns of a rebalance, so this is most of the time that a failover takes.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) application_id: String,
    pub(crate) connection: Connection,
    /// This application's own directory.
    pub(crate) state_dir: PathBuf,
    pub(crate) threads: usize,
    /// Set under exactly-once alone.
    pub(crate) transaction_timeout: Option<Duration>,
    pub(crate) commit_interval: Duration,
    pub(crate) placement: Placement,
    /// The rack and the tags that copies of state should not have in common.
    pub(crate) zones: BTreeMap<String, String>,
    pub(crate) cleanup_delay: Duration,
    pub(crate) checkpoint_interval: Duration,
    pub(crate) purge_interval: Duration,
    pub(crate) linger: Duration,
    /// `None` means never to wait.
    pub(crate) max_task_idle_ms: Option<i64>,
    pub(crate) reset: Option<OffsetReset>,
    pub(crate) policies: Policies,
    pub(crate) replication_factor: i16,
    /// How much longer than its store a changelog of windows keeps its records.
    pub(crate) window_margin_ms: i64,
    pub(crate) topic_settings: BTreeMap<String, String>,
    pub(crate) stuck_after: Duration,
    pub(crate) memory_bytes: usize,
    pub(crate) budget: Budget,
    pub(crate) consumer: ConsumerOptions,
    pub(crate) producer: ProducerOptions,
    pub(crate) batch: BatchOptions,
    pub(crate) member: MemberOptions,
}

/// How `memory.max.bytes` is shared out, in bytes. All but the indexes are for each stream thread.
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
    /// Encoded rows, saved or not, and the indexes of files. Beyond it, the largest stores are saved and evicted.
    pub(crate) stores: usize,
    /// The most that those indexes take, over all threads. A byte of them spares far more reads than a byte of rows.
    pub(crate) indexes: usize,
}

impl Budget {
    /// The same memory, among another number of threads.
    pub(crate) fn reshared(self, before: usize, now: usize) -> Self {
        let share = |bytes: usize| bytes.saturating_mul(before).div_ceil(now);
        let [fetched, unsent, cache, uncommitted, stores] =
            [self.fetched, self.unsent, self.cache, self.uncommitted, self.stores].map(share);
        Self { fetched, unsent, cache: cache.min(LARGEST_CACHE), uncommitted, stores, ..self }
    }
}

impl Settings {
    pub(crate) const MOST_THREADS: usize = 1024;

    pub(crate) fn new(config: &Config) -> Result<Self> {
        let mut values = Values::new(config, &APPLICATION)?;
        let application_id = values.required("application.id", |id| {
            check_topic_name(id)
                .map(|()| id.to_owned())
                .map_err(|why| format!("fit to begin a topic's name, but {why}"))
        })?;
        let state_dir =
            values.optional("state.dir", text)?.map_or_else(|| std::env::temp_dir().join("vltava"), PathBuf::from);
        let threads = values.required("num.stream.threads", number(1..=Self::MOST_THREADS))?;
        let usual =
            || container::memory_limit().map_or(USUAL_MEMORY, |limit| (limit / 2).clamp(LEAST_MEMORY, USUAL_MEMORY));
        let memory_bytes = values.optional("memory.max.bytes", bytes(LEAST_MEMORY))?.unwrap_or_else(usual);
        let budget = budget(&values, memory_bytes / 8, threads)?;
        let mut connection = Connection::new(&values, &application_id)?;
        connection.client.retry_timeout = values.optional("task.timeout.ms", millis(0))?.unwrap_or(LONGEST);
        let (transaction_timeout, commit_interval) = guarantee(&values)?;
        connection.client.idle_buffer_bytes = budget.indexes / 4;
        let resets =
            [("earliest", OffsetReset::Earliest), ("latest", OffsetReset::Latest), ("none", OffsetReset::Never)];
        Ok(Self {
            state_dir: state_dir.join(&application_id),
            application_id,
            threads,
            transaction_timeout,
            commit_interval,
            placement: Placement {
                standbys: values.required("num.standby.replicas", number(0..=i32::MAX as usize))?,
                warm_ups: values.required("max.warmup.replicas", number(1..=i32::MAX as usize))?,
                acceptable_lag: values.required("acceptable.recovery.lag", number(0..=i64::MAX))?,
            },
            zones: zones(&values)?,
            cleanup_delay: values.required("state.cleanup.delay.ms", millis(0))?,
            checkpoint_interval: values.required("state.checkpoint.interval.ms", millis(1))?,
            purge_interval: values.required("repartition.purge.interval.ms", millis(1))?,
            linger: values.required("linger.ms", millis(0))?,
            max_task_idle_ms: Some(values.required("max.task.idle.ms", number(-1..=i64::MAX))?).filter(|&ms| ms >= 0),
            reset: values.optional("auto.offset.reset", one_of(&resets))?,
            policies: super::policies::policies(&values)?,
            replication_factor: values.required("replication.factor", number(-1..=i16::MAX))?,
            window_margin_ms: values.required("windowstore.changelog.additional.retention.ms", number(0..=i64::MAX))?,
            consumer: consumer(&values, budget, transaction_timeout.is_some())?,
            producer: producer(&values, budget, connection.client.retry_timeout)?,
            batch: clients::batch(&values)?,
            member: member(&values)?,
            topic_settings: std::mem::take(&mut values.topic_settings),
            stuck_after: values.required("thread.stuck.ms", millis(1))?,
            memory_bytes,
            budget,
            connection,
        })
    }
}

/// The timeout of transactions, if there are to be any, and the commit interval.
fn guarantee(values: &Values<'_>) -> Result<(Option<Duration>, Duration)> {
    let is_exact =
        values.required("processing.guarantee", one_of(&[("at_least_once", false), ("exactly_once_v2", true)]))?;
    let timeout = Some(values.required("transaction.timeout.ms", millis(1))?).filter(|_| is_exact);
    let usual = Duration::from_millis(if is_exact { 100 } else { 1000 });
    let interval = values.optional("commit.interval.ms", millis(0))?.unwrap_or(usual);
    if timeout.is_some_and(|timeout| interval >= timeout) {
        return Err(Error::new(ErrorKind::Config, "`commit.interval.ms` must be less than `transaction.timeout.ms`"));
    }
    Ok((timeout, interval))
}

fn zones(values: &Values<'_>) -> Result<BTreeMap<String, String>> {
    let tags: BTreeMap<_, _> = values.family("client.tag.").collect();
    let chosen = values.optional("rack.aware.assignment.tags", |list| {
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        let zone = |name: &str| Some((format!("client.tag.{name}"), tags.get(name)?.to_string()));
        names.map(zone).collect::<Option<BTreeMap<_, _>>>().ok_or("a list of names that each have a `client.tag.NAME`")
    })?;
    let rack = values.optional("client.rack", text)?.map(|rack| ("client.rack".to_owned(), rack));
    Ok(chosen.into_iter().flatten().chain(rack).collect())
}

fn budget(values: &Values<'_>, eighth: usize, threads: usize) -> Result<Budget> {
    Ok(Budget {
        fetched: eighth / threads,
        unsent: values.optional("buffer.memory", bytes(1))?.unwrap_or(eighth) / threads,
        cache: values
            .optional("statestore.cache.max.bytes", bytes(0))?
            .unwrap_or(eighth)
            .div_ceil(threads)
            .min(LARGEST_CACHE),
        uncommitted: eighth / threads,
        stores: 4 * eighth / threads,
        indexes: 2 * eighth,
    })
}

fn consumer(values: &Values<'_>, budget: Budget, is_exact: bool) -> Result<ConsumerOptions> {
    let least = if is_exact { Isolation::ReadCommitted } else { Isolation::ReadUncommitted };
    clients::fetching(values, least, budget.fetched / 4)
}

fn producer(values: &Values<'_>, budget: Budget, retry_timeout: Duration) -> Result<ProducerOptions> {
    let mut options = ProducerOptions::default();
    options.buffer_bytes = budget.unsent / 2;
    options.request_bytes = clients::batch(values)?.record_bytes;
    options.max_in_flight = values.required("max.in.flight.requests.per.connection", number(1..=5))?;
    options.delivery_timeout = values.optional("delivery.timeout.ms", millis(0))?.unwrap_or(retry_timeout);
    options.metadata_max_age = values.required("metadata.max.age.ms", millis(1000))?;
    Ok(options)
}

fn member(values: &Values<'_>) -> Result<MemberOptions> {
    let mut options = clients::member(values, HEARTBEAT_INTERVAL)?;
    options.instance_id = values.optional("group.instance.id", |id| {
        check_topic_name(id).map(|()| id.to_owned()).map_err(|why| format!("named as a topic is, but {why}"))
    })?;
    options.outlasts_predecessor = true;
    Ok(options)
}
