//! What the member that leads a rebalance does.

use std::collections::BTreeMap;

use bytes::Bytes;
use ring::rand::{SystemRandom, generate};
use vltava_wire::messages::{JoinedMember, MemberAssignment};

use super::assignor::{Entrant, Policy, Share, assign_across};
use super::identity::Process;
use super::protocol::{Announcement, Peer, Protocol, Verdict};
use crate::{Error, ErrorKind, Result};

/// How many others each member looks out for. Telling all of all would not fit a large group's record at the broker.
const WARDS: usize = 3;

pub(super) struct Ruling {
    pub(super) assignments: Vec<MemberAssignment>,
    /// Those who were in the last generation and are not in this one.
    pub(super) departed: Vec<Process>,
    /// Whether all members have the same manifest, so that none uses what that has dropped.
    pub(super) is_of_one_version: bool,
}

pub(super) fn lead(policy: Policy, mut members: Vec<JoinedMember>) -> Result<Ruling> {
    members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
    let mut protocols = Vec::new();
    let heard = members.iter().map(|member| Protocol::read_announcement(member.metadata.clone(), &mut protocols));
    let (versions, heard): (Vec<usize>, Vec<Announcement>) = heard.collect::<Result<_>>()?;

    // A member with no state records no manifest, and so never hears of a later one.
    let has_state = heard.iter().any(|member| member.manifest.is_some() && !member.is_outdated);
    let entrant = |(&version, member): (&usize, &Announcement)| Entrant {
        version,
        candidate: member.candidate.clone(),
        is_outdated: member.is_outdated || has_state && member.manifest.is_none(),
    };
    let entrants = Vec::from_iter(versions.iter().zip(&heard).map(entrant));
    if entrants.iter().all(|member| member.is_outdated) {
        tracing::warn!("every instance in the group is outdated, so any task that has no owner waits for a newer one");
    }
    let stops_all = heard.iter().any(|member| member.stops_all);
    let shares = match stops_all {
        true => vec![Share::default(); heard.len()],
        false => assign_across(&Vec::from_iter(protocols.iter().map(Protocol::version)), &entrants, policy),
    };
    let servers = || heard.iter().zip(&versions).zip(&shares).filter(|((member, _), _)| !member.server.is_empty());
    let peers_of = |reader: &Protocol| {
        Vec::from_iter(servers().map(|((member, &version), share)| Peer {
            server: member.server.clone(),
            active: reader.counterparts(&protocols[version], &share.active),
            standby: reader.counterparts(&protocols[version], &share.standby),
        }))
    };
    let (peers, password) = (Vec::from_iter(protocols.iter().map(peers_of)), password(&heard)?);
    let assignment = |((index, member), share): ((usize, JoinedMember), Share)| {
        let others = heard[index + 1..].iter().chain(&heard[..index]);
        let wards = others.take(WARDS).map(|ward| ward.process.clone()).collect();
        let protocol = &protocols[versions[index]];
        let (answers, tasks_differ) = (protocol.digest(&heard[index]), protocols.len() > 1);
        let (peers, password) = match heard[index].server.is_empty() {
            true => Default::default(),
            false => (peers[versions[index]].clone(), password.clone()),
        };
        let verdict = Verdict { share, wards, answers, stops_all, tasks_differ, peers, password };
        Ok(MemberAssignment { member_id: member.member_id, assignment: protocol.write_verdict(&verdict)? })
    };

    let mut departed: BTreeMap<_, _> =
        heard.iter().flat_map(|member| &member.wards).map(|ward| (&ward.name, ward)).collect();
    heard.iter().for_each(|member| _ = departed.remove(&member.process.name));
    Ok(Ruling {
        assignments: members.into_iter().enumerate().zip(shares).map(assignment).collect::<Result<_>>()?,
        departed: departed.into_values().cloned().collect(),
        is_of_one_version: heard.iter().all(|member| member.manifest == heard[0].manifest),
    })
}

/// The one that the group has, so that queries go on through a rebalance, or else a new one if any member needs it.
fn password(heard: &[Announcement]) -> Result<Bytes> {
    let known = heard.iter().filter(|member| !member.password.is_empty());
    match known.max_by_key(|member| member.candidate.generation) {
        Some(member) => Ok(member.password.clone()),
        None if heard.iter().all(|member| member.server.is_empty()) => Ok(Bytes::new()),
        None => generate::<[u8; 16]>(&SystemRandom::new())
            .map(|random| Bytes::copy_from_slice(&random.expose()))
            .map_err(|_| Error::new(ErrorKind::Runtime, "the system gives no random numbers")),
    }
}
