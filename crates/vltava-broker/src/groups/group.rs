//! A classic group, as a state machine that is given requests and the time.
//!
//! ```text
//!        a join           all have joined,            the leader's
//!                         or time is up               assignment
//! Empty --------> Joining ----------------> Syncing --------------> Stable
//!   ^               | ^                        |                      |
//!   +---------------+ +------------------------+----------------------+
//!     none is left       a member comes, goes, or changes its metadata
//! ```
//!
//! It reads no clock and does no I/O. Its owner calls [`Group::advance`] at each [`Group::deadline`].

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{DescribedGroup, DescribedMember, SyncGroupRequest, SyncGroupResponse};

use super::member::Member;

/// How long a group without members can still be described, if it has no offsets either.
const LINGER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Empty,
    Joining,
    Syncing,
    Stable,
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(super) phase: Phase,
    /// When the group became empty, started to rebalance, or entered its generation.
    pub(super) since: Instant,
    pub(super) generation: i32,
    pub(super) protocol_type: String,
    pub(super) protocol: String,
    pub(super) leader: String,
    pub(super) members: BTreeMap<String, Member>,
    /// Ids that were handed out and have not joined yet, and until when they may.
    pub(super) invited: BTreeMap<String, Instant>,
    /// Whether it has a generation, an assignment or a static member's id that the next start would not know.
    pub(super) is_unsaved: bool,
}

/// Who a request claims to come from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller<'a> {
    pub(crate) member_id: &'a str,
    pub(crate) instance_id: Option<&'a str>,
    pub(crate) generation: i32,
}

