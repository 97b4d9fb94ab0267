//! Turns the graph that the DSL drew into the nodes that run, by taking some of its detours and leaving out the rest.

use super::lineage::{Nodes, ancestry, joined_sets};
use super::{Graph, NodeDef, NodeId, Placed, Role, SourceDef};

pub(super) struct Wiring {
    pub(super) nodes: Vec<NodeDef>,
    pub(super) copartitioned: Vec<Vec<SourceDef>>,
}

pub(super) fn wire(graph: &Graph, taken: &Nodes) -> Wiring {
    let trusted = trusted_nodes(graph, taken);
    // For each of the graph's nodes, those that now stand for it.
    let (mut nodes, mut outputs) = (Vec::new(), Vec::<Vec<NodeId>>::new());
    let renumber = |ids: &[NodeId], outputs: &[Vec<NodeId>]| ids.iter().flat_map(|&id| outputs[id].clone()).collect();
    for (id, node) in graph.nodes.iter().enumerate() {
        let parents = renumber(&node.parents, &outputs);
        match &node.detour {
            Some(detour) if taken.contains(&id) => {
                nodes.extend([NodeDef { parents, ..detour.sink.clone() }, detour.source.clone()]);
            }
            Some(_) => {
                outputs.push(parents);
                continue;
            }
            None => {
                let mut node = NodeDef { parents, ..node.clone() };
                if let Role::Source(source) = &mut node.role {
                    source.is_trusted = trusted.contains(&id);
                }
                nodes.push(node);
            }
        }
        outputs.push(vec![nodes.len() - 1]);
    }
    let joins: Vec<_> = graph.joined.iter().map(|joined| renumber(joined, &outputs)).collect();
    let sources = |set: Nodes| set.into_iter().filter_map(|id| nodes[id].source().cloned()).collect();
    let copartitioned = joined_sets(&nodes, &joins, |_| false).into_iter().map(sources).collect();
    Wiring { nodes, copartitioned }
}

/// The nodes whose keys an operator takes to lie where their hashes put them.
fn trusted_nodes(graph: &Graph, taken: &Nodes) -> Nodes {
    let before = |wanted: &dyn Fn(NodeId, &NodeDef) -> bool| {
        let from: Vec<_> = (0..graph.nodes.len()).filter(|&id| wanted(id, &graph.nodes[id])).collect();
        ancestry(&graph.nodes, &from, |id| taken.contains(&id))
    };
    &before(&|_, node| node.detour.is_some()) - &before(&|_, node| node.placed != Placed::ByHash)
}
