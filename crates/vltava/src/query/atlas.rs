//! What queries need to know of the topology on this cluster. It holds no store, so a query in flight keeps none open.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_client::{Client, Group};
use vltava_codec::registry::Schemas;
use vltava_wire::TopicPartition;

use super::Copies;
use crate::store::StoreDef;
use crate::task::{Blueprint, Locator, TaskId};
use crate::topology::TopicName;

pub(crate) struct Atlas {
    pub(crate) client: Client,
    pub(crate) index_bytes: Arc<dyn Fn() -> usize + Send + Sync>,
    pub(super) group: Group,
    pub(super) schemas: Schemas,
    /// The stores that are queried, by name.
    pub(super) stores: BTreeMap<Arc<str>, Whereabouts>,
}

pub(super) struct Whereabouts {
    /// `None` for a global store.
    pub(super) subtopology: Option<usize>,
    pub(super) partitions: Vec<i32>,
    pub(super) locator: Option<Locator>,
    /// Its own changelog, if it has one.
    pub(super) changelog: Option<Arc<str>>,
    /// What its tasks read.
    pub(super) inputs: Vec<TopicPartition>,
    /// The subtopologies whose records can reach it.
    pub(super) upstream: Vec<Stage>,
}

pub(super) struct Stage {
    pub(super) inputs: Vec<TopicPartition>,
    /// What it writes that the application reads.
    pub(super) outputs: Vec<TopicPartition>,
}

impl Atlas {
    pub(crate) fn new(client: &Client, group: &Group, blueprint: &Blueprint) -> Self {
        let (topology, shared) = (&blueprint.topology, &blueprint.shared);
        let is_wanted = |store: &StoreDef| shared.findings.copies.wanted(&store.name).is_some();
        let mut stores = BTreeMap::new();
        for (index, part) in topology.subtopologies.iter().enumerate() {
            let wanted = part.stores.iter().filter(|store| is_wanted(store));
            stores.extend(wanted.map(|store| (store.name.clone(), Whereabouts::of(blueprint, index, store))));
        }
        for global in topology.globals.iter().filter(|global| is_wanted(&global.store)) {
            let count = blueprint.partitions.get(&TopicName::User(global.topic.clone()));
            let numbers = 0..count.copied().map_or(0, NonZeroU32::get) as i32;
            let inputs = numbers.map(|number| TopicPartition::new(global.topic.clone(), number)).collect();
            let (subtopology, locator, changelog, upstream) = Default::default();
            let whereabouts =
                Whereabouts { subtopology, partitions: vec![Copies::GLOBAL], locator, changelog, inputs, upstream };
            stores.insert(global.store.name.clone(), whereabouts);
        }
        let (index_bytes, schemas) = (shared.index_bytes.clone(), shared.impatient_schemas());
        Self { client: client.clone(), index_bytes, group: group.clone(), schemas, stores }
    }
}

impl Whereabouts {
    fn of(blueprint: &Blueprint, subtopology: usize, store: &StoreDef) -> Self {
        let tasks = |subtopology| blueprint.tasks().filter(move |task| task.subtopology == subtopology);
        let inputs =
            |subtopology| Vec::from_iter(tasks(subtopology).flat_map(|task| blueprint.inputs(task)).map(|(at, _)| at));
        let stage = |index: usize| {
            let read = blueprint.tasks().flat_map(|task| blueprint.inputs(task));
            let outputs = read.filter(|(_, source)| blueprint.topology.subtopologies[index].may_feed(source));
            Stage { inputs: inputs(index), outputs: outputs.map(|(at, _)| at).collect() }
        };
        Self {
            subtopology: Some(subtopology),
            partitions: tasks(subtopology).map(|task| task.partition).collect(),
            locator: blueprint.locator(subtopology, store),
            changelog: store.logged.then(|| blueprint.log_of(store)),
            inputs: inputs(subtopology),
            upstream: blueprint.topology.upstream(subtopology).into_iter().map(stage).collect(),
        }
    }

    pub(super) fn task(&self, partition: i32) -> Option<TaskId> {
        Some(TaskId { subtopology: self.subtopology?, partition })
    }
}
