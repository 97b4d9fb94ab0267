//! What a blueprint knows of how its topics' keys are spread over their partitions.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::Blueprint;
use super::sampler::Sampler;
use crate::topology::{Purpose, Role, SourceDef, Spread, Survey, TopicName, ancestry};
use crate::{NoticeKind, Partitioner};

/// A blueprint whose internal topics have no sizes yet, beside the cluster's topics.
pub(super) struct Found<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) existing: &'a BTreeMap<String, NonZeroU32>,
}

impl Survey for Found<'_> {
    fn spreads(&self, source: &SourceDef) -> Vec<Spread> {
        let spread = |topic| {
            let given = self.blueprint.partitions.get(topic).copied();
            let (partitions, is_movable) = (given.or_else(|| self.existing(topic))?, given.is_none());
            let partitioner = (!source.is_internal()).then_some(source.partitioner);
            Some(Spread { topic: self.blueprint.name(topic), partitions, partitioner, is_movable })
        };
        self.blueprint.topics(source).iter().filter_map(spread).collect()
    }

    fn existing(&self, topic: &TopicName) -> Option<NonZeroU32> {
        self.existing.get(&*self.blueprint.name(topic)).copied()
    }
}

impl Blueprint {
    /// An internal topic's keys are placed as are those of the user's topics that it is joined with.
    pub(crate) fn partitioner(&self, topic: &TopicName) -> Partitioner {
        let peers =
            self.topology.copartitioned.iter().find(|group| group.iter().any(|source| source.input.reads(topic)));
        peers.into_iter().flatten().find(|peer| !peer.is_internal()).map_or(Partitioner::Java, |peer| peer.partitioner)
    }

    pub(super) fn announce_detours(&self) {
        let (nodes, sized) = (&self.topology.nodes, Found { blueprint: self, existing: &BTreeMap::new() });
        for node in nodes.iter() {
            let (Role::Sink(Some(topic)), Some(Purpose::Aligning(operator))) = (&node.role, &node.purpose) else {
                continue;
            };
            let Some(&partitions) = self.partitions.get(topic) else { continue };
            let sources = ancestry(nodes, &node.parents, |_| false).into_iter().filter_map(|id| nodes[id].source());
            let before = Vec::from_iter(sources.flat_map(|source| sized.spreads(source)).map(|it| it.to_string()));
            let after = Spread {
                topic: self.name(topic),
                partitions,
                partitioner: Some(self.partitioner(topic)),
                is_movable: true,
            };
            let message = format!(
                "the input of `{operator}` is repartitioned to line up with the other side of a join: {}, and {after}",
                before.join(", ")
            );
            self.shared.findings.notices.post(NoticeKind::Repartitioned, after.topic, message);
        }
    }

    pub(super) fn make_samplers(&self) -> BTreeMap<Arc<str>, Arc<Sampler>> {
        let sources = self.topology.subtopologies.iter().flat_map(|part| &part.sources);
        let watched = sources.filter(|source| source.is_trusted && !source.is_internal());
        let sampler = |(source, topic): (&SourceDef, &TopicName)| {
            let (name, count) = (self.name(topic), *self.partitions.get(topic).filter(|count| count.get() > 1)?);
            let (codec, notices) = (source.key_codec.clone(), self.shared.findings.notices.clone());
            Some((name.clone(), Arc::new(Sampler::new(name, count, source.partitioner, codec, notices))))
        };
        let topics = watched.flat_map(|source| self.topics(source).iter().map(move |topic| (source, topic)));
        topics.filter_map(sampler).collect()
    }
}
