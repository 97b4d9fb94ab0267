//! What an application keeps in Kafka, and whether another version can take it over.
//!
//! Nothing here asks a cluster. A user's CI, the test driver and the start of an application all compare two manifests
//! in the same way, and differ only in which [obstacles](Obstacle) they know to be out of the way.

mod changes;
mod obstacles;
mod text;
mod topics;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

pub(crate) use self::obstacles::{Obstacle, Waiver, refuse};
use crate::store::{Layout, Segments, StoreDef};
use crate::topology::{Input, SourceDef, Subtopology, TopicName};
use crate::{Result, Topology};

/// The kind of a repartition that a topology has only on a cluster whose topics call for it.
const ALIGNING: &str = "aligning";

/// A topology's stores and repartition topics, and what their bytes mean.
///
/// It displays as text that suits version control, and parses back from it. An application records its own in the
/// topic `APP-vltava-manifest`, and does not start if it would orphan or misread what is recorded there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The user's topics and patterns that it reads.
    inputs: BTreeSet<String>,
    pub(crate) entries: BTreeMap<TopicName, Entry>,
}

/// A changelog, a topic that carries records from task to task, or a user's topic that a table is restored from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) status: Status,
    /// The kind of store, with its windows' size; or [`ALIGNING`].
    kind: String,
    key: String,
    /// The values' format in each version.
    values: Vec<String>,
    /// How many partitions its keys are spread over. Only a cluster can tell, unless the topology fixes it.
    pub(crate) partitions: Option<NonZeroU32>,
    /// The topic that it describes on a cluster. It says nothing of a later namesake.
    pub(crate) topic_id: Option<u128>,
    /// What a renamed store is called now, or the store that a user's topic fills.
    title: Option<String>,
    /// The inputs that a store must have seen all of. None, if it may start empty.
    reflects: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    InUse,
    /// A repartition that is still read, and no longer written.
    Draining,
    /// It is to be deleted, once no instance uses it.
    Dropped,
}

impl Topology {
    /// Its stores and repartition topics. Keep the text of each release's, for [`Topology::check_upgrade`].
    pub fn manifest(&self) -> Manifest {
        let mut manifest = Manifest::default();
        for name in self.dropped_stores.iter() {
            manifest.entries.insert(TopicName::Changelog(name.clone()), Entry::default().dropped());
        }
        for (index, part) in self.subtopologies.iter().enumerate() {
            manifest.inputs.extend(user_inputs(part));
            manifest.entries.extend(part.sources.iter().filter_map(|source| self.transit_entry(source)));
            for store in part.stores.iter().filter(|store| store.logged) {
                manifest.entries.insert(store.changelog(), self.store_entry(store, index));
            }
            manifest.entries.extend(part.stores.iter().filter_map(|store| self.source_entry(store)));
        }
        manifest
    }

    /// Fails, with each reason and its remedy, unless this topology can replace the one that had this
    /// [manifest](Topology::manifest) in a rolling deploy.
    pub fn check_upgrade(&self, deployed_manifest: &str) -> Result<()> {
        let deployed: Manifest = deployed_manifest.parse()?;
        let is_there = |topic: &TopicName| deployed.entries.get(topic).is_some_and(|it| it.status != Status::Dropped);
        self.with_detours(is_there).manifest().check(&deployed)
    }

    fn source_entry(&self, store: &StoreDef) -> Option<(TopicName, Entry)> {
        let topic = TopicName::User(self.source_log(store)?.topic.clone());
        Some((topic, Entry { title: Some(text::word(&store.name)), ..Entry::of_formats(store) }))
    }

    fn transit_entry(&self, source: &SourceDef) -> Option<(TopicName, Entry)> {
        let (Input::Topic(topic @ TopicName::Transit(_)), [key, value]) = (&source.input, &source.formats) else {
            return None;
        };
        let is_written = source.end.is_some() || self.subtopologies.iter().any(|part| part.sinks.contains(topic));
        let entry = Entry {
            status: if is_written { Status::InUse } else { Status::Draining },
            kind: if self.is_detour(topic) { ALIGNING } else { "" }.into(),
            key: text::word(key),
            values: vec![text::word(value)],
            partitions: self.fixed_size(source),
            ..Entry::default()
        };
        Some((topic.clone(), entry))
    }

