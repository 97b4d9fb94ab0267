//! Refuses a store whose keys would now reach other tasks than those that have their rows, though no topic's number of
//! partitions has changed.
//!
//! A store whose keys are placed in any but the usual way says how in a mark, which is committed with the offsets.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::Bound::Unbounded;
use std::sync::Arc;

use super::{Blueprint, Scope, Stores};
use crate::store::StoreDef;
use crate::topology::{KeyCodec, Keying, NodeDef, NodeId, Placed, SourceDef, TopicName, ancestry, writers};
use crate::{Error, ErrorKind, Partitioner, Result};

/// The marks' values. Those of partitioners count up from `KEPT`, in the order of [`Partitioner::ALL`].
const USUAL: i64 = -1;
const KEPT: i64 = 0;

/// `has_committed` says whether the scope has the marks of an earlier run.
pub(super) fn confirm(blueprint: &Blueprint, scope: &Scope, own: &Stores, has_committed: bool) -> Result<()> {
    let parts = blueprint.topology.subtopologies.iter();
    for (part, store) in parts.flat_map(|part| part.stores.iter().map(move |store| (part, store))) {
        let (name, mark) = (&store.name, format!("{}/placed", store.name));
        let (was, is) = (scope.committed_marks.get(&mark).copied().unwrap_or(USUAL), placement(blueprint, name));
        let has_moved = match own.get(name) {
            Some(rows) => was != is && has_committed && rows.range((Unbounded, Unbounded)).next().is_some(),
            // It has left this task for one beyond a repartition, which knows nothing of its past.
            None => was != is && was != USUAL,
        };
        if has_moved && blueprint.width(part) != Some(NonZeroU32::MIN) {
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

/// What gives the keys of one topic their partitions.
#[derive(Clone, Copy)]
pub(crate) struct Hash<'a> {
    partitioner: Partitioner,
    /// Set if a windowed key is placed by the key within.
    codec: Option<&'a Arc<dyn KeyCodec>>,
}

impl Hash<'_> {
    pub(crate) fn partition(self, key: &[u8], count: NonZeroU32) -> u32 {
        self.partitioner.partition(self.codec.map_or(key, |codec| codec.placed_by(key)), count)
    }
}

/// Says which partition of a store has a key.
pub(crate) struct Locator {
    partitioner: Partitioner,
    codec: Option<Arc<dyn KeyCodec>>,
    count: NonZeroU32,
    /// Whether the key can be nowhere else, as long as its input has its keys in the right partitions.
    pub(crate) is_sure: bool,
    /// The inputs that others write, who may place keys otherwise.
    pub(crate) foreign_topics: Vec<Arc<str>>,
}

impl Locator {
    pub(crate) fn partition(&self, key: &[u8]) -> i32 {
        Hash { partitioner: self.partitioner, codec: self.codec.as_ref() }.partition(key, self.count) as i32
    }
}

impl Blueprint {
    /// There is none if the store's keys have no one hash.
    pub(crate) fn locator(&self, subtopology: usize, store: &StoreDef) -> Option<Locator> {
        let (nodes, part) = (&self.topology.nodes, &self.topology.subtopologies[subtopology]);
        let (hash, count) = (self.hash_of_input(store).filter(|_| self.keeps_input_keys(store))?, self.width(part)?);
        let topics = Vec::from_iter(part.sources.iter().flat_map(|source| self.topics(source)));
        // A processor can put whatever keys it likes.
        let is_free = |node: &NodeDef| node.kind == "process" && node.stores.iter().any(|own| own.name == store.name);
        let is_sure =
            !nodes.iter().any(is_free) && topics.iter().all(|topic| self.partitions.get(topic) == Some(&count));
        let foreign_topics = topics.into_iter().filter(|it| !it.is_internal()).map(|it| self.name(it)).collect();
        Some(Locator { partitioner: hash.partitioner, codec: hash.codec.cloned(), count, is_sure, foreign_topics })
    }

    pub(crate) fn hash<'a>(&self, source: &'a SourceDef, topic: &TopicName) -> Hash<'a> {
        let partitioner = if topic.is_internal() { self.partitioner(topic) } else { source.partitioner };
        let is_by_inner_key = !topic.is_internal() || self.topology.is_detour(topic);
        Hash { partitioner, codec: is_by_inner_key.then_some(&source.key_codec) }
    }

    /// The one hash that places all the records that reach a store, if there is one.
    pub(crate) fn hash_of_input(&self, store: &StoreDef) -> Option<Hash<'_>> {
        let nodes = &self.topology.nodes;
        let before = Vec::from_iter(feeders(nodes, &store.name).into_iter().map(|id| &nodes[id]));
        let sources = before.iter().filter_map(|&node| node.source());
        let mut hashes =
            sources.flat_map(|source| self.topics(source).iter().map(move |topic| self.hash(source, topic)));
        let first = hashes.next().filter(|_| before.iter().all(|node| node.placed == Placed::ByHash))?;
        hashes.all(|other| other.partitioner == first.partitioner).then_some(first)
    }

    /// Whether a store's keys have the bytes that its task read them from, as far as the topology can tell.
    pub(crate) fn keeps_input_keys(&self, store: &StoreDef) -> bool {
        let nodes = &self.topology.nodes;
        feeders(nodes, &store.name).into_iter().map(|id| &nodes[id]).all(|node| match node.source() {
            Some(source) => source.key_codec.format() == store.contents.key,
            // What a processor makes of keys comes after its own stores.
            None => node.keying == Keying::Unchanged || node.stores.iter().any(|own| own.name == store.name),
        })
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
