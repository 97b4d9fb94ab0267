//! A group as it is kept for the next start.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use vltava_wire::messages::JoinGroupProtocol;

use super::group::{Group, Phase};
use super::member::Member;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedGroup {
    generation: i32,
    is_stable: bool,
    protocol_type: String,
    protocol: String,
    leader: String,
    pub(super) members: Vec<SavedMember>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedMember {
    id: String,
    instance_id: Option<String>,
    client_id: String,
    client_host: String,
    session_timeout: Duration,
    rebalance_timeout: Duration,
    protocols: Vec<(String, Vec<u8>)>,
    assignment: Vec<u8>,
}

impl SavedGroup {
    pub(super) fn of(group: &Group) -> Self {
        let members = group.members.iter().map(|(id, member)| SavedMember {
            id: id.clone(),
            instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            session_timeout: member.session_timeout,
            rebalance_timeout: member.rebalance_timeout,
            protocols: member.protocols.iter().map(|offer| (offer.name.clone(), offer.metadata.to_vec())).collect(),
            assignment: member.assignment.to_vec(),
        });
        Self {
            generation: group.generation,
            is_stable: group.phase == Phase::Stable,
            protocol_type: group.protocol_type.clone(),
            protocol: group.protocol.clone(),
            leader: group.leader.clone(),
            members: members.collect(),
        }
    }

    /// Every session starts anew, and so does a rebalance that was under way.
    pub(super) fn restore(self, now: Instant) -> Group {
        let Self { generation, is_stable, protocol_type, protocol, leader, members } = self;
        let phase = match is_stable {
            _ if members.is_empty() => Phase::Empty,
            true => Phase::Stable,
            false => Phase::Joining,
        };
        let members = members.into_iter().map(|member| member.restore(now)).collect();
        Group { phase, generation, protocol_type, protocol, leader, members, ..Group::new(now) }
    }
}

impl SavedMember {
    fn restore(self, now: Instant) -> (String, Member) {
        let offer = |(name, metadata): (String, Vec<u8>)| JoinGroupProtocol { name, metadata: metadata.into() };
        let member = Member {
            instance_id: self.instance_id,
            client_id: self.client_id,
            client_host: self.client_host,
            session_timeout: self.session_timeout,
            rebalance_timeout: self.rebalance_timeout,
            protocols: self.protocols.into_iter().map(offer).collect(),
            assignment: self.assignment.into(),
            last_heard: now,
            is_only_remembered: true,
            has_synced: true,
            joining: None,
            syncing: None,
        };
        (self.id, member)
    }
}