    fn store_entry(&self, store: &StoreDef, subtopology: usize) -> Entry {
        let sizes = self.subtopologies[subtopology].sources.iter().map(|source| self.fixed_size(source));
        let feeders = self.upstream(subtopology).into_iter().chain([subtopology]).filter(|_| !store.starts_empty);
        Entry {
            kind: kind_of(store),
            partitions: sizes.collect::<Option<Vec<_>>>().and_then(|sizes| sizes.into_iter().max()),
            title: store.contents.title.as_deref().map(text::word),
            reflects: feeders.flat_map(|feeder| user_inputs(&self.subtopologies[feeder])).collect(),
            ..Entry::of_formats(store)
        }
    }

    fn fixed_size(&self, source: &SourceDef) -> Option<NonZeroU32> {
        self.fixed_sizes.iter().find(|(topic, _)| source.input.reads(topic)).map(|&(_, count)| count)
    }
}

impl Manifest {
    /// Fails, with each reason and its remedy, unless the topology that has this manifest can replace the one that has
    /// `deployed` in a rolling deploy.
    ///
    /// A manifest does not say which repartitions its joins would add on a cluster, so any that `deployed` has are
    /// taken to stay. [`Topology::check_upgrade`] knows.
    #[doc(hidden)]
    pub fn check_upgrade(&self, deployed: &Self) -> Result<()> {
        let mut deployed = deployed.clone();
        deployed.entries.retain(|topic, entry| entry.kind != ALIGNING || self.entries.contains_key(topic));
        self.check(&deployed)
    }

    fn check(&self, deployed: &Self) -> Result<()> {
        refuse(self.obstacles(deployed).into_iter().filter(|obstacle| obstacle.waiver != Waiver::Drained))
    }

    /// Whether instances with these two manifests keep the same state in the same way, so that either may follow the other.
    pub(crate) fn is_interchangeable(&self, other: &Self) -> bool {
        self.essence().eq(other.essence())
    }

    /// All that [`Manifest::is_interchangeable`] compares.
    pub(crate) fn essence(&self) -> impl Iterator<Item = String> {
        let kept = self.entries.iter().filter(|(_, entry)| entry.status != Status::Dropped);
        kept.map(|(topic, entry)| text::line(topic, &Entry { title: None, reflects: BTreeSet::new(), ..entry.clone() }))
    }

    /// This manifest as the successor of `earlier`: what that has and this has not stays on record until it is deleted.
    pub(crate) fn after(mut self, earlier: &Self) -> Self {
        for (topic, before) in earlier.entries.iter().filter(|(topic, _)| topic.is_internal()) {
            let entry = self.entries.entry(topic.clone()).or_insert_with(|| before.dropped());
            entry.partitions = entry.partitions.or(before.partitions).filter(|_| entry.status != Status::Dropped);
        }
        self
    }
}

impl Entry {
    fn of_formats(store: &StoreDef) -> Self {
        let values = store.contents.values.iter().map(|format| text::word(format)).collect();
        Self { key: text::word(&store.contents.key), values, ..Self::default() }
    }

    fn dropped(&self) -> Self {
        Self { status: Status::Dropped, topic_id: self.topic_id, ..Self::default() }
    }
}

fn user_inputs(part: &Subtopology) -> impl Iterator<Item = String> {
    part.sources.iter().filter_map(|source| match &source.input {
        Input::Topic(TopicName::User(name)) => Some(name.to_string()),
        Input::Topic(_) => None,
        Input::Pattern(pattern) => Some(text::word(pattern.as_str())),
    })
}

/// Retention, grace and a session's gap are left out: the rows mean the same whatever those are.
fn kind_of(store: &StoreDef) -> String {
    match store.layout {
        Layout::Plain if store.contents.is_buffer => "buffer".into(),
        Layout::Plain => "key-value".into(),
        Layout::Versioned { .. } => "versioned".into(),
        Layout::Segmented(_) if store.contents.is_buffer => "join-side".into(),
        Layout::Segmented(Segments { size_ms: None, .. }) => "sessions".into(),
        Layout::Segmented(Segments { size_ms: Some(size), duplicates, .. }) => {
            match (store.contents.slides, duplicates) {
                (true, _) => format!("sliding-windows({size}ms)"),
                (_, true) => format!("windows-with-duplicates({size}ms)"),
                _ => format!("windows({size}ms)"),
            }
        }
    }
}
