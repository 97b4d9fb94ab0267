//! What members tell each other during a rebalance.
//!
//! It is the standard consumer protocol, so Kafka's tools can show who reads what. A task is named by its input
//! partitions, never by its place in the topology. Our own fields go in the user data, in Kafka's encoding, after a
//! version; a later version may only add to the end.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use vltava_wire::messages::{ConsumerAssignment, ConsumerProtocol, ConsumerSubscription, TopicPartitions};
use vltava_wire::{Field, Reader, TopicPartition, Writer, structures};

use super::assignor::{Candidate, Holding, Share, Work};
use super::identity::Process;
use crate::task::{Blueprint, TaskId};
use crate::{Error, ErrorKind, Result};

/// The name under which members agree that they are ours.
pub(super) const ASSIGNOR: &str = "vltava";

const VERSION: i16 = 1;

/// What a member says when it joins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Announcement {
    pub(super) candidate: Candidate,
    pub(super) process: Process,
    /// The members that it was told to look out for. The leader fences those that are gone.
    pub(super) wards: Vec<Process>,
    /// A digest of the input partitions that it knows.
    pub(super) inputs: i64,
    pub(super) stops_all: bool,
}

/// What the leader answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Verdict {
    pub(super) share: Share,
    pub(super) wards: Vec<Process>,
    /// The [`Announcement::digest`] that it answers. A static member that restarts is handed its predecessor's verdict.
    pub(super) answers: i64,
    pub(super) stops_all: bool,
}

#[allow(unreachable_pub, reason = "the macro is made for public messages")]
mod data {
    use super::*;

    structures! {
        OfSubscription {
            process: Named,
            inputs: i64,
            stops_all: bool,
            wards: Vec<Named>,
            zones: Vec<Zone>,
            holdings: Vec<Held>,
        }
        OfAssignment {
            answers: i64,
            stops_all: bool,
            gives_up: bool,
            wards: Vec<Named>,
            standby: Vec<TopicPartitions>,
            awaited: Vec<TopicPartitions>,
        }
        Named {
            name: String,
            threads: i16,
        }
        Zone {
            kind: String,
            name: String,
        }
        Held {
            topic: i32,
            partition: i32,
            offsets: i64,
            is_warm: bool,
        }
    }
}

impl Announcement {
    /// Covers whatever a restart can change, and the assignor should then hear of.
    pub(super) fn digest(&self) -> i64 {
        let zones = self.candidate.zones.iter().map(|(kind, name)| format!("{kind}={name}"));
        digest(zones.chain([self.inputs.to_string(), self.process.threads.to_string()]))
    }
}

/// Translates between this process's tasks, the assignor's indexes and the group's bytes.
pub(super) struct Protocol {
    pub(super) tasks: Vec<TaskId>,
    pub(super) work: Vec<Work>,
    /// For [`Announcement::inputs`].
    pub(super) inputs: i64,
    partitions: Vec<Vec<TopicPartition>>,
    indexes: BTreeMap<TopicPartition, usize>,
}

impl Protocol {
    pub(super) fn new(blueprint: &Blueprint) -> Self {
        let tasks: Vec<_> = blueprint.tasks().collect();
        let partitions: Vec<Vec<_>> =
            tasks.iter().map(|&task| blueprint.inputs(task).map(|(at, _)| at).collect()).collect();
        let indexes: BTreeMap<_, _> =
            (0..).zip(&partitions).flat_map(|(index, all)| all.iter().map(move |at| (at.clone(), index))).collect();
        let work = |&task: &TaskId| Work {
            partition: task.partition,
            is_stateful: blueprint.stores(task).any(|(_, store)| store.logged),
        };
        let inputs = digest(indexes.keys().map(|at| format!("{}/{}", at.topic, at.partition)));
        Self { work: tasks.iter().map(work).collect(), tasks, inputs, partitions, indexes }
    }

    pub(super) fn index(&self, task: TaskId) -> Option<usize> {
        self.tasks.binary_search(&task).ok()
    }

    pub(super) fn write_announcement(&self, announcement: &Announcement) -> Result<Bytes> {
        let Announcement { candidate, process, wards, inputs, stops_all } = announcement;
        let topics = Vec::from_iter(BTreeSet::from_iter(self.indexes.keys().map(|at| at.topic.to_string())));
        let held = |(&task, &Holding { offsets, is_warm }): (&usize, _)| {
            let first = self.partitions[task].first()?;
            let topic = topics.iter().position(|topic| **topic == *first.topic)? as i32;
            Some(data::Held { topic, partition: first.partition, offsets, is_warm })
        };
        let data = data::OfSubscription {
            process: process.into(),
            inputs: *inputs,
            stops_all: *stops_all,
            wards: wards.iter().map(Into::into).collect(),
            zones: candidate.zones.clone().into_iter().map(|(kind, name)| data::Zone { kind, name }).collect(),
            holdings: candidate.holdings.iter().filter_map(held).collect(),
        };
        let (owned_partitions, generation_id) = (self.name(&candidate.owned), candidate.generation);
        ConsumerSubscription { topics, user_data: pack(&data)?, owned_partitions, generation_id }
            .to_bytes()
            .map_err(malformed)
    }

