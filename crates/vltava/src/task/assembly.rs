//! Builds a task from the topology: children first, so that each node can be handed its way downstream.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use vltava_client::{Committed, TopicSlot};
use vltava_state::Store;
use vltava_wire::{BufferPool, TopicPartition};

use super::{Feed, Input, Outbox, Queue, Scope, Task, TaskId, Trigger};
use crate::config::Settings;
use crate::processor::{Copier, Inlet, Lifecycle, Node};
use crate::store::{AnyStore, Logged, StoreDef};
use crate::topology::{NodeId, SourceDef, TopicName};
use crate::{Context, Error, OffsetReset, Processor, Result, Topology};

/// A topology, with the names and sizes that its topics have on one cluster.
pub(crate) struct Blueprint {
    pub(crate) topology: Topology,
    pub(crate) settings: Arc<Settings>,
    pub(crate) partitions: BTreeMap<TopicName, NonZeroU32>,
}

/// Where a task takes up its work.
pub(crate) struct Start {
    pub(crate) id: TaskId,
    /// For each input, the first offset to read, and what the group has committed.
    pub(crate) inputs: BTreeMap<TopicPartition, (i64, Option<Committed>)>,
    /// Each store by its name, restored.
    pub(crate) stores: BTreeMap<Arc<str>, Store>,
}

impl Blueprint {
    pub(crate) fn name(&self, topic: &TopicName) -> Arc<str> {
        topic.resolve(&self.settings.application_id)
    }

    /// Every task: a subtopology has as many as its largest input has partitions.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.topology.subtopologies.iter().enumerate().flat_map(|(subtopology, part)| {
            let count = part.sources.iter().map(|source| self.partition_count(&source.topic)).max().unwrap_or(0);
            (0..count).map(move |partition| TaskId { subtopology, partition })
        })
    }

    /// A task's input partitions, with their sources.
    pub(crate) fn inputs(&self, task: TaskId) -> impl Iterator<Item = (TopicPartition, &SourceDef)> {
        let sources = self.topology.subtopologies[task.subtopology].sources.iter();
        let present = sources.filter(move |source| task.partition < self.partition_count(&source.topic));
        present.map(move |source| (TopicPartition::new(self.name(&source.topic), task.partition), source))
    }

    /// A task's stores, with their changelogs' partitions.
    pub(crate) fn stores(&self, task: TaskId) -> impl Iterator<Item = (TopicPartition, &Arc<StoreDef>)> {
        let stores = self.topology.subtopologies[task.subtopology].stores.iter();
        stores.map(move |store| (TopicPartition::new(self.name(&store.changelog()), task.partition), store))
    }

    /// A source's policy for an offset that its partition does not have. Internal topics have none: they are only
    /// ever trimmed up to what is committed.
    pub(crate) fn reset_policy(&self, source: &SourceDef) -> Option<OffsetReset> {
        source.reset.or(self.settings.reset).filter(|_| !source.topic.is_internal())
    }

    /// Makes a task's operators, and initialises them.
    pub(crate) fn assemble(
        &self,
        start: Start,
        outbox: &Rc<Outbox>,
        buffers: &BufferPool,
        wall_time: i64,
    ) -> Result<Task> {
        let Start { id, inputs: mut offsets, stores } = start;
        let scope = Rc::new(Scope {
            partition: id.partition,
            inputs: self.inputs(id).map(|(partition, _)| partition).collect(),
            trigger: Cell::new(Trigger::none(0)),
            stream_time: Cell::new(-1),
            wall_time: Cell::new(wall_time),
            outbox: outbox.clone(),
        });
        let mut assembly = Assembly {
            blueprint: self,
            scope: scope.clone(),
            current: 0,
            restored: stores,
            inlets: BTreeMap::new(),
            feeds: BTreeMap::new(),
            nodes: Vec::new(),
            stores: BTreeMap::new(),
        };
        for &node in self.topology.subtopologies[id.subtopology].nodes.iter().rev() {
            assembly.current = node;
            let definition = &self.topology.nodes[node];
            let made = catch_unwind(AssertUnwindSafe(|| (definition.make)(&mut assembly)));
            made.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
                .map_err(|e| e.in_operator(&definition.name))?;
        }

        let inputs = self.inputs(id).enumerate().map(|(index, (partition, source))| {
            let (position, committed) = offsets.remove(&partition)?;
            let feed = assembly.feeds.remove(&source.topic)?;
            let queue = Queue::new(partition, position, buffers.clone());
            Some(Input::new(index, queue, feed, self.reset_policy(source), committed.as_ref()))
        });
        let inputs: Vec<_> = inputs.collect::<Option<_>>().ok_or_else(|| Error::internal("an input has no offset"))?;
        scope.stream_time.set(inputs.iter().map(Input::time).max().unwrap_or(-1));
        let mut task = Task {
            inputs,
            nodes: assembly.nodes.into_iter().rev().collect(),
            stores: self
                .stores(id)
                .filter_map(|(_, store)| Some(assembly.stores.remove(&store.name)?.erased))
                .collect(),
            scope,
            max_idle_ms: self.settings.max_task_idle_ms,
            broken: false,
        };
        task.each_node(|node| node.init())?;
        Ok(task)
    }

    fn partition_count(&self, topic: &TopicName) -> i32 {
        self.partitions.get(topic).map_or(0, |count| count.get() as i32)
    }
}

