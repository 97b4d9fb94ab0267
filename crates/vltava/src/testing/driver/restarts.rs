//! Starting the driver's tasks again from what is in its topics, as the same topology or as another.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_host::block_on;
use vltava_wire::{BufferPool, TopicPartition};

use super::{POSITION, TestDriver};
use crate::manifest::{self, Waiver};
use crate::task::{Blueprint, Shared, Start, Task, TaskId};
use crate::topology::TopicName;
use crate::{Builder, Result, Topology};

impl TestDriver {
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
        let topology = Topology::of(define)?;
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
        let shared = &self.blueprint.shared;
        for (changelog, definition) in self.blueprint.stores(id) {
            let (mut store, mut queue) = (definition.open(None, id.partition)?, self.logs.queue(&changelog)?);
            store.clear()?;
            match self.blueprint.source_log(definition, id.partition).zip(start.inputs.get(&changelog)) {
                Some((source, &(committed, _))) => source.restore(&mut queue, committed, &mut store, shared)?,
                None => definition.restore(&mut queue, &mut store, shared)?,
            }
            store.commit(POSITION);
            start.stores.insert(definition.name.clone(), store);
        }
        Ok(start)
    }
}
