//! Builds a task from the topology: children first, so that each node can be handed its way downstream.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use vltava_client::{Committed, TopicSlot};
use vltava_state::Store;
use vltava_wire::{BufferPool, TopicPartition};

use super::calls::{Line, Steps};
use super::dead_letter::Guarded;
use super::meters::{InputMeter, Meters, NodeMeter, StoreMeter};
use super::progress::{LONGEST_METADATA, Progress, marks_of};
use super::{
    Blueprint, CatchingUp, Connected, Connector, Feed, Following, Input, Loading, Outbox, Queue, Scope, Sweeping, Task,
    TaskId, Trigger, Waiting, placement,
};
use crate::error::catching;
use crate::processor::{Child, Copier, Inlet, Lifecycle, Node};
use crate::store::{Logged, StoreSet};
use crate::topology::{NodeId, TopicName};
use crate::{Context, Error, ErrorKind, Processor, Result};

/// For each input, the first offset to read, and what the group has committed.
pub(crate) type Offsets = BTreeMap<TopicPartition, (i64, Option<Committed>)>;

/// A task's stores, by name.
pub(crate) type Stores = BTreeMap<Arc<str>, Store>;

/// Where a task takes up its work.
pub(crate) struct Start {
    pub(crate) id: TaskId,
    pub(crate) inputs: Offsets,
    pub(crate) stores: Stores,
}

/// A task under construction, as a node's `make` function sees it.
pub(crate) struct Assembly<'a> {
    pub(crate) blueprint: &'a Blueprint,
    pub(crate) scope: Rc<Scope>,
    pub(crate) stores: StoreSet,
    pub(crate) waiting: Vec<Box<dyn Waiting>>,
    current: NodeId,
    inlets: BTreeMap<NodeId, Box<dyn Any>>,
    feeds: BTreeMap<Arc<str>, (NodeId, Box<dyn Feed>)>,
    steps: Steps,
    connectors: Vec<Connected>,
    offsets: &'a Offsets,
    pub(super) nodes: BTreeMap<NodeId, Rc<RefCell<dyn Lifecycle>>>,
}

