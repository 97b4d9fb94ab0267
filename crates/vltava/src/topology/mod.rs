//! The finished description of an application's work.
//!
//! A topology is a list of nodes, each after its parents. It falls into *subtopologies*: parts that no edge and no
//! store connects, only topics. Each partition of a subtopology's inputs is one task.

mod align;
mod calls;
mod check;
mod describe;
mod graph;
mod lineage;
mod shuffles;
mod wiring;

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

pub(crate) use align::{Spread, Survey};
pub(crate) use calls::{CALL, reach};
pub use describe::Description;
pub(crate) use graph::{
    Detour, End, Graph, Input, KeyCodec, Keying, NodeDef, NodeId, Placed, Purpose, Role, SourceDef, TopicName,
};
pub(crate) use lineage::{ancestry, writers};
use wiring::{Wiring, wire};

use crate::Result;
use crate::store::{SourceLog, StoreDef};
use crate::task::GlobalDef;

/// What an application does, from [`Builder::build`](crate::Builder::build). Clones are cheap.
#[derive(Clone)]
pub struct Topology {
    pub(crate) nodes: Arc<[NodeDef]>,
    pub(crate) subtopologies: Arc<[Subtopology]>,
    pub(crate) globals: Arc<[GlobalDef]>,
    pub(crate) fixed_sizes: Arc<[(TopicName, NonZeroU32)]>,
    pub(crate) dropped_stores: Arc<[Arc<str>]>,
    /// Sets of sources whose topics must have equally many partitions. No two sets overlap.
    pub(crate) copartitioned: Arc<[Vec<SourceDef>]>,
    /// What the DSL drew, with every detour.
    graph: Arc<Graph>,
}

/// Nodes that run together in one task.
pub(crate) struct Subtopology {
    /// In the topology's order, so each comes after its parents.
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) sources: Vec<SourceDef>,
    pub(crate) sinks: Vec<TopicName>,
    /// Whether a sink lets each record choose its topic.
    chooses_topics: bool,
    /// In the order of their first nodes, so each comes after those upstream of it.
    pub(crate) stores: Vec<Arc<StoreDef>>,
}

impl Topology {
    pub(crate) fn new(mut graph: Graph) -> Result<Self> {
        check::check(&graph)?;
        let (globals, fixed_sizes) = (std::mem::take(&mut graph.globals).into(), graph.fixed_sizes[..].into());
        let dropped_stores = graph.dropped_stores[..].into();
        let (nodes, subtopologies, copartitioned) = Default::default();
        let unwired =
            Self { nodes, subtopologies, globals, fixed_sizes, dropped_stores, copartitioned, graph: Arc::new(graph) };
        Ok(unwired.taking(&BTreeSet::new()))
    }

    /// The same topology, with the repartitions that its joins need on one cluster.
    pub(crate) fn aligned(&self, survey: &dyn Survey) -> Result<Self> {
        Ok(self.taking(&align::choose_detours(&self.graph, survey)?))
    }

    /// The same topology, on a cluster that has the repartitions of these detours.
    pub(crate) fn with_detours(&self, exists: impl Fn(&TopicName) -> bool) -> Self {
        self.taking(&self.graph.detours().filter(|(_, topic)| exists(topic)).map(|(id, _)| id).collect())
    }

    /// Whether a topic is a repartition that lines up the sides of a join.
    pub(crate) fn is_detour(&self, topic: &TopicName) -> bool {
        self.graph.detours().any(|(_, own)| own == topic)
    }

    /// The topic that a store is restored from, if it has no changelog of its own.
    pub(crate) fn source_log(&self, store: &StoreDef) -> Option<&SourceLog> {
        self.graph.source_logs.get(&store.name)
    }

    pub(crate) fn stores(&self) -> impl Iterator<Item = &Arc<StoreDef>> {
        self.subtopologies.iter().flat_map(|part| &part.stores)
    }

    fn taking(&self, detours: &BTreeSet<NodeId>) -> Self {
        let Wiring { nodes, copartitioned } = wire(&self.graph, detours);
        let subtopologies = connected_parts(&nodes).map(|part| Subtopology::new(&nodes, part)).collect();
        Self { nodes: nodes.into(), subtopologies, copartitioned: copartitioned.into(), ..self.clone() }
    }

