//! The first half of a rebalance: gathering the members, and choosing their protocol and leader.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{JoinGroupProtocol, JoinGroupRequest, JoinGroupResponse, JoinedMember, SyncGroupResponse};

use super::group::{Group, Phase};
use super::member::{Member, Reply};
use crate::limits;

/// A request to join, with what the connection knows of its sender.
#[derive(Debug)]
pub(crate) struct Applicant {
    pub(crate) request: JoinGroupRequest,
    pub(crate) client_id: String,
    pub(crate) client_host: String,
    /// The id that it gets if it has none.
    pub(crate) fresh_id: String,
    /// Whether it can be sent back to join with that id, so that a lost answer leaves no ghost in the group.
    pub(crate) accepts_invitation: bool,
}

impl Applicant {
    fn into_member(self, reply: Reply<JoinGroupResponse>, now: Instant) -> Member {
        let millis = |millis: i32| u64::try_from(millis).ok().map(Duration::from_millis);
        let session_timeout = millis(self.request.session_timeout_ms).unwrap_or_default();
        Member {
            instance_id: self.request.group_instance_id,
            client_id: self.client_id,
            client_host: self.client_host,
            session_timeout,
            rebalance_timeout: millis(self.request.rebalance_timeout_ms).unwrap_or(session_timeout),
            protocols: self.request.protocols,
            assignment: Bytes::new(),
            last_heard: now,
            is_only_remembered: false,
            has_synced: false,
            joining: Some(reply),
            syncing: None,
        }
    }
}

