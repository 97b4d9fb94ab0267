//! What members tell each other during a rebalance.
//!
//! It is the standard consumer protocol, so Kafka's tools can show who reads what. A task is named by its input
//! partitions, never by its place in the topology, and each member outlines its own tasks. Only the list of peers, which
//! everyone gets, is by places in its reader's outline, to keep it small. Our fields go in the user
//! data, in Kafka's encoding, after a version. A later release may add to the end without changing the version, and so
//! shares a group with this one. A higher version is refused.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use vltava_wire::messages::{ConsumerAssignment, ConsumerProtocol, ConsumerSubscription, TopicPartitions};
use vltava_wire::{Field, Reader, TopicPartition, Writer, structures};

use super::assignor::{Candidate, Holding, Share, Version, Work};
use super::identity::Process;
use super::outline::{Footprint, Outline};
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
    /// A [`digest`] of its manifest, if it has one.
    pub(super) manifest: Option<i64>,
    /// Whether it has found another manifest recorded in place of its own.
    pub(super) is_outdated: bool,
    pub(super) stops_all: bool,
    /// Where it answers queries. It is empty if it does not.
    pub(super) server: String,
    /// That of the last verdict that it has had.
    pub(super) password: Bytes,
}

/// A member that answers queries, and its tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Peer {
    pub(super) server: String,
    pub(super) active: BTreeSet<usize>,
    pub(super) standby: BTreeSet<usize>,
}

/// What the leader answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Verdict {
    pub(super) share: Share,
    pub(super) wards: Vec<Process>,
    /// The [`Protocol::digest`] that it answers. A static member that restarts is handed its predecessor's verdict.
    pub(super) answers: i64,
    pub(super) stops_all: bool,
    /// Whether the members have different tasks: their topologies differ, or some have yet to see that a topic has.
    pub(super) tasks_differ: bool,
    /// It is empty for a member that is not among them.
    pub(super) peers: Vec<Peer>,
    /// What the peers know each other by.
    pub(super) password: Bytes,
}

#[allow(unreachable_pub, reason = "the macro is made for public messages")]
mod data {
    use super::*;

