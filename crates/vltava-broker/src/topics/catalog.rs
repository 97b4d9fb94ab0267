//! The topics in memory, and what there is room for among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use vltava_wire::{ErrorCode, Uuid};

use super::Topic;
use crate::limits;
use crate::refusal::Refusal;

#[derive(Default)]
pub(super) struct Catalog {
    by_name: BTreeMap<Arc<str>, Arc<Topic>>,
    by_id: BTreeMap<Uuid, Arc<Topic>>,
    partitions: usize,
    /// The topics whose directories are still to be removed.
    pub(super) deleted: Vec<Uuid>,
}

impl Catalog {
    pub(super) fn get(&self, name: &str) -> Option<Arc<Topic>> {
        self.by_name.get(name).cloned()
    }

    pub(super) fn by_id(&self, id: Uuid) -> Option<Arc<Topic>> {
        self.by_id.get(&id).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Topic>> {
        self.by_name.values().cloned().collect()
    }

    /// Adds a topic, or replaces its earlier state.
    pub(super) fn insert(&mut self, topic: Topic) -> Arc<Topic> {
        self.remove(topic.id);
        let topic = Arc::new(topic);
        self.partitions += topic.partitions.len();
        self.by_name.insert(topic.name.clone(), topic.clone());
        self.by_id.insert(topic.id, topic.clone());
        topic
    }

    pub(super) fn remove(&mut self, id: Uuid) {
        if let Some(topic) = self.by_id.remove(&id) {
            self.by_name.remove(&topic.name);
            self.partitions -= topic.partitions.len();
        }
    }

    pub(super) fn check_unused(&self, name: &str) -> Result<(), Refusal> {
        let fold = |byte| if byte == b'.' { b'_' } else { byte };
        if self.by_name.contains_key(name) {
            Err(Refusal::new(ErrorCode::TOPIC_ALREADY_EXISTS, format!("topic `{name}` exists already")))
        } else if let Some(other) = self.by_name.keys().find(|other| other.bytes().map(fold).eq(name.bytes().map(fold)))
        {
            let problem = format!("`{name}` collides with topic `{other}`, since Kafka takes `.` and `_` for the same");
            Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, problem))
        } else {
            Ok(())
        }
    }

    /// Gives `partitions` back if `topic` can grow to so many.
    pub(super) fn check_growth(&self, topic: &Topic, partitions: i32) -> Result<usize, Refusal> {
        let (present, wanted) = (topic.partitions.len(), usize::try_from(partitions).unwrap_or(0));
        let problem = if wanted <= present {
            format!("it must have more than {present}")
        } else if wanted > limits::TOPIC_PARTITIONS {
            format!("the limit is {}", limits::TOPIC_PARTITIONS)
        } else if self.partitions + wanted - present > limits::BROKER_PARTITIONS {
            format!("the limit for all topics together is {}", limits::BROKER_PARTITIONS)
        } else {
            return Ok(wanted);
        };
        let problem = format!("topic `{}` cannot be given {partitions} partitions: {problem}", topic.name);
        Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, problem))
    }
}