impl Task {
    /// Makes a task's operators, and initialises them.
    pub(crate) fn assemble(
        blueprint: &Blueprint,
        start: Start,
        outbox: &Rc<Outbox>,
        buffers: &BufferPool,
        wall_time: i64,
    ) -> Result<Self> {
        let Start { id, inputs: offsets, mut stores } = start;
        let progress = offsets
            .iter()
            .filter_map(|(at, (_, committed))| Some((at, Progress::decode(&committed.as_ref()?.metadata)?)));
        let progress: BTreeMap<_, _> = progress.collect();
        let committed_marks = marks_of(offsets.values().filter_map(|(_, committed)| committed.as_ref()));
        let scope = Rc::new(Scope {
            shared: blueprint.shared.clone(),
            outbox: outbox.clone(),
            partition: id.partition,
            inputs: blueprint.inputs(id).map(|(partition, _)| partition).collect(),
            trigger: Cell::new(Trigger::none(0)),
            stream_time: Cell::new(progress.values().map(|progress| progress.time).max().unwrap_or(-1)),
            wall_time: Cell::new(wall_time),
            time_limit: Rc::new(Cell::new(i64::MAX)),
            is_blocked: Cell::new(false),
            journal: Default::default(),
            caught_up: Cell::new(None),
            timetables: Default::default(),
            committed_marks,
            marks: RefCell::default(),
        });

        placement::confirm(blueprint, &scope, &stores, !progress.is_empty())?;
        let mut assembly = Assembly::new(blueprint, &scope, &offsets);
        for (_, definition) in blueprint.stores(id) {
            let bytes = stores.remove(&definition.name).ok_or_else(|| Error::internal("a store was not restored"))?;
            let slot = definition.logged.then(|| assembly.slot(&definition.changelog())).transpose()?;
            assembly.stores.add(definition, bytes, slot)?;
        }
        for &node in blueprint.topology.subtopologies[id.subtopology].nodes.iter().rev() {
            assembly.current = node;
            let definition = &blueprint.topology.nodes[node];
            catching(|| (definition.make)(&mut assembly)).map_err(|error| error.in_operator(&definition.name))?;
        }

        let shared = &blueprint.shared;
        let node_meter = |&node: &NodeId| NodeMeter::new(shared, node, &blueprint.topology.nodes[node]);
        let inputs = blueprint.inputs(id).enumerate().map(|(index, (partition, source))| {
            let ((position, committed), (node, feed)) =
                (offsets.get(&partition)?, assembly.feeds.remove(&partition.topic)?);
            let feed = assembly.steps.gate(index, node, Guarded::around(feed, &scope));
            let time = progress.get(&partition).map_or(-1, |progress| progress.time);
            let mut queue = Queue::new(partition, *position, buffers.clone());
            queue.sampler = blueprint.samplers.get(&queue.partition().topic).cloned();
            let meter = InputMeter::new(shared, node_meter(&node), &queue.partition().topic);
            let mut input = Input::new(index, queue, feed, time, meter);
            (input.reset, input.committed) =
                (blueprint.reset_policy(source), committed.as_ref().map(|committed| committed.offset));
            input.is_connectors = source.end.is_some();
            Some(input)
        });
        let inputs = inputs.collect::<Option<_>>().ok_or_else(|| Error::internal("an input has no offset"))?;
        let mut names = Vec::from_iter(blueprint.stores(id).map(|(_, store)| &store.name));
        names.sort_by_cached_key(|name| assembly.steps.depth(&blueprint.topology.nodes, name));
        let stores = Vec::from_iter(names.into_iter().filter_map(|name| assembly.stores.erased(name)));
        let (mut meters, mut claims) =
            (Meters { nodes: assembly.nodes.keys().map(node_meter).collect(), stores: vec![] }, vec![]);
        for store in &stores {
            let mut rows = store.borrow_mut();
            let Logged { definition, bytes, .. } = rows.logged();
            meters.stores.push(StoreMeter::new(shared, definition));
            let claim = shared.findings.copies.claim(definition, id.partition, bytes)?;
            claims.extend(claim.map(|claim| (store.clone(), claim)));
        }
        let mut task = Self {
            inputs,
            stores,
            meters,
            claims,
            sweepings: Sweeping::all(&mut assembly),
            store_set: assembly.stores,
            nodes: assembly.nodes,
            catching_up: CatchingUp::new(blueprint, id.subtopology),
            loading: Loading::new(blueprint, id.subtopology, &scope),
            following: Following::new(&scope, assembly.waiting),
            steps: assembly.steps,
            connectors: assembly.connectors,
            max_idle_ms: blueprint.settings().max_task_idle_ms,
            committed_marks: scope.mark_values(),
            scope,
            broken: false,
            worked: true,
        };
        refuse_too_many_marks(&task.scope)?;
        task.renew_claims();
        task.each_node(|node| node.init())?;
        Ok(task)
    }
}

fn refuse_too_many_marks(scope: &Scope) -> Result<()> {
    let size =
        Progress { time: 0, marks: scope.marks.borrow().keys().map(|name| (name.clone(), 0)).collect() }.encode().len();
    if size > LONGEST_METADATA {
        let problem = format!(
            "the clocks of one task's windows and joins take {size} bytes, but an offset can carry only \
             {LONGEST_METADATA}; shorten their stores' names, or divide the work with a `repartition`"
        );
        return Err(Error::new(ErrorKind::Topology, problem));
    }
    Ok(())
}

impl<'a> Assembly<'a> {
    fn new(blueprint: &'a Blueprint, scope: &Rc<Scope>, offsets: &'a Offsets) -> Self {
        let (waiting, inlets, feeds, nodes, connectors) = Default::default();
        Self {
            blueprint,
            scope: scope.clone(),
            stores: StoreSet::new(scope.clone()),
            waiting,
            current: 0,
            inlets,
            feeds,
            steps: Steps::default(),
            connectors,
            offsets,
            nodes,
        }
    }

