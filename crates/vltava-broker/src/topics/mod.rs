//! The topics.
//!
//! Each has a directory named by its id, so a name that returns never meets old data, and names that differ in case
//! stay apart on any file system. The file `topic` in it holds the definition. Writing that file creates the topic,
//! and renaming it to `deleted` deletes it: one step each, and the second works on a full disk.

mod catalog;
mod config;
mod keys;
mod partition;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use vltava_wire::{ErrorCode, TopicPartition, Uuid, check_topic_name};

pub(crate) use config::{Overrides, Setting, TopicConfig};
pub(crate) use keys::{Key, Kind, list_items};
pub(crate) use partition::{Partition, Waiter};

use crate::error::{Error, Result};
use crate::files::Files;
use crate::log::{Location, Log};
use crate::refusal::Refusal;
use crate::{limits, lock};
use catalog::Catalog;

const DEFINITION: &str = "topic";
const DELETED: &str = "deleted";

/// A topic as it is at one moment. A change makes a new value that shares the partitions.
#[derive(Clone)]
pub(crate) struct Topic {
    pub(crate) id: Uuid,
    pub(crate) name: Arc<str>,
    pub(crate) config: TopicConfig,
    pub(crate) partitions: Vec<Arc<Partition>>,
}

impl Topic {
    pub(crate) fn partition(&self, number: i32) -> Result<&Partition, ErrorCode> {
        let found = usize::try_from(number).ok().and_then(|number| self.partitions.get(number));
        found.map(Arc::as_ref).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

/// A partition of a topic, whatever that is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) topic_id: u128,
    pub(crate) partition: i32,
}

#[derive(Serialize, Deserialize)]
struct Definition {
    name: String,
    partitions: usize,
    overrides: Overrides,
}

pub(crate) struct Topics {
    files: Files,
    dir: PathBuf,
    catalog: Mutex<Catalog>,
}

impl Topics {
    pub(crate) fn open(files: &Files, dir: PathBuf) -> Result<Self> {
        let topics = Self { files: files.clone(), dir, catalog: Mutex::default() };
        for name in files.list(&topics.dir)? {
            if let (32, Ok(id)) = (name.len(), u128::from_str_radix(&name, 16)) {
                topics.recover(Uuid(id))?;
            }
        }
        Ok(topics)
    }

