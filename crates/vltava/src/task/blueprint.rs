//! A topology, with the names and sizes that its topics have on one cluster.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_wire::TopicPartition;

use super::sampler::Sampler;
use super::spreads::Found;
use super::{Shared, TaskId};
use crate::config::Settings;
use crate::store::{SourceLog, StoreDef};
use crate::topology::{Input, NodeId, SourceDef, Subtopology, TopicName};
use crate::{Error, ErrorKind, OffsetReset, Result, Topology};

pub(crate) struct Blueprint {
    pub(crate) topology: Topology,
    pub(crate) shared: Arc<Shared>,
    pub(crate) partitions: BTreeMap<TopicName, NonZeroU32>,
    /// The topics that each pattern stands for.
    matches: BTreeMap<String, Vec<TopicName>>,
    /// For the inputs whose keys must be in the right partitions.
    pub(super) samplers: BTreeMap<Arc<str>, Arc<Sampler>>,
}

impl Blueprint {
    /// Fits a topology to a cluster that has these topics.
    pub(crate) fn new(
        topology: &Topology,
        shared: &Arc<Shared>,
        existing: &BTreeMap<String, NonZeroU32>,
    ) -> Result<Self> {
        if let Some(store) = topology.stores().find(|store| store.reuses_source && shared.settings.policies.undo()) {
            let problem = format!(
                "store `{}` is restored from its topic, which would bring back a row that had failed and been undone; \
                 declare it without `reuses_source`, or leave the processing and production exception handlers at `fail`",
                store.title()
            );
            return Err(Error::new(ErrorKind::Config, problem));
        }
        let (topology, shared) = (topology.clone(), shared.clone());
        let (partitions, matches, samplers) = Default::default();
        let mut blueprint = Self { topology, shared, partitions, matches, samplers };
        let mut missing = Vec::new();
        for name in blueprint.topology.user_topics() {
            match existing.get(&*name) {
                Some(&count) => drop(blueprint.partitions.insert(TopicName::User(name), count)),
                None => {
                    missing.push(format!("topic `{name}` does not exist; create it before starting the application"))
                }
            }
        }
        if !missing.is_empty() {
            return Err(Error::new(ErrorKind::MissingTopic, missing.join("\n")));
        }
        blueprint.match_patterns(existing);
        blueprint.partitions.extend(blueprint.topology.fixed_sizes.iter().cloned());
        blueprint.topology = blueprint.topology.aligned(&Found { blueprint: &blueprint, existing })?;
        blueprint.size_internal_topics(existing)?;
        blueprint.announce_detours();
        blueprint.samplers = blueprint.make_samplers();
        Ok(blueprint)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Fails if an input that feeds state has grown since `earlier`, so that its keys now reach other tasks.
    pub(crate) fn refuse_moved_keys(&self, earlier: &Self) -> Result<()> {
        for (part, store) in self.topology.subtopologies.iter().filter_map(|part| Some((part, part.stores.first()?))) {
            for topic in part.sources.iter().flat_map(|source| self.topics(source)) {
                let counts = earlier.partitions.get(topic).zip(self.partitions.get(topic));
                if let Some((before, now)) = counts.filter(|(before, now)| before != now) {
                    let problem = format!(
                        "topic `{}` has gone from {before} to {now} partitions, so its keys no longer reach their rows in \
                         store `{}`; stop all instances and call `App::move_state`",
                        self.name(topic),
                        store.name
                    );
                    return Err(Error::new(ErrorKind::Topology, problem));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn name(&self, topic: &TopicName) -> Arc<str> {
        topic.resolve(&self.settings().application_id)
    }

    /// The topics that a source reads.
    pub(crate) fn topics<'a>(&'a self, source: &'a SourceDef) -> &'a [TopicName] {
        match &source.input {
            Input::Topic(topic) => std::slice::from_ref(topic),
            Input::Pattern(pattern) => self.matches.get(pattern.as_str()).map_or(&[], Vec::as_slice),
        }
    }

    /// Every task: a subtopology has as many as its largest input has partitions.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.topology.subtopologies.iter().enumerate().flat_map(|(subtopology, part)| {
            (0..self.width(part).map_or(0, |count| count.get() as i32))
                .map(move |partition| TaskId { subtopology, partition })
        })
    }

    pub(super) fn nodes_of_kind(&self, subtopology: usize, kind: &'static str) -> impl Iterator<Item = NodeId> {
        let nodes = self.topology.subtopologies[subtopology].nodes.iter().copied();
        nodes.filter(move |&id| self.topology.nodes[id].kind == kind)
    }

    /// A task's input partitions, with their sources.
    pub(crate) fn inputs(&self, task: TaskId) -> impl Iterator<Item = (TopicPartition, &SourceDef)> {
        self.topology.subtopologies[task.subtopology].sources.iter().flat_map(move |source| {
            let reaches = move |topic: &&TopicName| {
                self.partitions.get(topic).is_some_and(|count| task.partition < count.get() as i32)
            };
            self.topics(source)
                .iter()
                .filter(reaches)
                .map(move |topic| (TopicPartition::new(self.name(topic), task.partition), source))
        })
    }

    /// A task's stores, with the partitions that they are restored from, or would be.
    pub(crate) fn stores(&self, task: TaskId) -> impl Iterator<Item = (TopicPartition, &Arc<StoreDef>)> {
        let stores = self.topology.subtopologies[task.subtopology].stores.iter();
        stores.map(move |store| (TopicPartition::new(self.log_of(store), task.partition), store))
    }

    /// A store's changelog, or the topic that stands in for it.
    pub(crate) fn log_of(&self, store: &StoreDef) -> Arc<str> {
        self.topology.source_log(store).map_or_else(|| self.name(&store.changelog()), |log| log.topic.clone())
    }

    /// The topic that one task's store reuses. A task may be beyond its partitions, and then the store stays empty.
    pub(crate) fn source_log(&self, store: &StoreDef, partition: i32) -> Option<&SourceLog> {
        let count = |log: &SourceLog| self.partitions.get(&TopicName::User(log.topic.clone()));
        self.topology.source_log(store).filter(|log| count(log).is_some_and(|count| partition < count.get() as i32))
    }

    /// A source's policy for an offset that its partition does not have. Internal topics have none: they are only
    /// ever trimmed up to what is committed.
    pub(crate) fn reset_policy(&self, source: &SourceDef) -> Option<OffsetReset> {
        source.reset.or(self.settings().reset).filter(|_| !source.is_internal())
    }

    /// Gives each topic to the first pattern that it matches, unless the topology has another use for it.
    fn match_patterns(&mut self, existing: &BTreeMap<String, NonZeroU32>) {
        let sources = || self.topology.subtopologies.iter().flat_map(|part| &part.sources);
        let own = |name: &str| {
            let is_internal = ["-changelog", "-repartition", "-topic", "-vltava-manifest"]
                .iter()
                .any(|suffix| name.ends_with(suffix));
            is_internal
                && name.strip_prefix(&self.shared.settings.application_id).is_some_and(|rest| rest.starts_with('-'))
        };
        for (name, &count) in existing.iter().filter(|(name, _)| !own(name)) {
            let topic = TopicName::User(name.as_str().into());
            let is_named = sources().any(|source| matches!(&source.input, Input::Topic(named) if *named == topic));
            if let Some(Input::Pattern(pattern)) =
                sources().map(|source| &source.input).find(|input| !is_named && input.reads(&topic))
            {
                self.matches.entry(pattern.as_str().into()).or_default().push(topic.clone());
                self.partitions.insert(topic, count);
            }
        }
    }

    /// As in Java, an internal topic is as wide as the subtopology that writes it, unless it has been given a size or
    /// must line up with the other inputs of a join. Sizes only grow from round to round, so the rounds end.
    ///
    /// A repartition that exists keeps the size that it has, so its keys stay put when the topics before it grow.
    fn size_internal_topics(&mut self, existing: &BTreeMap<String, NonZeroU32>) -> Result<()> {
        let topology = self.topology.clone();
        let groups: Vec<Vec<TopicName>> = topology
            .copartitioned
            .iter()
            .map(|group| group.iter().flat_map(|source| self.topics(source)).cloned().collect())
            .collect();
        let with_peers = |topic: &TopicName| {
            Vec::from_iter(groups.iter().filter(|group| group.contains(topic)).flatten().chain([topic]).cloned())
        };
        for group in &groups {
            let mut sized = group.iter().filter_map(|topic| Some((self.name(topic), *self.partitions.get(topic)?)));
            let Some((first, count)) = sized.next() else { continue };
            if let Some((other, differs)) = sized.find(|(_, other)| *other != count) {
                let problem = format!(
                    "topics `{first}` and `{other}` are joined, but have {count} and {differs} partitions; \
                     give them the same number, or `repartition` one side first"
                );
                return Err(Error::new(ErrorKind::Topology, problem));
            }
            self.partitions.extend(group.iter().map(|topic| (topic.clone(), count)));
        }
        for topic in topology.linked_topics() {
            let Some(&count) = existing.get(&*self.name(topic)) else { continue };
            for topic in with_peers(topic) {
                self.partitions.entry(topic).or_insert(count);
            }
        }
        let settled: Vec<_> = self.partitions.keys().cloned().collect();
        loop {
            let before = self.partitions.clone();
            for part in topology.subtopologies.iter() {
                let Some(width) = self.width(part) else { continue };
                let changelogs = part.stores.iter().filter(|store| store.logged).map(|store| store.changelog());
                for topic in part.sinks.iter().cloned().chain(changelogs).filter(|topic| !settled.contains(topic)) {
                    for topic in with_peers(&topic) {
                        self.partitions.entry(topic).and_modify(|count| *count = width.max(*count)).or_insert(width);
                    }
                }
            }
            if self.partitions == before {
                return Ok(());
            }
        }
    }

    pub(super) fn width(&self, part: &Subtopology) -> Option<NonZeroU32> {
        part.sources
            .iter()
            .flat_map(|source| self.topics(source))
            .filter_map(|topic| self.partitions.get(topic))
            .max()
            .copied()
    }
}
