//! Chooses which sides of its joins a topology must repartition on a given cluster.
//!
//! Wherever an operator trusts its input to be partitioned by key, the graph has a [`Detour`](super::Detour). If the
//! topics of a join turn out to be laid out differently, the cheapest set of detours that lines them up is taken:
//! streams go before tables, and the narrower side goes before the wider.
//!
//! A detour whose topic exists stays taken, since that topic may hold records and state has followed its layout. A new
//! one is taken only if no row that exists would end up in another task than its key.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::lineage::{Nodes, ancestry, joined_sets, writers};
use super::{Graph, NodeId, Placed, Role, SourceDef, TopicName};
use crate::{Error, ErrorKind, Partitioner, Result};

/// How one topic's keys are spread.
#[derive(Clone)]
pub(crate) struct Spread {
    pub(crate) topic: Arc<str>,
    pub(crate) partitions: NonZeroU32,
    /// `None` for an internal topic, which takes that of the topics that it is joined with.
    pub(crate) partitioner: Option<Partitioner>,
    /// Whether `App::move_state` could give it another number of partitions.
    pub(crate) is_movable: bool,
}

/// What the cluster has.
pub(crate) trait Survey {
    /// Those of a source's topics whose numbers of partitions are settled.
    fn spreads(&self, source: &SourceDef) -> Vec<Spread>;

    /// The number of partitions of an internal topic, if it exists.
    fn existing(&self, topic: &TopicName) -> Option<NonZeroU32>;
}

type Target = (NonZeroU32, Partitioner);

impl Spread {
    fn fits(&self, (partitions, partitioner): Target) -> bool {
        self.partitions == partitions && (partitions.get() == 1 || self.is_placed_by(partitioner))
    }