    /// The current node's way to its children.
    pub(crate) fn context<K: 'static, V: 'static>(&self) -> Result<Context<K, V>> {
        let nodes = &self.blueprint.topology.nodes;
        // A child appears once for each edge: a stream can be merged with its own clone.
        let edges = self.inlets.iter().flat_map(|(&child, inlet)| {
            nodes[child]
                .parents
                .iter()
                .filter(|&&parent| parent == self.current)
                .map(move |_| (&nodes[child].name, inlet))
        });
        let children = edges.map(|(name, inlet)| {
            Some(Child { name: name.clone(), inlet: inlet.downcast_ref::<Inlet<K, V>>()?.share() })
        });
        let children =
            children.collect::<Option<_>>().ok_or_else(|| Error::internal("an operator does not fit its children"))?;
        let copier =
            nodes[self.current].copier.as_ref().and_then(|copier| copier.downcast_ref::<Copier<K, V>>()).copied();
        Ok(Context::new(self.current, children, copier, self.scope.clone()))
    }

    /// The current node's way to the children of its second output, if it has one of this kind.
    pub(crate) fn outlet<K: 'static, V: 'static>(&mut self, kind: &str) -> Result<Option<Context<K, V>>> {
        let (mut nodes, parent) = (self.blueprint.topology.nodes.iter(), self.current);
        let Some(outlet) = nodes.position(|node| node.kind == kind && node.parents.contains(&parent)) else {
            return Ok(None);
        };
        self.current = outlet;
        let context = self.context();
        self.current = parent;
        context.map(Some)
    }

    /// Makes `processor` the current node.
    pub(crate) fn add_processor<K: 'static, V: 'static, P: Processor<K, V>>(
        &mut self,
        processor: P,
        context: Context<P::Key, P::Value>,
    ) {
        let name = self.blueprint.topology.nodes[self.current].name.clone();
        let node = Rc::new(RefCell::new(Node::new(name, processor, context)));
        self.inlets.insert(self.current, Box::new(Box::new(node.clone()) as Inlet<K, V>));
        self.nodes.insert(self.current, node);
    }

    /// Makes `feed` the current node's way in from one topic.
    pub(crate) fn add_feed(&mut self, topic: Arc<str>, feed: impl Feed + 'static) {
        self.feeds.insert(topic, (self.current, Box::new(feed)));
    }

    /// Makes the current node an async step.
    pub(crate) fn add_step(&mut self, line: &Rc<RefCell<Line>>) -> Result<()> {
        self.steps.add(&self.blueprint.topology.nodes, self.current, line)
    }

    /// Gives the current node a connector, for which `topic` stands among the task's inputs.
    pub(crate) fn add_connector(&mut self, topic: Arc<str>, connector: impl Connector + 'static) {
        let meter = NodeMeter::new(&self.scope.shared, self.current, &self.blueprint.topology.nodes[self.current]);
        self.connectors.push(Connected { connector: Box::new(connector), meter, topic });
    }

    /// The first offset that the task would read.
    pub(crate) fn start_of(&self, input: &TopicPartition) -> Result<i64> {
        self.offsets.get(input).map(|&(offset, _)| offset).ok_or_else(|| Error::internal("an input has no offset"))
    }

    /// A topic's place among the outputs or the changelogs.
    pub(crate) fn slot(&self, topic: &TopicName) -> Result<TopicSlot> {
        let partitions = self.blueprint.partitions.get(topic).ok_or_else(|| Error::internal("a topic has no size"))?;
        let Outbox { outputs, changelogs, .. } = &*self.scope.outbox;
        let accumulator = if matches!(topic, TopicName::Changelog(_)) { changelogs } else { outputs };
        Ok(accumulator.borrow_mut().slot(&self.blueprint.name(topic), *partitions))
    }
}