    structures! {
        OfSubscription {
            process: Named,
            outline: Outline,
            manifest: i64,
            is_outdated: bool,
            stops_all: bool,
            wards: Vec<Named>,
            zones: Vec<Zone>,
            holdings: Vec<Held>,
            server: String,
            password: Bytes,
        }
        OfAssignment {
            answers: i64,
            stops_all: bool,
            tasks_differ: bool,
            gives_up: bool,
            wards: Vec<Named>,
            standby: Vec<TopicPartitions>,
            awaited: Vec<TopicPartitions>,
            peers: Vec<Served>,
            password: Bytes,
        }
        Served {
            server: String,
            active: Vec<i32>,
            standby: Vec<i32>,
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

/// Translates between one member's tasks, as the assignor's indexes, and the group's bytes.
pub(super) struct Protocol {
    outline: Outline,
    tasks: Vec<Footprint>,
    indexes: BTreeMap<TopicPartition, usize>,
    /// A [`digest`] of all its tasks' partitions.
    shape: i64,
}

impl Protocol {
    pub(super) fn new(outline: Outline) -> Result<Self> {
        let tasks = outline.tasks()?;
        let indexes = (0..).zip(&tasks).flat_map(|(index, task)| task.inputs.iter().map(move |at| (at.clone(), index)));
        let lines =
            tasks.iter().map(|task| task.inputs.iter().chain(&task.changelogs).map(ToString::to_string).collect());
        Ok(Self { outline, indexes: indexes.collect(), shape: digest(lines), tasks })
    }

    pub(super) fn version(&self) -> Version<&TopicPartition> {
        let work = |task: &Footprint| Work { partition: task.partition, is_stateful: !task.changelogs.is_empty() };
        self.tasks.iter().map(|task| (work(task), task.inputs.iter().chain(&task.changelogs).collect())).collect()
    }

    /// Covers whatever a restart can change, and the assignor should then hear of.
    pub(super) fn digest(&self, announcement: &Announcement) -> i64 {
        let Announcement { candidate, process, manifest, is_outdated, server, .. } = announcement;
        let numbers = [self.shape, manifest.unwrap_or(0), (*is_outdated).into(), process.threads as i64];
        let zones = candidate.zones.iter().map(|(kind, name)| format!("{kind}={name}"));
        digest(zones.chain(numbers.map(|number| number.to_string())).chain([server.clone()]))
    }

    pub(super) fn write_announcement(&self, announcement: &Announcement) -> Result<Bytes> {
        let Announcement { candidate, process, wards, manifest, is_outdated, stops_all, server, password } =
            announcement;
        let topics = Vec::from_iter(BTreeSet::from_iter(self.indexes.keys().map(|at| at.topic.to_string())));
        let held = |(&task, &Holding { offsets, is_warm }): (&usize, _)| {
            let first = self.tasks[task].inputs.first()?;
            let topic = topics.iter().position(|topic| **topic == *first.topic)? as i32;
            Some(data::Held { topic, partition: first.partition, offsets, is_warm })
        };
        let data = data::OfSubscription {
            process: process.into(),
            outline: self.outline.clone(),
            manifest: manifest.unwrap_or(0),
            is_outdated: *is_outdated,
            stops_all: *stops_all,
            wards: wards.iter().map(Into::into).collect(),
            zones: candidate.zones.clone().into_iter().map(|(kind, name)| data::Zone { kind, name }).collect(),
            holdings: candidate.holdings.iter().filter_map(held).collect(),
            server: server.clone(),
            password: password.clone(),
        };
        let (owned_partitions, generation_id) = (self.name(&candidate.owned), candidate.generation);
        ConsumerSubscription { topics, user_data: pack(&data)?, owned_partitions, generation_id }
            .to_bytes()
            .map_err(malformed)
    }

    /// Also gives the place in `known` of its member's protocol, which is added if it is new.
    pub(super) fn read_announcement(bytes: Bytes, known: &mut Vec<Self>) -> Result<(usize, Announcement)> {
        let subscription = ConsumerSubscription::from_bytes(bytes).map_err(malformed)?;
        let data: data::OfSubscription = unpack(subscription.user_data)?;
        let version = known.iter().position(|protocol| protocol.outline == data.outline).unwrap_or(known.len());
        if version == known.len() {
            known.push(Self::new(data.outline)?);
        }
        let protocol = &known[version];
        let holding = |data::Held { topic, partition, offsets, is_warm }| {
            let topic = subscription.topics.get(topic as usize)?;
            Some((
                *protocol.indexes.get(&TopicPartition::new(topic.as_str(), partition))?,
                Holding { offsets, is_warm },
            ))
        };
        let process = Process::from(data.process);
        let candidate = Candidate {
            threads: process.threads,
            owned: protocol.known(&subscription.owned_partitions),
            generation: subscription.generation_id,
            holdings: data.holdings.into_iter().filter_map(holding).collect(),
            zones: data.zones.into_iter().map(|zone| (zone.kind, zone.name)).collect(),
        };
        let wards = data.wards.into_iter().map(Into::into).collect();
        let (manifest, is_outdated) = (Some(data.manifest).filter(|&digest| digest != 0), data.is_outdated);
        let (stops_all, server, password) = (data.stops_all, data.server, data.password);
        Ok((version, Announcement { candidate, process, wards, manifest, is_outdated, stops_all, server, password }))
    }

    pub(super) fn write_verdict(&self, verdict: &Verdict) -> Result<Bytes> {
        let data = data::OfAssignment {
            answers: verdict.answers,
            stops_all: verdict.stops_all,
            tasks_differ: verdict.tasks_differ,
            gives_up: verdict.share.gives_up,
            wards: verdict.wards.iter().map(Into::into).collect(),
            standby: self.name(&verdict.share.standby),
            awaited: self.name(&verdict.share.awaited),
            peers: verdict.peers.iter().map(Into::into).collect(),
            password: verdict.password.clone(),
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
        let data::OfAssignment { answers, stops_all, tasks_differ, gives_up, wards, standby, awaited, peers, password } =
            unpack(assignment.user_data)?;
        if answers != digest {
            return Ok(None);
        }
        if let Some(partition) = each(&assignment.partitions).find(|at| !self.indexes.contains_key(at)) {
            return Err(malformed(format_args!("it assigned {partition}, which this instance does not read")));
        }
        let [active, standby, awaited] = [assignment.partitions, standby, awaited].map(|named| self.known(&named));
        let (share, wards) =
            (Share { active, standby, awaited, gives_up }, wards.into_iter().map(Into::into).collect());
        let peers = peers.into_iter().map(Into::into).collect();
        Ok(Some(Verdict { share, wards, answers, stops_all, tasks_differ, peers, password }))
    }

    /// Its own tasks that read what these tasks of another version do.
    pub(super) fn counterparts(&self, other: &Self, tasks: &BTreeSet<usize>) -> BTreeSet<usize> {
        let inputs = tasks.iter().flat_map(|&task| &other.tasks[task].inputs);
        inputs.filter_map(|input| self.indexes.get(input).copied()).collect()
    }

    fn name(&self, tasks: &BTreeSet<usize>) -> Vec<TopicPartitions> {
        let mut topics = BTreeMap::<&str, Vec<i32>>::new();
        for partition in tasks.iter().flat_map(|&task| &self.tasks[task].inputs) {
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

impl From<&Peer> for data::Served {
    fn from(peer: &Peer) -> Self {
        let [active, standby] = [&peer.active, &peer.standby].map(|tasks| tasks.iter().map(|&it| it as i32).collect());
        Self { server: peer.server.clone(), active, standby }
    }
}

impl From<data::Served> for Peer {
    fn from(served: data::Served) -> Self {
        let [active, standby] =
            [served.active, served.standby].map(|tasks| tasks.iter().map(|&it| it as usize).collect());
        Self { server: served.server, active, standby }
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
    match i16::read(&mut reader).map_err(malformed)? {
        VERSION => T::read(&mut reader).map_err(malformed),
        other => Err(malformed(format_args!(
            "its data has format {other}, and this release of Vltava knows only {VERSION}; use a newer release"
        ))),
    }
}

fn each(topics: &[TopicPartitions]) -> impl Iterator<Item = TopicPartition> {
    topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|&number| TopicPartition::new(topic.name.as_str(), number)))
}

/// It is never 0, which stands for none.
pub(super) fn digest(lines: impl Iterator<Item = String>) -> i64 {
    murmur3::murmur3_x64_128(&mut Vec::from_iter(lines).join("\n").as_bytes(), 0).unwrap_or_default() as i64 | 1
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Kafka, format!("cannot understand another member of the group: {cause}"))
}