impl Group {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            phase: Phase::Empty,
            since: now,
            generation: 0,
            protocol_type: String::new(),
            protocol: String::new(),
            leader: String::new(),
            members: BTreeMap::new(),
            invited: BTreeMap::new(),
            is_unsaved: false,
        }
    }

    /// The answer comes once the leader has sent the assignment.
    pub(crate) fn sync(
        &mut self,
        request: SyncGroupRequest,
        now: Instant,
    ) -> Result<oneshot::Receiver<SyncGroupResponse>, ErrorCode> {
        let (member_id, instance_id) = (request.member_id.as_str(), request.group_instance_id.as_deref());
        let differs = |claimed: &Option<String>, actual| claimed.as_ref().is_some_and(|claimed| claimed != actual);
        let is_inconsistent =
            differs(&request.protocol_type, &self.protocol_type) || differs(&request.protocol_name, &self.protocol);
        let phase = self.phase;
        let member = self.hear(Caller { member_id, instance_id, generation: request.generation_id }, now)?;
        if is_inconsistent {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        } else if phase == Phase::Joining {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        let (reply, answer) = oneshot::channel();
        member.turn_away(member_id, ErrorCode::REBALANCE_IN_PROGRESS, now);
        (member.syncing, member.has_synced) = (Some(reply), true);

        if phase == Phase::Syncing && member_id == self.leader {
            for share in request.assignments {
                if let Some(member) = self.members.get_mut(&share.member_id) {
                    member.assignment = Bytes::copy_from_slice(&share.assignment);
                }
            }
            (self.phase, self.is_unsaved) = (Phase::Stable, true);
        }
        if self.phase == Phase::Stable {
            for member in self.members.values_mut().filter(|member| member.syncing.is_some()) {
                let response = SyncGroupResponse {
                    protocol_type: Some(self.protocol_type.clone()),
                    protocol_name: Some(self.protocol.clone()),
                    assignment: member.assignment.clone(),
                    ..Default::default()
                };
                member.answer_sync(response, now);
            }
        }
        Ok(answer)
    }

    pub(crate) fn heartbeat(&mut self, caller: Caller<'_>, now: Instant) -> Result<(), ErrorCode> {
        self.hear(caller, now)?;
        if self.phase == Phase::Joining { Err(ErrorCode::REBALANCE_IN_PROGRESS) } else { Ok(()) }
    }

    /// A static member can be named by its instance alone.
    pub(crate) fn leave(&mut self, member_id: &str, instance_id: Option<&str>, now: Instant) -> Result<(), ErrorCode> {
        if self.invited.remove(member_id).is_none() {
            let member_id = match instance_id.and_then(|instance| self.holder_of(instance)) {
                Some(holder) if member_id.is_empty() => holder,
                _ => member_id.to_owned(),
            };
            self.identify(&member_id, instance_id)?;
            self.expel(now, |id, _| id == member_id);
        }
        self.finish_joining_if_due(now);
        Ok(())
    }

    /// Whether `caller` may commit offsets. One that is no member may while the group is empty.
    pub(crate) fn admit_commit(&mut self, caller: Caller<'_>, now: Instant) -> Result<(), ErrorCode> {
        if caller.generation < 0 && self.is_empty() {
            return Ok(());
        }
        self.hear(caller, now)?;
        if self.phase == Phase::Syncing { Err(ErrorCode::REBALANCE_IN_PROGRESS) } else { Ok(()) }
    }

    /// Whether `caller` may commit offsets in a transaction. It may in any phase, and need not say who it is.
    pub(crate) fn admit_transactional_commit(&mut self, caller: Caller<'_>) -> Result<(), ErrorCode> {
        let is_anonymous = caller.member_id.is_empty() && caller.instance_id.is_none();
        if caller.generation < 0 && (is_anonymous || self.is_empty()) {
            return Ok(());
        }
        self.identify(caller.member_id, caller.instance_id)?;
        if caller.generation == self.generation { Ok(()) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    /// Acts on every deadline up to `now`.
    pub(super) fn advance(&mut self, now: Instant) {
        let has_passed = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        self.invited.retain(|_, until| *until > now);
        let is_late = self.phase != Phase::Joining && has_passed(self.phase_deadline());
        self.expel(now, |_, member| has_passed(member.expiry()) || is_late && !member.has_synced);
        self.finish_joining_if_due(now);
    }

    /// When [`Group::advance`] next has something to do.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let sessions = self.members.values().filter_map(Member::expiry);
        sessions.chain(self.invited.values().copied()).chain(self.phase_deadline()).min()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub(super) fn is_abandoned(&self, now: Instant) -> bool {
        self.is_empty() && self.invited.is_empty() && now >= self.since + LINGER
    }

    pub(crate) fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    /// Kafka's name for its phase.
    pub(crate) fn state(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Joining => "PreparingRebalance",
            Phase::Syncing => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    /// The protocol, metadata and assignments are shown only while they hold.
    pub(crate) fn describe(&self, group_id: String) -> DescribedGroup {
        let is_stable = self.phase == Phase::Stable;
        let members = self.members.iter().map(|(id, member)| DescribedMember {
            member_id: id.clone(),
            group_instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            metadata: member.metadata(&self.protocol).filter(|_| is_stable).cloned().unwrap_or_default(),
            assignment: if is_stable { member.assignment.clone() } else { Bytes::new() },
        });
        DescribedGroup {
            group_id,
            state: self.state().into(),
            protocol_type: self.protocol_type.clone(),
            protocol_name: if is_stable { self.protocol.clone() } else { String::new() },
            members: members.collect(),
            ..Default::default()
        }
    }

    /// By when the members have to join, or to ask for their assignments.
    pub(super) fn phase_deadline(&self) -> Option<Instant> {
        let members = || self.members.values();
        let is_timed = match self.phase {
            // While nobody has joined there is no one to lead, and sessions alone decide.
            Phase::Joining => members().any(|member| member.joining.is_some() || member.instance_id.is_none()),
            _ => members().any(|member| !member.has_synced),
        };
        members().map(|member| self.since + member.rebalance_timeout).max().filter(|_| is_timed)
    }

    /// The id of the member that is this static instance.
    pub(super) fn holder_of(&self, instance_id: &str) -> Option<String> {
        let holder = self.members.iter().find(|(_, member)| member.instance_id.as_deref() == Some(instance_id));
        holder.map(|(id, _)| id.clone())
    }

    pub(super) fn identify(&mut self, member_id: &str, instance_id: Option<&str>) -> Result<&mut Member, ErrorCode> {
        let held = self.members.get(member_id).and_then(|member| member.instance_id.as_deref());
        match instance_id.filter(|&claimed| Some(claimed) != held) {
            Some(claimed) if self.holder_of(claimed).is_some() => Err(ErrorCode::FENCED_INSTANCE_ID),
            Some(_) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            None => self.members.get_mut(member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    /// Checks that `caller` is a member of this generation, and renews its session.
    fn hear(&mut self, caller: Caller<'_>, now: Instant) -> Result<&mut Member, ErrorCode> {
        let generation = self.generation;
        let member = self.identify(caller.member_id, caller.instance_id)?;
        if caller.generation != generation {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        (member.last_heard, member.is_only_remembered) = (now, false);
        Ok(member)
    }

    /// Removes some members. If there were any, the others have to rebalance.
    pub(super) fn expel(&mut self, now: Instant, goes: impl Fn(&str, &Member) -> bool) {
        let gone: Vec<_> = self.members.extract_if(.., |id, member| goes(id, member)).collect();
        for (id, mut member) in gone {
            member.turn_away(&id, ErrorCode::UNKNOWN_MEMBER_ID, now);
            self.start_joining(now);
        }
    }
}