    pub(super) fn read_announcement(&self, bytes: Bytes) -> Result<Announcement> {
        let subscription = ConsumerSubscription::from_bytes(bytes).map_err(malformed)?;
        let data: data::OfSubscription = unpack(subscription.user_data)?;
        let holding = |data::Held { topic, partition, offsets, is_warm }| {
            let topic = subscription.topics.get(topic as usize)?;
            Some((*self.indexes.get(&TopicPartition::new(topic.as_str(), partition))?, Holding { offsets, is_warm }))
        };
        let process = Process::from(data.process);
        let candidate = Candidate {
            threads: process.threads,
            owned: self.known(&subscription.owned_partitions),
            generation: subscription.generation_id,
            holdings: data.holdings.into_iter().filter_map(holding).collect(),
            zones: data.zones.into_iter().map(|zone| (zone.kind, zone.name)).collect(),
        };
        let wards = data.wards.into_iter().map(Into::into).collect();
        Ok(Announcement { candidate, process, wards, inputs: data.inputs, stops_all: data.stops_all })
    }

    pub(super) fn write_verdict(&self, verdict: &Verdict) -> Result<Bytes> {
        let data = data::OfAssignment {
            answers: verdict.answers,
            stops_all: verdict.stops_all,
            gives_up: verdict.share.gives_up,
            wards: verdict.wards.iter().map(Into::into).collect(),
            standby: self.name(&verdict.share.standby),
            awaited: self.name(&verdict.share.awaited),
        };
        ConsumerAssignment { partitions: self.name(&verdict.share.active), user_data: pack(&data)? }
            .to_bytes()
            .map_err(malformed)
    }

    /// `None` if it does not answer the announcement with this digest.
    pub(super) fn read_verdict(&self, bytes: Bytes, digest: i64) -> Result<Option<Verdict>> {
        // The coordinator fills in nothing for a member that the leader did not know of.
        if bytes.is_empty() {
            return Ok(None);
        }
        let assignment = ConsumerAssignment::from_bytes(bytes).map_err(malformed)?;
        let data::OfAssignment { answers, stops_all, gives_up, wards, standby, awaited } =
            unpack(assignment.user_data)?;
        if answers != digest {
            return Ok(None);
        }
        if let Some(partition) = each(&assignment.partitions).find(|at| !self.indexes.contains_key(at)) {
            let problem = format!(
                "the group assigned {partition}, which this instance does not read; \
                 all instances with one `application.id` must have the same topology and topics"
            );
            return Err(Error::new(ErrorKind::Topology, problem));
        }
        let [active, standby, awaited] = [assignment.partitions, standby, awaited].map(|named| self.known(&named));
        let (share, wards) =
            (Share { active, standby, awaited, gives_up }, wards.into_iter().map(Into::into).collect());
        Ok(Some(Verdict { share, wards, answers, stops_all }))
    }

    fn name(&self, tasks: &BTreeSet<usize>) -> Vec<TopicPartitions> {
        let mut topics = BTreeMap::<&str, Vec<i32>>::new();
        for partition in tasks.iter().flat_map(|&task| &self.partitions[task]) {
            topics.entry(&partition.topic).or_default().push(partition.partition);
        }
        topics.into_iter().map(|(name, partitions)| TopicPartitions { name: name.into(), partitions }).collect()
    }

    fn known(&self, named: &[TopicPartitions]) -> BTreeSet<usize> {
        each(named).filter_map(|partition| self.indexes.get(&partition).copied()).collect()
    }
}

impl From<&Process> for data::Named {
    fn from(process: &Process) -> Self {
        Self { name: process.name.clone(), threads: process.threads as i16 }
    }
}

impl From<data::Named> for Process {
    fn from(named: data::Named) -> Self {
        Self { name: named.name, threads: named.threads.max(1) as usize }
    }
}

fn pack(data: &impl Field) -> Result<Bytes> {
    let mut writer = Writer::new(VERSION, false);
    VERSION.write(&mut writer);
    data.write(&mut writer);
    Ok(writer.finish().map_err(malformed)?.join())
}

fn unpack<T: Field>(bytes: Bytes) -> Result<T> {
    let mut reader = Reader::new(bytes, VERSION, false);
    i16::read(&mut reader).and_then(|_version| T::read(&mut reader)).map_err(malformed)
}

fn each(topics: &[TopicPartitions]) -> impl Iterator<Item = TopicPartition> {
    topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|&number| TopicPartition::new(topic.name.as_str(), number)))
}

fn digest(lines: impl Iterator<Item = String>) -> i64 {
    murmur3::murmur3_x64_128(&mut Vec::from_iter(lines).join("\n").as_bytes(), 0).unwrap_or_default() as i64
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Kafka, format!("cannot understand another member of the group: {cause}"))
}
