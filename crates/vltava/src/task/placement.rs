//! Refuses a store whose keys would now reach other tasks than those that have their rows, though no topic's number of
//! partitions has changed.
//!
//! A store whose keys are placed in any but the usual way says how in a mark, which is committed with the offsets.

use std::collections::BTreeSet;
use std::ops::Bound::Unbounded;

use super::{Blueprint, Scope, Stores};
use crate::topology::{NodeDef, NodeId, Placed, ancestry, writers};
use crate::{Error, ErrorKind, Partitioner, Result};

/// The marks' values. Those of partitioners count up from `KEPT`, in the order of [`Partitioner::ALL`].
const USUAL: i64 = -1;
const KEPT: i64 = 0;

/// `has_committed` says whether the scope has the marks of an earlier run.
pub(super) fn confirm(blueprint: &Blueprint, scope: &Scope, own: &Stores, has_committed: bool) -> Result<()> {
    for store in blueprint.topology.subtopologies.iter().flat_map(|part| &part.stores) {
        let (name, mark) = (&store.name, format!("{}/placed", store.name));
        let (was, is) = (scope.committed_marks.get(&mark).copied().unwrap_or(USUAL), placement(blueprint, name));
        let has_moved = match own.get(name) {
            Some(rows) => was != is && has_committed && rows.range((Unbounded, Unbounded)).next().is_some(),
            // It has left this task for one beyond a repartition, which knows nothing of its past.
            None => was != is && was != USUAL,
        };
        if has_moved {
            let change = match was == KEPT || is == KEPT {
                true => "`keeps_partition` has been added or removed before it",
                false => "the `Partitioner` of a topic that its input is joined with has changed",
            };
            let problem = format!(
                "the keys of store `{name}` would no longer reach their rows, since {change}; \
                 undo that, reset the application, or give it a new `application.id`"
            );
            return Err(Error::new(ErrorKind::Topology, problem));
        }
        if is != USUAL && own.contains_key(name) {
            scope.mark(&mark).set(is);
        }
    }
    Ok(())
}

impl Blueprint {
    /// Whether each of a store's rows belongs in the partition that Java's hash gives for its key.
    pub(crate) fn is_placed_by_java(&self, store: &str) -> bool {
        let nodes = &self.topology.nodes;
        let is_usual = |node: &NodeDef| {
            node.placed == Placed::ByHash && node.source().is_none_or(|it| it.partitioner == Partitioner::Java)
        };
        placement(self, store) == USUAL && feeders(nodes, store).into_iter().all(|id| is_usual(&nodes[id]))
    }
}

/// The nodes of a store's task whose records reach it.
fn feeders(nodes: &[NodeDef], store: &str) -> BTreeSet<NodeId> {
    let from: Vec<_> = writers(nodes).filter(|(other, _)| *other.name == *store).map(|(_, id)| id).collect();
    ancestry(nodes, &from, |_| false)
}

fn placement(blueprint: &Blueprint, store: &str) -> i64 {
    let nodes = &blueprint.topology.nodes;
    let of_node = |id: NodeId| match nodes[id].source().filter(|source| source.is_internal()) {
        _ if nodes[id].placed == Placed::AsBefore => Some(KEPT),
        Some(source) => {
            let partitioner = blueprint.partitioner(blueprint.topics(source).first()?);
            (partitioner != Partitioner::Java).then_some(KEPT + partitioner as i64)
        }
        None => None,
    };
    feeders(nodes, store).into_iter().find_map(of_node).unwrap_or(USUAL)
}