    fn is_placed_by(&self, partitioner: Partitioner) -> bool {
        self.partitioner.is_none_or(|own| own == partitioner)
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` has {} partition{}",
            self.topic,
            self.partitions,
            if self.partitions.get() == 1 { "" } else { "s" }
        )?;
        match self.partitioner.filter(|&partitioner| partitioner != Partitioner::Java) {
            Some(partitioner) => write!(f, " under `Partitioner::{partitioner:?}`"),
            None => Ok(()),
        }
    }
}

/// The detours to take.
pub(super) fn choose_detours(graph: &Graph, survey: &dyn Survey) -> Result<Nodes> {
    let mut taken: Nodes =
        graph.detours().filter(|(_, topic)| survey.existing(topic).is_some()).map(|(id, _)| id).collect();
    for last in 0..graph.joined.len() {
        taken = Join { graph, survey, joins: &graph.joined[..=last] }.line_up(taken)?;
    }
    if let Some(store) = taken.iter().find_map(|&detour| reusing_store(graph, detour)) {
        let problem = format!(
            "store `{store}` is restored from its topic, so its rows cannot be repartitioned to line up with a join; \
             give the joined topics the same hash and number of partitions, or declare it without `reuses_source`"
        );
        return Err(Error::new(ErrorKind::Topology, problem));
    }
    let topics = || graph.detours();
    match topics().find(|&(id, topic)| taken.contains(&id) && topics().any(|other| other.0 != id && other.1 == topic)) {
        Some((_, topic)) => {
            let problem = format!("two operators may need the topic `{}`; rename one", topic.resolve("APP"));
            Err(Error::new(ErrorKind::Topology, problem))
        }
        None => Ok(taken),
    }
}

/// The store that a detour would part from the topic that it is restored from.
fn reusing_store(graph: &Graph, detour: NodeId) -> Option<&Arc<str>> {
    let mut next = writers(&graph.nodes).filter(|&(_, id)| graph.nodes[id].parents.contains(&detour));
    next.find(|(store, _)| store.reuses_source).map(|(store, _)| &store.name)
}

/// The last of `joins`, of which the others are lined up already.
struct Join<'a> {
    graph: &'a Graph,
    survey: &'a dyn Survey,
    joins: &'a [Vec<NodeId>],
}

impl Join<'_> {
    fn line_up(&self, taken: Nodes) -> Result<Nodes> {
        let members = self.members(&taken);
        let spreads = self.spreads(&members, &taken);
        let partitioners = spreads.iter().filter_map(|spread| spread.partitioner).chain([Partitioner::Java]);
        let targets: BTreeSet<Target> = partitioners
            .flat_map(|partitioner| spreads.iter().map(move |spread| (spread.partitions, partitioner)))
            .collect();
        if targets.is_empty() || targets.iter().any(|&target| spreads.iter().all(|spread| spread.fits(target))) {
            return Ok(taken);
        }
        let would_fit_if_moved =
            targets.iter().any(|&target| spreads.iter().all(|it| it.is_movable || it.fits(target)));
        let refuse = |why: String| {
            let topics = Vec::from_iter(spreads.iter().map(Spread::to_string)).join(", ");
            Err(Error::new(ErrorKind::Topology, format!("topics that are joined differ ({topics}), and {why}")))
        };
        if let Some(node) = members.iter().map(|&id| &self.graph.nodes[id]).find(|node| node.placed != Placed::ByHash) {
            if would_fit_if_moved {
                return Ok(taken);
            }
            return refuse(format!(
                "the keys of `{}` are not placed by their hashes, so no other side can be fitted to them; \
                 give the topics the same number of partitions, or `repartition` every side first",
                node.name
            ));
        }
        let plans = targets.into_iter().filter_map(|target| {
            let all = self.detours_to(target, taken.clone())?;
            let new = || all.difference(&taken).copied();
            let stranded = new().find_map(|detour| self.stranded_store(detour, target, &all));
            let is_refused = new().any(|detour| reusing_store(self.graph, detour).is_some());
            let cost = (
                is_refused,
                new().filter(|&detour| self.moves_table(detour)).count(),
                new().count(),
                Reverse(target.0),
            );
            Some((stranded, cost, all))
        });
        match plans.min_by_key(|(stranded, cost, _)| (stranded.is_some(), *cost)) {
            Some((None, _, all)) => Ok(all),
            // The internal topics are then found to have the wrong size, and that has a remedy of its own.
            _ if would_fit_if_moved => Ok(taken),
            Some((Some(store), ..)) => refuse(format!(
                "repartitioning one side would part the rows that store `{store}` has from their keys; \
                 give the topics the same hash and number of partitions and call `App::move_state`, or reset the application"
            )),
            // Only internal topics can be beyond a detour's help, and they are checked as they are created.
            None => Ok(taken),
        }
    }

    /// The nodes whose records must be partitioned as this join's are.
    fn members(&self, taken: &Nodes) -> Nodes {
        joined_sets(&self.graph.nodes, self.joins, |id| taken.contains(&id)).pop().unwrap_or_default()
    }

    fn ancestry(&self, from: &[NodeId], taken: &Nodes) -> Nodes {
        ancestry(&self.graph.nodes, from, |id| taken.contains(&id))
    }

    /// The topics that these nodes read.
    fn spreads(&self, nodes: &Nodes, taken: &Nodes) -> Vec<Spread> {
        let reader = |id: &NodeId| match &self.graph.nodes[*id] {
            node if taken.contains(id) => node.detour.as_ref().map_or(node, |detour| &detour.source),
            node => node,
        };
        let spreads = |role: &Role| if let Role::Source(source) = role { self.survey.spreads(source) } else { vec![] };
        nodes.iter().flat_map(|id| spreads(&reader(id).role)).collect()
    }

    /// Takes the detours nearest to the join until all that reaches it fits `target`.
    fn detours_to(&self, target: Target, mut taken: Nodes) -> Option<Nodes> {
        let misfits =
            |nodes: &Nodes, taken: &Nodes| self.spreads(nodes, taken).iter().filter(|it| !it.fits(target)).count();
        loop {
            let (members, own) = (self.members(&taken), self.ancestry(self.joins.last()?, &taken));
            let left = misfits(&members, &taken);
            if left == 0 {
                return Some(taken);
            }
            // A detour cuts off the topics before it, and the tables that have been looked up on the way.
            let helps = |&detour: &NodeId| {
                let with = &taken | &Nodes::from([detour]);
                misfits(&self.ancestry(&[detour], &taken), &taken) > 0 || misfits(&self.members(&with), &with) < left
            };
            let open = members.into_iter().filter(|id| self.graph.nodes[*id].detour.is_some() && !taken.contains(id));
            let nearest = open.filter(helps).max_by_key(|detour| (own.contains(detour), *detour))?;
            taken.insert(nearest);
        }
    }

    fn moves_table(&self, detour: NodeId) -> bool {
        writers(&self.graph.nodes).any(|(store, id)| {
            self.graph.nodes[id].parents.contains(&detour) && self.graph.tables.contains(&store.name)
        })
    }

    /// A store whose rows a new detour would leave in the wrong tasks.
    ///
    /// A stream that has grown can be put back as it was. A table cannot: a key's updates would lie in two partitions,
    /// and the older could arrive last.
    fn stranded_store(&self, detour: NodeId, (partitions, partitioner): Target, taken: &Nodes) -> Option<Arc<str>> {
        let before = self.spreads(&self.ancestry(&self.graph.nodes[detour].parents, taken), taken);
        let keeps_hash = partitions.get() == 1 || before.iter().all(|spread| spread.is_placed_by(partitioner));
        let is_harmless = |had| had == partitions && keeps_hash && !self.moves_table(detour);
        let mut beyond = writers(&self.graph.nodes).filter(|&(_, id)| self.ancestry(&[id], taken).contains(&detour));
        let stranded =
            beyond.find(|(store, _)| self.survey.existing(&store.changelog()).is_some_and(|had| !is_harmless(had)));
        stranded.map(|(store, _)| store.name.clone())
    }
}
