//! Runs a topology's tasks by hand.

mod partitions;
mod restarts;
mod work;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, Committed};
use vltava_codec::registry::Schemas;
use vltava_state::Position;
use vltava_wire::{BufferPool, TopicPartition};

use super::log::Logs;
use crate::config::Settings;
use crate::task::{Blueprint, Outbox, Shared, Task};
use crate::time::millis;
use crate::{
    Builder, Config, DropReason, Error, ErrorKind, JoinReport, Origin, Record, Result, Stores, Topic, Topology,
};

const POSITION: Position = Position { log_id: 0, offset: 0, epoch: 0, time_ms: 0 };

/// Runs a topology on the caller's thread, with the code that an [`App`](crate::App) runs it with.
///
/// Every topic has one partition, unless it is [given more](TestDriver::set_partitions). Each record is processed to
/// the end, through any repartition, and committed before the call returns, so caches hide nothing. The wall clock
/// starts at 0, and moves only when it is told to. Codecs that need a schema registry get one in memory.
///
/// ```
/// use vltava::prelude::*;
/// use vltava::testing::TestDriver;
///
/// let (stock, sold_out) = (Topic::<Text, i64>::new("stock"), Topic::<Text, i64>::new("sold-out"));
/// let mut driver = TestDriver::of(|builder| builder.stream(&stock).filter(|_, left| *left == 0).to(&sold_out))?;
/// driver.pipe(&stock, "boots", 3)?.pipe(&stock, "clogs", 0)?;
/// assert_eq!(driver.read_pairs(&sold_out)?, [("clogs".into(), 0)]);
/// # Ok::<(), vltava::Error>(())
/// ```
pub struct TestDriver {
    blueprint: Blueprint,
    outbox: Rc<Outbox>,
    tasks: Vec<Task>,
    logs: Logs,
    /// The number of partitions of each of the user's topics.
    sizes: BTreeMap<String, NonZeroU32>,
    committed: BTreeMap<TopicPartition, Committed>,
    wall_time: i64,
    commits_each_record: bool,
}

impl TestDriver {
    /// Drives the topology that `define` builds.
    pub fn of(define: impl FnOnce(&Builder)) -> Result<Self> {
        Self::new(Topology::of(define)?)
    }

    /// Drives a topology, as the application `test`.
    pub fn new(topology: Topology) -> Result<Self> {
        Self::with_config(topology, &Config::new("test"))
    }

    /// Drives a topology with these settings. Those about brokers, threads and the disk have no effect.
    pub fn with_config(topology: Topology, config: &Config) -> Result<Self> {
        let config = config.clone().set("bootstrap.servers", "unused:0").set("max.task.idle.ms", -1);
        let settings = Arc::new(Settings::new(&config)?);
        let schemas = Schemas::in_memory(settings.connection.registry.policy);
        let shared = Arc::new(Shared::new(settings, &schemas, &topology, None)?);
        let outbox = Rc::new(Outbox::new(shared.settings.batch, &BufferPool::new(0)));
        let sizes = topology.user_topics().iter().map(|topic| (topic.to_string(), NonZeroU32::MIN)).collect();
        let blueprint = Blueprint::new(&topology, &shared, &sizes)?;
        let (tasks, logs, committed) = Default::default();
        let mut driver =
            Self { blueprint, outbox, tasks, logs, sizes, committed, wall_time: 0, commits_each_record: true };
        driver.restart()?;
        Ok(driver)
    }

