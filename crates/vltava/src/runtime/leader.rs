//! What the member that leads a rebalance does.

use std::collections::BTreeMap;

use vltava_wire::messages::{JoinedMember, MemberAssignment};

use super::assignor::{Policy, Share, assign};
use super::identity::Process;
use super::protocol::{Announcement, Protocol, Verdict};
use crate::Result;

/// How many others each member looks out for. Telling all of all would not fit a large group's record at the broker.
const WARDS: usize = 3;

pub(super) struct Ruling {
    pub(super) assignments: Vec<MemberAssignment>,
    /// Those who were in the last generation and are not in this one.
    pub(super) departed: Vec<Process>,
    /// Whether some member knows other input partitions than the leader does.
    pub(super) inputs_differ: bool,
}

pub(super) fn lead(protocol: &Protocol, policy: Policy, mut members: Vec<JoinedMember>) -> Result<Ruling> {
    members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
    let heard = members.iter().map(|member| protocol.read_announcement(member.metadata.clone()));
    let heard: Vec<Announcement> = heard.collect::<Result<_>>()?;

    let stops_all = heard.iter().any(|member| member.stops_all);
    let shares = match stops_all {
        true => vec![Share::default(); heard.len()],
        false => assign(&protocol.work, &Vec::from_iter(heard.iter().map(|member| member.candidate.clone())), policy),
    };
    let assignment = |((index, member), share): ((usize, JoinedMember), Share)| {
        let others = heard[index + 1..].iter().chain(&heard[..index]);
        let wards = others.take(WARDS).map(|ward| ward.process.clone()).collect();
        let verdict = Verdict { share, wards, answers: heard[index].digest(), stops_all };
        Ok(MemberAssignment { member_id: member.member_id, assignment: protocol.write_verdict(&verdict)? })
    };

    let mut departed: BTreeMap<_, _> =
        heard.iter().flat_map(|member| &member.wards).map(|ward| (&ward.name, ward)).collect();
    heard.iter().for_each(|member| _ = departed.remove(&member.process.name));
    Ok(Ruling {
        assignments: members.into_iter().enumerate().zip(shares).map(assignment).collect::<Result<_>>()?,
        departed: departed.into_values().cloned().collect(),
        inputs_differ: heard.iter().any(|member| member.inputs != protocol.inputs),
    })
}