/// A task under construction, as a node's `make` function sees it.
pub(crate) struct Assembly<'a> {
    pub(crate) blueprint: &'a Blueprint,
    pub(crate) scope: Rc<Scope>,
    current: NodeId,
    restored: BTreeMap<Arc<str>, Store>,
    inlets: BTreeMap<NodeId, Box<dyn Any>>,
    feeds: BTreeMap<TopicName, Box<dyn Feed>>,
    nodes: Vec<Rc<RefCell<dyn Lifecycle>>>,
    stores: BTreeMap<Arc<str>, OpenStore>,
}

/// Two views of one store.
struct OpenStore {
    typed: Rc<dyn Any>,
    erased: Rc<RefCell<dyn AnyStore>>,
}

impl Assembly<'_> {
    /// The current node's way to its children.
    pub(crate) fn context<K: 'static, V: 'static>(&self) -> Result<Context<K, V>> {
        let nodes = &self.blueprint.topology.nodes;
        // A child appears once for each edge: a stream can be merged with its own clone.
        let edges = self.inlets.iter().flat_map(|(&child, inlet)| {
            nodes[child].parents.iter().filter(|&&parent| parent == self.current).map(move |_| inlet)
        });
        let children: Option<Vec<_>> = edges.map(|inlet| inlet.downcast_ref::<Inlet<K, V>>().cloned()).collect();
        let copier =
            nodes[self.current].copier.as_ref().and_then(|copier| copier.downcast_ref::<Copier<K, V>>()).copied();
        match children {
            Some(children) if children.len() < 2 || copier.is_some() => {
                Ok(Context::new(children, copier, self.scope.clone()))
            }
            _ => Err(Error::internal("an operator does not fit its children")),
        }
    }

    /// Makes `processor` the current node.
    pub(crate) fn add_processor<K: 'static, V: 'static>(&mut self, processor: impl Processor<K, V>) -> Result<()> {
        let name = self.blueprint.topology.nodes[self.current].name.clone();
        let node = Rc::new(RefCell::new(Node::new(name, processor, self.context()?)));
        self.inlets.insert(self.current, Box::new(node.clone() as Inlet<K, V>));
        self.nodes.push(node);
        Ok(())
    }

    /// Makes `feed` the current node.
    pub(crate) fn add_feed(&mut self, topic: &TopicName, feed: impl Feed + 'static) {
        self.feeds.insert(topic.clone(), Box::new(feed));
    }

    /// A topic's place among the outputs or the changelogs.
    pub(crate) fn slot(&self, topic: &TopicName) -> Result<TopicSlot> {
        let partitions = self.blueprint.partitions.get(topic).ok_or_else(|| Error::internal("a topic has no size"))?;
        let Outbox { outputs, changelogs, .. } = &*self.scope.outbox;
        let accumulator = if matches!(topic, TopicName::Changelog(_)) { changelogs } else { outputs };
        Ok(accumulator.borrow_mut().slot(&self.blueprint.name(topic), *partitions))
    }

    /// The task's instance of a store, which `wrap` makes for the first node that asks.
    pub(crate) fn store<S: AnyStore>(
        &mut self,
        store: &StoreDef,
        wrap: impl FnOnce(Logged) -> S,
    ) -> Result<Rc<RefCell<S>>> {
        if let Some(bytes) = self.restored.remove(&store.name) {
            let changelog = TopicPartition::new(self.blueprint.name(&store.changelog()), self.scope.partition);
            let logged = Logged::new(bytes, changelog, self.slot(&store.changelog())?, self.scope.clone());
            let typed = Rc::new(RefCell::new(wrap(logged)));
            self.stores.insert(store.name.clone(), OpenStore { typed: typed.clone(), erased: typed });
        }
        let open = self.stores.get(&store.name).and_then(|open| open.typed.clone().downcast().ok());
        open.ok_or_else(|| Error::internal("a store was not restored"))
    }
}