impl Group {
    /// The answer comes once the rebalance has gathered the members, or at once if none is needed.
    pub(crate) fn join(
        &mut self,
        applicant: Applicant,
        now: Instant,
    ) -> Result<oneshot::Receiver<JoinGroupResponse>, ErrorCode> {
        let JoinGroupRequest { member_id, group_instance_id, protocol_type, protocols, .. } = &applicant.request;
        if !self.can_agree_with(protocol_type, protocols) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let (id, former_id) = if member_id.is_empty() {
            (applicant.fresh_id.clone(), group_instance_id.as_deref().and_then(|instance| self.holder_of(instance)))
        } else if group_instance_id.is_none() && self.invited.remove(member_id).is_some() {
            (member_id.clone(), None)
        } else {
            self.identify(member_id, group_instance_id.as_deref())?;
            (member_id.clone(), Some(member_id.clone()))
        };
        if former_id.is_none() && self.members.len() + self.invited.len() >= limits::GROUP_MEMBERS {
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        let is_invited = member_id.is_empty() && group_instance_id.is_none() && applicant.accepts_invitation;
        let (protocol_type, (reply, answer)) = (protocol_type.clone(), oneshot::channel());
        let mut member = applicant.into_member(reply, now);
        if is_invited {
            member.turn_away(&id, ErrorCode::MEMBER_ID_REQUIRED, now);
            self.invited.insert(id, now + member.session_timeout);
            return Ok(answer);
        }
        self.protocol_type = protocol_type;
        match former_id.and_then(|former_id| self.members.remove_entry(&former_id)) {
            Some(former) => self.readmit(id, member, former, now),
            None => {
                // They may have died with the broker, in one process, whose next run must not wait out their sessions.
                self.expel(now, |_, member| member.is_only_remembered && member.instance_id.is_none());
                self.members.insert(id, member);
                self.start_joining(now);
            }
        }
        self.finish_joining_if_due(now);
        Ok(answer)
    }

    /// Takes a member back: under the same id, or under a new one if it is a static member that has restarted.
    fn readmit(&mut self, id: String, member: Member, (former_id, mut former): (String, Member), now: Instant) {
        let has_restarted = id != former_id;
        let error_code = if has_restarted { ErrorCode::FENCED_INSTANCE_ID } else { ErrorCode::REBALANCE_IN_PROGRESS };
        self.is_unsaved |= has_restarted;
        former.turn_away(&former_id, error_code, now);
        let is_unchanged = member.protocols == former.protocols;
        let Member { instance_id, assignment, has_synced, .. } = former;
        self.members.insert(id.clone(), Member { instance_id, assignment, has_synced, ..member });

        let generation_holds = match self.phase {
            Phase::Stable if has_restarted => self.vote() == Some(&self.protocol),
            // A leader joins again to have the partitions assigned anew.
            Phase::Stable => is_unchanged && id != self.leader,
            Phase::Syncing => is_unchanged && !has_restarted,
            Phase::Empty | Phase::Joining => false,
        };
        if generation_holds {
            // A restarted leader is told of its former self, so that it does not make an assignment for nothing.
            self.welcome(&id, now);
        } else {
            self.start_joining(now);
        }
        if self.leader == former_id {
            self.leader = id;
        }
    }

    pub(super) fn start_joining(&mut self, now: Instant) {
        if self.phase != Phase::Joining {
            (self.phase, self.since) = (Phase::Joining, now);
            let response = SyncGroupResponse { error_code: ErrorCode::REBALANCE_IN_PROGRESS, ..Default::default() };
            self.members.values_mut().for_each(|member| member.answer_sync(response.clone(), now));
        }
    }

    /// Starts the next generation if everyone has joined or time is up. Absent static members stay in it.
    pub(super) fn finish_joining_if_due(&mut self, now: Instant) {
        if self.phase != Phase::Joining {
            return;
        }
        let has_joined = |member: &Member| member.joining.is_some();
        if self.phase_deadline().is_some_and(|deadline| deadline <= now) {
            self.expel(now, |_, member| !has_joined(member) && member.instance_id.is_none());
        } else if !self.members.values().all(has_joined) || !(self.invited.is_empty() || self.members.is_empty()) {
            return;
        }
        if !self.members.get(&self.leader).is_some_and(has_joined) {
            let joined = self.members.iter().filter(|(_, member)| has_joined(member));
            match joined.min_by_key(|(_, member)| member.last_heard) {
                Some((earliest, _)) => self.leader = earliest.clone(),
                None if self.members.is_empty() => self.leader.clear(),
                None => return,
            }
        }
        self.protocol = self.vote().cloned().unwrap_or_default();
        self.phase = if self.members.is_empty() { Phase::Empty } else { Phase::Syncing };
        (self.generation, self.since) = (self.generation.checked_add(1).unwrap_or(1), now);
        self.is_unsaved = true;
        for member in self.members.values_mut() {
            (member.assignment, member.has_synced, member.last_heard) = (Bytes::new(), false, now);
        }
        for id in self.members.keys().cloned().collect::<Vec<_>>() {
            self.welcome(&id, now);
        }
    }

    /// Answers a member's join with the present generation. Only the leader learns who else is in it.
    fn welcome(&mut self, id: &str, now: Instant) {
        let introduce = |(id, member): (&String, &Member)| JoinedMember {
            member_id: id.clone(),
            group_instance_id: member.instance_id.clone(),
            metadata: member.metadata(&self.protocol).cloned().unwrap_or_default(),
        };
        let response = JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.clone(),
            member_id: id.into(),
            members: if id == self.leader { self.members.iter().map(introduce).collect() } else { Vec::new() },
            ..Default::default()
        };
        if let Some(member) = self.members.get_mut(id) {
            member.answer_join(response, now);
        }
    }

    fn can_agree_with(&self, protocol_type: &str, protocols: &[JoinGroupProtocol]) -> bool {
        let is_same_type =
            if self.is_empty() { !protocol_type.is_empty() } else { protocol_type == self.protocol_type };
        is_same_type && protocols.iter().any(|offer| self.all_offer(&offer.name))
    }

    fn all_offer(&self, protocol: &str) -> bool {
        self.members.values().all(|member| member.metadata(protocol).is_some())
    }

    /// Of the protocols that all offer, the one that most prefer.
    fn vote(&self) -> Option<&String> {
        let offers = self.members.values().next()?.protocols.iter().map(|offer| &offer.name);
        let candidates: Vec<_> = offers.filter(|name| self.all_offer(name)).collect();
        let votes_for = |candidate: &&&String| {
            let choices = self.members.values().filter_map(|member| {
                member.protocols.iter().map(|offer| &offer.name).find(|name| candidates.contains(name))
            });
            choices.filter(|choice| choice == *candidate).count()
        };
        candidates.iter().rev().max_by_key(votes_for).copied()
    }
}
