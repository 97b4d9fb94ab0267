//! Who must wait for an async step, so that results are what a blocking step would give.

use std::collections::BTreeSet;

use super::{NodeDef, NodeId, Role};

/// The kind of an async step that keeps the order of its input.
pub(crate) const CALL: &str = "call";

pub(crate) struct Reach {
    /// The nodes that its results, or the sources below, can affect. Their schedules wait in its line.
    pub(crate) after: BTreeSet<NodeId>,
    /// The other sources that can affect those. Their records wait in its line.
    pub(crate) sources: BTreeSet<NodeId>,
}

/// It fails, with the reason, if some records could be kept in order only by waiting where they have no codec.
pub(crate) fn reach(nodes: &[NodeDef], call: NodeId) -> Result<Reach, &'static str> {
    let after = affected(nodes, (0..nodes.len()).filter(|&id| nodes[id].parents.contains(&call)).collect(), None);
    if after.contains(&call) {
        return Err("an operator before it shares a store with one after it");
    }
    let (mut sources, mut waiting) = (BTreeSet::new(), after.clone());
    for source in (0..nodes.len()).filter(|&id| matches!(nodes[id].role, Role::Source(_))) {
        let near = affected(nodes, vec![source], Some(call));
        if near.is_disjoint(&after) {
            continue;
        } else if nodes[call].parents.iter().any(|parent| near.contains(parent)) {
            return Err("records of its own input go round it, and meet its results again");
        } else if near.difference(&after).any(|&id| nodes[id].kind == CALL) {
            return Err("its results meet those of another async step");
        }
        sources.insert(source);
        waiting.extend(near);
    }
    Ok(Reach { after: waiting, sources })
}

pub(super) fn problems(nodes: &[NodeDef]) -> impl Iterator<Item = String> {
    nodes.iter().enumerate().filter(|(_, node)| node.kind == CALL).filter_map(|(id, node)| {
        let why = reach(nodes, id).err()?;
        Some(format!(
            "`{}` cannot keep its results in order: {why}; put a `repartition` after it, or use `Calls::in_key_order`",
            node.name
        ))
    })
}

/// These nodes, and all that they reach by an edge or a shared store without passing the one that is `avoided`.
fn affected(nodes: &[NodeDef], mut open: Vec<NodeId>, avoided: Option<NodeId>) -> BTreeSet<NodeId> {
    let mut found = BTreeSet::new();
    while let Some(id) = open.pop() {
        if Some(id) != avoided && found.insert(id) {
            let shares =
                |other: &NodeDef| nodes[id].stores.iter().any(|a| other.stores.iter().any(|b| a.name == b.name));
            open.extend((0..nodes.len()).filter(|&other| nodes[other].parents.contains(&id) || shares(&nodes[other])));
        }
    }
    found
}