    /// The internal topics that it has, or may have on some cluster.
    pub(crate) fn possible_internal_topics(&self) -> impl Iterator<Item = TopicName> {
        let detours = self.graph.detours().map(|(_, topic)| topic.clone());
        let changelogs = self.stores().filter(|store| store.logged).map(|store| store.changelog());
        self.linked_topics().filter(|topic| topic.is_internal()).cloned().chain(detours).chain(changelogs)
    }

    /// The user's topics that it names.
    pub(crate) fn user_topics(&self) -> BTreeSet<Arc<str>> {
        let named = self.nodes.iter().filter_map(|node| match &node.role {
            Role::Source(SourceDef { input: Input::Topic(TopicName::User(name)), .. })
            | Role::Sink(Some(TopicName::User(name))) => Some(name),
            _ => None,
        });
        named.chain(self.globals.iter().map(|global| &global.topic)).cloned().collect()
    }

    /// The topics that it writes, and the internal ones that it reads, which an earlier version may have written.
    pub(crate) fn linked_topics(&self) -> impl Iterator<Item = &TopicName> {
        let read = self.subtopologies.iter().flat_map(|part| &part.sources).filter_map(|source| match &source.input {
            Input::Topic(topic) if topic.is_internal() => Some(topic),
            _ => None,
        });
        self.subtopologies.iter().flat_map(|part| &part.sinks).chain(read)
    }

    pub(crate) fn has_patterns(&self) -> bool {
        self.subtopologies.iter().flat_map(|part| &part.sources).any(|source| matches!(source.input, Input::Pattern(_)))
    }

    /// The subtopologies that write to a topic that this one reads.
    pub(crate) fn feeders(&self, subtopology: usize) -> impl Iterator<Item = usize> {
        let sources = &self.subtopologies[subtopology].sources;
        let feeds = |other: &Subtopology| sources.iter().any(|source| other.may_feed(source));
        self.subtopologies.iter().enumerate().filter(move |(_, other)| feeds(other)).map(|(index, _)| index)
    }

    /// Every subtopology whose records can reach this one. It includes this one only if there is a cycle.
    pub(crate) fn upstream(&self, subtopology: usize) -> BTreeSet<usize> {
        let (mut found, mut open) = (BTreeSet::new(), vec![subtopology]);
        while let Some(next) = open.pop() {
            open.extend(self.feeders(next).filter(|&feeder| found.insert(feeder)));
        }
        found
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.nodes.iter().map(|node| &node.name)).finish()
    }
}

impl Subtopology {
    fn new(all: &[NodeDef], nodes: Vec<NodeId>) -> Self {
        let (mut sources, mut sinks, mut stores) = (Vec::new(), Vec::new(), Vec::<Arc<StoreDef>>::new());
        for node in nodes.iter().map(|&id| &all[id]) {
            match &node.role {
                Role::Source(source) => sources.push(source.clone()),
                Role::Sink(topic) => sinks.extend(topic.clone()),
                Role::Processor => {}
            }
            for store in &node.stores {
                if stores.iter().all(|known| known.name != store.name) {
                    stores.push(store.clone());
                }
            }
        }
        let chooses_topics = nodes.iter().any(|&id| matches!(all[id].role, Role::Sink(None)));
        Self { nodes, sources, sinks, chooses_topics, stores }
    }

    /// Whether it can write to a topic that `source` reads.
    pub(crate) fn may_feed(&self, source: &SourceDef) -> bool {
        self.sinks.iter().any(|topic| source.input.reads(topic)) || self.chooses_topics && !source.is_internal()
    }
}

/// Groups the nodes that an edge or a shared store connects.
fn connected_parts(nodes: &[NodeDef]) -> impl Iterator<Item = Vec<NodeId>> {
    let mut parts: Vec<BTreeSet<NodeId>> = Vec::new();
    for (id, node) in nodes.iter().enumerate() {
        let shares_store = |other: &NodeDef| node.stores.iter().any(|a| other.stores.iter().any(|b| a.name == b.name));
        let touches = |part: &mut BTreeSet<NodeId>| {
            part.iter().any(|&other| node.parents.contains(&other) || shares_store(&nodes[other]))
        };
        let merged = parts.extract_if(.., touches).flatten().chain([id]).collect();
        parts.push(merged);
    }
    parts.sort();
    parts.into_iter().map(Vec::from_iter)
}
