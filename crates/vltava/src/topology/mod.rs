//! The finished description of an application's work.
//!
//! A topology is a list of nodes, each after its parents. It falls into *subtopologies*: parts that no edge and no
//! store connects, only topics. Each partition of a subtopology's inputs is one task.

mod check;
mod graph;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub(crate) use graph::{Graph, NodeDef, NodeId, Role, SourceDef, TopicName};

use crate::Result;
use crate::store::StoreDef;

/// What an application does, from [`Builder::build`](crate::Builder::build). Clones are cheap.
#[derive(Clone)]
pub struct Topology {
    pub(crate) nodes: Arc<[NodeDef]>,
    pub(crate) subtopologies: Arc<[Subtopology]>,
}

/// Nodes that run together in one task.
pub(crate) struct Subtopology {
    /// In the topology's order, so each comes after its parents.
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) sources: Vec<SourceDef>,
    pub(crate) sinks: Vec<TopicName>,
    /// In the order of their first nodes, so each comes after those upstream of it.
    pub(crate) stores: Vec<Arc<StoreDef>>,
}

impl Topology {
    pub(crate) fn new(graph: Graph) -> Result<Self> {
        check::check(&graph)?;
        let subtopologies = connected_parts(&graph.nodes).map(|part| Subtopology::new(&graph.nodes, part)).collect();
        Ok(Self { nodes: graph.nodes.into(), subtopologies })
    }

    /// The subtopologies that write to a topic that this one reads.
    pub(crate) fn feeders(&self, subtopology: usize) -> impl Iterator<Item = usize> {
        let sources = &self.subtopologies[subtopology].sources;
        let feeds = |other: &Subtopology| sources.iter().any(|source| other.sinks.contains(&source.topic));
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
                Role::Sink(topic) => sinks.push(topic.clone()),
                Role::Processor => {}
            }
            for store in &node.stores {
                if stores.iter().all(|known| known.name != store.name) {
                    stores.push(store.clone());
                }
            }
        }
        Self { nodes, sources, sinks, stores }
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
