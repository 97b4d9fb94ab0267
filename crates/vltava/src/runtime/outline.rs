//! A member's tasks, told so that a leader with another topology can place them.

use vltava_wire::{TopicPartition, structures};

use crate::task::Blueprint;
use crate::{Error, ErrorKind, Result};

/// Far more than a cluster has. It bounds the memory that another member's words can take.
const MOST_PARTITIONS: i64 = 10_000_000;

#[allow(unreachable_pub, reason = "the macro is made for public messages")]
mod data {
    use super::*;

    structures! {
        Outline {
            parts: Vec<Part>,
        }
        Part {
            inputs: Vec<Input>,
            changelogs: Vec<String>,
        }
        Input {
            topic: String,
            partitions: i32,
        }
    }
}

pub(super) use data::Outline;

/// The partitions of one task.
pub(super) struct Footprint {
    pub(super) partition: i32,
    pub(super) inputs: Vec<TopicPartition>,
    pub(super) changelogs: Vec<TopicPartition>,
}

impl Outline {
    pub(super) fn of(blueprint: &Blueprint) -> Self {
        let input = |topic| {
            let partitions = blueprint.partitions.get(topic)?.get() as i32;
            Some(data::Input { topic: blueprint.name(topic).to_string(), partitions })
        };
        let parts = blueprint.topology.subtopologies.iter().map(|part| {
            let logged = part.stores.iter().filter(|store| store.logged || store.reuses_source);
            data::Part {
                inputs: part.sources.iter().flat_map(|source| blueprint.topics(source)).filter_map(input).collect(),
                changelogs: logged.map(|store| blueprint.log_of(store).to_string()).collect(),
            }
        });
        Self { parts: parts.collect() }
    }

    /// Its tasks, in the order of [`Blueprint::tasks`].
    pub(super) fn tasks(&self) -> Result<Vec<Footprint>> {
        let width = |part: &data::Part| part.inputs.iter().map(|input| input.partitions).fold(0, i32::max);
        let size = |part: &data::Part| i64::from(width(part)) * (part.inputs.len() + part.changelogs.len()) as i64;
        if self.parts.iter().map(size).fold(0, i64::saturating_add) > MOST_PARTITIONS {
            let problem = format!("a member of the group has more than {MOST_PARTITIONS} partitions in its tasks");
            return Err(Error::new(ErrorKind::Kafka, problem));
        }
        let task = |part: &data::Part, partition| {
            let inputs = part.inputs.iter().filter(|input| partition < input.partitions);
            Footprint {
                partition,
                inputs: inputs.map(|input| TopicPartition::new(input.topic.as_str(), partition)).collect(),
                changelogs: part.changelogs.iter().map(|name| TopicPartition::new(name.as_str(), partition)).collect(),
            }
        };
        Ok(self.parts.iter().flat_map(|part| (0..width(part)).map(move |partition| task(part, partition))).collect())
    }
}