    fn recover(&self, id: Uuid) -> Result<()> {
        let (dir, mut catalog) = (self.dir_of(id), lock(&self.catalog));
        let path = dir.join(DEFINITION);
        let Some(Definition { name, partitions, overrides }) = self.files.load(&path)? else {
            let names = self.files.list(&dir)?;
            if names.iter().any(|name| is_partition(name)) && !names.iter().any(|name| name == DELETED) {
                return Err(Error::damaged_file(&path, "it is missing"));
            }
            catalog.deleted.push(id);
            return Ok(());
        };
        if partitions > limits::TOPIC_PARTITIONS || catalog.get(&name).is_some() {
            return Err(Error::damaged_file(&path, format!("topic `{name}` is too large, or is defined twice")));
        }
        let config = TopicConfig::new(overrides);
        let config = config.map_err(|refusal| Error::damaged_file(&path, refusal.message.unwrap_or_default()))?;
        let mut topic = Topic { id, name: name.into(), config, partitions: Vec::new() };
        for number in 0..partitions {
            topic.partitions.push(Partition::new(Log::open(self.location(&topic, number))?));
        }
        catalog.insert(topic);
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Result<Arc<Topic>, ErrorCode> {
        lock(&self.catalog).get(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }

    pub(crate) fn place(&self, name: &str, partition: i32) -> Result<Place, ErrorCode> {
        let topic = self.get(name)?;
        topic.partition(partition).map(|_| Place { topic_id: topic.id.0, partition })
    }

    pub(crate) fn by_id(&self, id: Uuid) -> Option<Arc<Topic>> {
        lock(&self.catalog).by_id(id)
    }

    /// Every topic, in the order of their names.
    pub(crate) fn all(&self) -> Vec<Arc<Topic>> {
        lock(&self.catalog).all()
    }

    /// Creates a topic, or with `validate_only` shows what it would be.
    pub(crate) fn create(
        &self,
        name: &str,
        partitions: i32,
        config: TopicConfig,
        validate_only: bool,
    ) -> Result<Arc<Topic>, Refusal> {
        check_name(name)?;
        let mut catalog = lock(&self.catalog);
        catalog.check_unused(name)?;
        let id = Uuid(u128::from(self.files.host.random()) << 64 | u128::from(self.files.host.random()));
        let topic = Topic { id, name: name.into(), config, partitions: Vec::new() };
        let topic = self.grown(&topic, catalog.check_growth(&topic, partitions)?);
        if validate_only {
            return Ok(Arc::new(Topic { id: Uuid::ZERO, ..topic }));
        }
        let dir = self.dir_of(id);
        let write = || {
            self.files.create_dir(&dir)?;
            self.files.sync_name(&dir)?;
            self.files.sync_name(&self.dir)?;
            self.save(&topic)
        };
        write().inspect_err(|_| drop(self.files.remove_dir(&dir)))?;
        Ok(catalog.insert(topic))
    }

    /// Raises the number of a topic's partitions.
    pub(crate) fn grow(&self, name: &str, partitions: i32, validate_only: bool) -> Result<(), Refusal> {
        let mut catalog = lock(&self.catalog);
        let topic = catalog.get(name).ok_or_else(|| missing(name))?;
        let partitions = catalog.check_growth(&topic, partitions)?;
        if validate_only { Ok(()) } else { self.update(&mut catalog, self.grown(&topic, partitions)) }
    }

    /// Changes a topic's settings.
    pub(crate) fn configure(
        &self,
        name: &str,
        validate_only: bool,
        edit: impl FnOnce(&TopicConfig) -> Result<TopicConfig, Refusal>,
    ) -> Result<(), Refusal> {
        let mut catalog = lock(&self.catalog);
        let topic = catalog.get(name).ok_or_else(|| missing(name))?;
        let config = edit(&topic.config)?;
        if validate_only { Ok(()) } else { self.update(&mut catalog, Topic { config, ..Topic::clone(&topic) }) }
    }

    /// Deletes a topic. Its files go at the next cleanup.
    pub(crate) fn delete(&self, name: &str) -> Result<(), Refusal> {
        let mut catalog = lock(&self.catalog);
        let topic = catalog.get(name).ok_or_else(|| missing(name))?;
        let dir = self.dir_of(topic.id);
        self.files.rename(&dir.join(DEFINITION), &dir.join(DELETED))?;
        catalog.remove(topic.id);
        catalog.deleted.push(topic.id);
        topic.partitions.iter().for_each(|partition| partition.close());
        Ok(self.files.sync_dir(&dir)?)
    }

    /// Removes the files of deleted topics, which can take long.
    pub(crate) fn remove_deleted(&self) -> Result<()> {
        let deleted = lock(&self.catalog).deleted.clone();
        for id in deleted {
            // The marker goes last, or a crash would leave partitions that seem to have lost their definition.
            let dir = self.dir_of(id);
            for name in self.files.list(&dir)?.iter().filter(|name| is_partition(name)) {
                self.files.remove_dir(&dir.join(name))?;
            }
            self.files.remove_dir(&dir)?;
            lock(&self.catalog).deleted.retain(|&other| other != id);
        }
        Ok(())
    }

    fn update(&self, catalog: &mut Catalog, topic: Topic) -> Result<(), Refusal> {
        self.save(&topic)?;
        catalog.insert(topic);
        Ok(())
    }

    fn grown(&self, topic: &Topic, partitions: usize) -> Topic {
        let added = (topic.partitions.len()..partitions).map(|number| Log::empty(self.location(topic, number)));
        let mut grown = topic.clone();
        grown.partitions.extend(added.map(Partition::new));
        grown
    }

    fn save(&self, topic: &Topic) -> Result<()> {
        let (name, overrides) = (topic.name.to_string(), topic.config.overrides.clone());
        let definition = Definition { name, partitions: topic.partitions.len(), overrides };
        self.files.save(&self.dir_of(topic.id).join(DEFINITION), &definition)
    }

    fn dir_of(&self, id: Uuid) -> PathBuf {
        self.dir.join(format!("{:032x}", id.0))
    }

    fn location(&self, topic: &Topic, number: usize) -> Location {
        let dir = self.dir_of(topic.id).join(number.to_string());
        Location { files: self.files.clone(), dir, partition: TopicPartition::new(topic.name.clone(), number as i32) }
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Refusal> {
    let refuse = |rule| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, format!("illegal topic name: {rule}"));
    check_topic_name(name).map_err(refuse)
}

pub(crate) fn missing(name: &str) -> Refusal {
    Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, format!("topic `{name}` does not exist"))
}

fn is_partition(name: &str) -> bool {
    name.parse::<u32>().is_ok()
}
