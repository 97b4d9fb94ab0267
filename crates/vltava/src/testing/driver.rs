//! Runs a topology's tasks by hand.

mod partitions;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use vltava_client::{Accumulator, Committed};
use vltava_codec::registry::Schemas;
use vltava_host::block_on;
use vltava_state::Position;
use vltava_wire::records::RawRecord;
use vltava_wire::{BufferPool, TopicPartition};

use super::log::Logs;
use crate::config::Settings;
use crate::manifest::{self, Waiver};
use crate::store::Scratch;
use crate::task::{Blueprint, Outbox, Shared, Start, Task, TaskId};
use crate::time::millis;
use crate::topology::TopicName;
use crate::{
    Builder, Config, DropReason, Error, ErrorKind, JoinReport, Origin, Record, Result, Stores, Topic, Topology,
};

const POSITION: Position = Position { log_id: 0, offset: 0, epoch: 0, time_ms: 0 };

/// Runs a topology on the caller's thread, with the code that an [`App`](crate::App) runs it with.
///
/// Every topic has one partition, unless it is [given more](TestDriver::set_partitions). Each record is processed to
/// the end, through any repartition, and committed before the call returns, so caches hide nothing. The wall clock
/// starts at 0, and moves only when it is told to. Codecs that need a schema registry get one in memory.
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
        let builder = Builder::new();
        define(&builder);
        Self::new(builder.build()?)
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
        self.blueprint.shared.drops.count(reason)
    }

    /// What each join has matched and missed, as of the last commit.
    pub fn joins(&self) -> Vec<JoinReport> {
        self.blueprint.shared.joins.all()
    }

    /// One of [`TestDriver::joins`].
    pub fn join(&self, name: &str) -> Result<JoinReport> {
        self.blueprint.shared.joins.get(name).ok_or_else(|| {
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

    /// Commits, loses every task with its stores, and starts again from the changelogs and the committed offsets.
    /// Handles from [`TestDriver::store`] must be taken anew.
    pub fn restart(&mut self) -> Result<&mut Self> {
        self.commit()?;
        self.tasks.clear();
        for id in self.blueprint.tasks().collect::<Vec<_>>() {
            let mut task =
                Task::assemble(&self.blueprint, self.restore(id)?, &self.outbox, &BufferPool::new(0), self.wall_time)?;
            for input in &mut task.inputs {
                input.queue.push(self.logs.chunk(input.queue.partition(), input.position())?);
            }
            self.tasks.push(task);
        }
        self.commit()
    }

    /// Commits and stops, and then starts the topology that `define` builds on the same topics and offsets. If an
    /// application would refuse the change, so does this, and the old topology stays.
    pub fn upgrade(&mut self, define: impl FnOnce(&Builder)) -> Result<&mut Self> {
        let builder = Builder::new();
        define(&builder);
        let topology = builder.build()?;
        self.commit()?;
        let has_history = self.committed.values().any(|committed| committed.offset > 0);
        let obstacles = topology.manifest().obstacles(&self.blueprint.topology.manifest()).into_iter();
        manifest::refuse(
            obstacles.filter(|it| it.waiver == Waiver::Never || it.waiver == Waiver::NoHistory && has_history),
        )?;

        let (mut sizes, mut existing) = (self.sizes.clone(), self.internal_sizes());
        for name in topology.dropped_stores.iter() {
            existing.remove(&*self.blueprint.name(&TopicName::Changelog(name.clone())));
        }
        topology.user_topics().iter().for_each(|topic| _ = sizes.entry(topic.to_string()).or_insert(NonZeroU32::MIN));
        existing.extend(sizes.clone());
        let shared =
            Shared::new(self.blueprint.shared.settings.clone(), &self.blueprint.shared.schemas, &topology, None)?;
        (self.blueprint, self.sizes) = (Blueprint::new(&topology, &Arc::new(shared), &existing)?, sizes);
        for name in topology.dropped_stores.iter() {
            self.logs.remove(&self.blueprint.name(&TopicName::Changelog(name.clone())));
        }
        for global in topology.globals.iter() {
            for number in 0..self.size(&global.topic).get() as i32 {
                let chunk = self.logs.chunk(&TopicPartition::new(global.topic.clone(), number), 0)?;
                block_on(global.apply(&self.blueprint.shared, chunk, 0, POSITION, &BufferPool::new(0)))?;
            }
        }
        self.tasks.clear();
        self.restart()
    }

    fn restore(&self, id: TaskId) -> Result<Start> {
        let resume = |partition| {
            let committed = self.committed.get(&partition).cloned();
            (partition, (committed.as_ref().map_or(0, |committed| committed.offset), committed))
        };
        let mut start = Start {
            id,
            inputs: self.blueprint.inputs(id).map(|(partition, _)| resume(partition)).collect(),
            stores: BTreeMap::new(),
        };
        for (changelog, definition) in self.blueprint.stores(id) {
            let (mut store, mut scratch) = (definition.open(None, id.partition)?, Scratch::default());
            store.clear()?;
            let mut queue = self.logs.queue(&changelog)?;
            let mut restore = |record: &RawRecord<'_>| {
                definition.restore(&mut store, (&changelog.topic, &self.blueprint.shared.schemas), record, &mut scratch)
            };
            while queue.take(|_, record, _| restore(record))?.is_some() {}
            store.commit(POSITION);
            start.stores.insert(definition.name.clone(), store);
        }
        Ok(start)
    }

    /// Gives each task one record in turn, until none has any.
    fn settle(&mut self) -> Result<()> {
        let mut busy = true;
        while std::mem::take(&mut busy) {
            for index in 0..self.tasks.len() {
                let has_worked = self.tasks[index].sweep()? || self.tasks[index].process(self.wall_time, 1)? > 0;
                // A record that is diverted as it is read has an output, but does not count as processed.
                if has_worked || self.outbox.outputs.borrow().size() > 0 {
                    busy = true;
                    self.after_work(index, self.commits_each_record)?;
                }
            }
            busy |= self.release_held()?;
            busy = busy || self.await_calls()?;
        }
        Ok(())
    }

    /// Waits until an async step has released something, and says whether any had anything to.
    fn await_calls(&mut self) -> Result<bool> {
        while self.tasks.iter().any(Task::is_calling) {
            for index in 0..self.tasks.len() {
                if self.tasks[index].release_calls()? {
                    return self.after_work(index, self.commits_each_record).map(|()| true);
                }
            }
            vltava_host::block_on(self.outbox.exchange.rung());
        }
        Ok(false)
    }

    fn after_work(&mut self, index: usize, commit: bool) -> Result<()> {
        let outbox = self.outbox.clone();
        let commit = outbox.commit_wanted.take() || commit;
        if commit {
            self.tasks[index].flush()?;
        }
        while let Some(topic) = outbox.unknown_topic() {
            outbox.learn_topic(topic.clone(), self.size(&topic))?;
        }
        self.deliver(&mut outbox.outputs.borrow_mut())?;
        self.deliver(&mut outbox.changelogs.borrow_mut())?;
        if commit {
            let task = &mut self.tasks[index];
            for mut store in task.stores() {
                store.bytes.commit(POSITION);
                store.bytes.checkpoint()?;
            }
            self.committed.extend(task.offsets());
            task.committed()?;
        }
        Ok(())
    }

    /// Appends batches to their logs, and passes them to whatever reads those.
    fn deliver(&mut self, batches: &mut Accumulator) -> Result<()> {
        for (partition, batch) in batches.take_all()? {
            let offset = self.logs.append(&partition, batch);
            for input in self
                .tasks
                .iter_mut()
                .flat_map(|task| &mut task.inputs)
                .filter(|input| *input.queue.partition() == partition)
            {
                input.queue.push(self.logs.chunk(&partition, offset)?);
            }
            for global in self.blueprint.topology.globals.iter().filter(|global| global.topic == partition.topic) {
                let chunk = self.logs.chunk(&partition, offset)?;
                block_on(global.apply(&self.blueprint.shared, chunk, offset, POSITION, &BufferPool::new(0)))?;
            }
        }
        Ok(())
    }
}
