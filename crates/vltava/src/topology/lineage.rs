//! Where a node's records come from.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{NodeDef, NodeId};
use crate::store::StoreDef;

pub(crate) type Nodes = BTreeSet<NodeId>;

/// These nodes and all before them, but for what lies beyond a node at which the walk `ends`.
pub(crate) fn ancestry(nodes: &[NodeDef], from: &[NodeId], ends: impl Fn(NodeId) -> bool) -> Nodes {
    let (mut found, mut open) = (Nodes::new(), from.to_vec());
    while let Some(id) = open.pop() {
        // A stream that outlives its builder names nodes that are gone.
        if let Some(node) = nodes.get(id).filter(|_| found.insert(id) && !ends(id)) {
            open.extend(&node.parents);
        }
    }
    found
}

/// The ancestry of each join, merged with those of the joins with which it shares a node.
pub(super) fn joined_sets(nodes: &[NodeDef], joins: &[Vec<NodeId>], ends: impl Fn(NodeId) -> bool) -> Vec<Nodes> {
    let mut sets: Vec<Nodes> = Vec::new();
    for joined in joins {
        let own = ancestry(nodes, joined, &ends);
        let overlapping: Vec<_> = sets.extract_if(.., |set| !set.is_disjoint(&own)).flatten().collect();
        sets.push(own.into_iter().chain(overlapping).collect());
    }
    sets
}

/// Each store with each node that fills it. Nodes that only look a table up are left out.
pub(crate) fn writers(nodes: &[NodeDef]) -> impl Iterator<Item = (&Arc<StoreDef>, NodeId)> {
    let mut seen = BTreeSet::new();
    let uses = nodes.iter().enumerate().flat_map(|(id, node)| node.stores.iter().map(move |store| (store, id)));
    uses.filter(move |&(store, id)| seen.insert(&store.name) || store.name == nodes[id].name && !nodes[id].is_named)
}