    /// Sends a key and a value, with the wall clock's time.
    pub fn pipe<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        key: impl Into<K>,
        value: impl Into<V>,
    ) -> Result<&mut Self> {
        self.pipe_at(topic, key, value, self.wall_time)
    }

    /// Sends a key and a value with a timestamp.
    pub fn pipe_at<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        key: impl Into<K>,
        value: impl Into<V>,
        timestamp: i64,
    ) -> Result<&mut Self> {
        self.pipe_record(topic, Record::new(key.into(), value.into(), timestamp))
    }

    /// Sends a null value, which deletes a table's row.
    pub fn pipe_delete<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        key: impl Into<K>,
        timestamp: i64,
    ) -> Result<&mut Self> {
        self.pipe_record(&topic.with_deletes(), Record::new(key.into(), None, timestamp))
    }

    /// Sends a record.
    pub fn pipe_record<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        record: Record<K, V>,
    ) -> Result<&mut Self> {
        self.enqueue(topic, record)?.settle().map(|()| self)
    }

    /// Puts a record in its topic without processing it yet, to test what happens when several wait at once. The next
    /// `pipe` or [`TestDriver::commit`] processes them.
    ///
    /// The first record for a topic that only a pattern names causes a [restart](TestDriver::restart).
    pub fn enqueue<K: 'static, V: 'static>(
        &mut self,
        topic: &Topic<K, V>,
        mut record: Record<K, V>,
    ) -> Result<&mut Self> {
        if self.blueprint.topology.has_patterns() && !self.sizes.contains_key(topic.name()) {
            self.set_partitions([(topic.name(), 1)])?;
        }
        let mut inputs = self.tasks.iter().flat_map(|task| &task.inputs).map(|input| &input.queue.partition().topic);
        if !inputs.any(|input| *input == topic.name)
            && self.blueprint.topology.globals.iter().all(|global| global.topic != topic.name)
        {
            return Err(Error::new(
                ErrorKind::MissingTopic,
                format!("the topology does not read topic `{}`", topic.name),
            ));
        }
        let mut batches = Accumulator::new(self.blueprint.settings().batch, BufferPool::new(0));
        let slot = batches.slot(&topic.name, self.size(&topic.name));
        topic.append(
            &topic.codecs.bind(&topic.name, &self.blueprint.shared.schemas).encode(&mut record)?,
            slot,
            &mut batches,
        )?;
        self.deliver(&mut batches).map(|()| self)
    }

    /// The records that have reached a topic since it was last read. Internal topics can be read too.
    pub fn read<K: 'static, V: 'static>(&mut self, topic: &Topic<K, V>) -> Result<Vec<Record<K, V>>> {
        let (coder, mut records) = (topic.codecs.bind(&topic.name, &self.blueprint.shared.schemas), Vec::new());
        for queue in self.logs.take_unread(&topic.name) {
            let mut queue = queue?;
            let partition = queue.partition().clone();
            let origin = |offset| Some(Origin::new(partition.clone(), offset));
            while let Some(record) =
                queue.take(|offset, raw, buffer| coder.decode(raw, buffer).map_err(|error| error.at(origin(offset))))?
            {
                records.push(record);
            }
        }
        Ok(records)
    }

    /// As [`TestDriver::read`], with only the keys and values.
    pub fn read_pairs<K: 'static, V: 'static>(&mut self, topic: &Topic<K, V>) -> Result<Vec<(K, V)>> {
        Ok(self.read(topic)?.into_iter().map(|record| (record.key, record.value)).collect())
    }

    /// As [`TestDriver::read`], with only the values.
    pub fn read_values<K: 'static, V: 'static>(&mut self, topic: &Topic<K, V>) -> Result<Vec<V>> {
        Ok(self.read(topic)?.into_iter().map(|record| record.value).collect())
    }

    /// Moves the wall clock on, and fires the schedules that are then due.
    pub fn advance_wall_clock(&mut self, by: Duration) -> Result<&mut Self> {
        self.wall_time = self.wall_time.saturating_add(millis(by));
        self.release_held()?;
        for index in 0..self.tasks.len() {
            self.tasks[index].tick(self.wall_time)?;
            self.after_work(index, self.commits_each_record)?;
        }
        self.settle().map(|()| self)
    }

    /// The handle that a processor would hold to a store in the first partition.
    ///
    /// Any [`Store`](crate::Store) of the same name, kind and types
    /// will do, so the store of `count("counts")` is `&Store::<Text, i64>::new("counts")`.
    pub fn store<S: Stores>(&mut self, store: S) -> Result<S::Handles> {
        self.store_of(0, store)
    }

    /// As [`TestDriver::store`], in any partition.
    pub fn store_of<S: Stores>(&mut self, partition: i32, store: S) -> Result<S::Handles> {
        let store = store.attach();
        let has_all = |task: &&mut Task| {
            task.store_set.scope.partition == partition
                && store.definitions.iter().all(|wanted| {
                    task.stores().any(|own| {
                        own.definition.name == wanted.name && own.definition.layout.is_of_kind(wanted.layout)
                    })
                })
        };
        let task = self.tasks.iter_mut().find(has_all).ok_or_else(|| {
            let names: Vec<_> = store.definitions.iter().map(|store| &store.name).collect();
            Error::new(ErrorKind::Topology, format!("no task has the stores {names:?}, or they are of another kind"))
        })?;
        (store.open)(&mut task.store_set)
    }

    /// How many records have been dropped for this reason.
    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.blueprint.shared.findings.drops.count(reason)
    }

    /// What each join has matched and missed, as of the last commit.
    pub fn joins(&self) -> Vec<JoinReport> {
        self.blueprint.shared.findings.joins.all()
    }

    /// One of [`TestDriver::joins`].
    pub fn join(&self, name: &str) -> Result<JoinReport> {
        self.blueprint.shared.findings.joins.get(name).ok_or_else(|| {
            let names = Vec::from_iter(self.joins().iter().map(|join| join.name().to_owned()));
            Error::new(ErrorKind::Topology, format!("there is no join `{name}`: the joins are {names:?}"))
        })
    }

    /// From now on, commits only at [`TestDriver::commit`], so that caches hold updates back as in production.
    pub fn commit_by_hand(&mut self) -> &mut Self {
        self.commits_each_record = false;
        self
    }

    /// Processes and commits until nothing is left in any topic or cache.
    pub fn commit(&mut self) -> Result<&mut Self> {
        loop {
            self.settle()?;
            (0..self.tasks.len()).try_for_each(|index| self.after_work(index, true))?;
            if !self.release_held()? && self.tasks.iter().flat_map(|task| &task.inputs).all(|input| input.is_drained())
            {
                return Ok(self);
            }
        }
    }
}
