//! One member's side of the classic group protocol: a state machine with no I/O.
//!
//! ```text
//!  ┌─▶ Preparing ──join──▶ Joining ──▶ Assigning ──assign──▶ Syncing ──▶ Stable ─┐
//!  │                        ▲   └──────── (not the leader) ─────▲ │              │
//!  │                        └──────── (the group moved on) ───────┘              │
//!  └───────────────── (a rebalance begins, or membership is lost) ───────────────┘
//! ```
//!
//! Heartbeats go on in every state that waits for the application, however long it takes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use crate::client::millis;
use crate::patience::Patience;
use crate::{Error, Result};

const PROTOCOL_TYPE: &str = "consumer";

/// How a [`Member`](super::Member) presents itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberOptions {
    /// `group.instance.id`: a name under which a restarted process takes its old place, without a rebalance.
    pub instance_id: Option<String>,
    /// Whether a static member that loses its place within its first session takes it back, once. The cause may be a
    /// join that its dead predecessor left on the way.
    pub outlasts_predecessor: bool,
    /// `session.timeout.ms`.
    pub session_timeout: Duration,
    /// `heartbeat.interval.ms`.
    pub heartbeat_interval: Duration,
    /// `max.poll.interval.ms`: how long a rebalance waits for this member.
    pub rebalance_timeout: Duration,
}

impl Default for MemberOptions {
    fn default() -> Self {
        Self {
            instance_id: None,
            outlasts_predecessor: false,
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(3),
            rebalance_timeout: Duration::from_secs(300),
        }
    }
}

/// A member's standing between two rebalances, which it shows in order to commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation {
    pub(super) number: i32,
    pub(super) member_id: String,
    pub(super) instance_id: Option<String>,
    assignor: String,
}

impl Generation {
    /// Rises with every rebalance.
    pub fn number(&self) -> i32 {
        self.number
    }

    /// The coordinator's name for the member.
    pub fn member_id(&self) -> &str {
        &self.member_id
    }

    /// The assignor that the group chose.
    pub fn assignor(&self) -> &str {
        &self.assignor
    }

    pub(super) fn heartbeat(&self, group_id: &str) -> HeartbeatRequest {
        let (generation_id, member_id) = (self.number, self.member_id.clone());
        HeartbeatRequest {
            group_id: group_id.into(),
            generation_id,
            member_id,
            group_instance_id: self.instance_id.clone(),
        }
    }
}

/// Ties an answer to the event that asked for it. If the group has moved on meanwhile, the answer is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round(u64);

/// What a group needs from the application, or has decided.
#[derive(Debug, PartialEq)]
pub enum MemberEvent {
    /// A rebalance has begun: commit, then call [`Member::join`](super::Member::join).
    Rebalance(Round),
    /// This member leads: call [`Member::assign`](super::Member::assign) for these members, by this assignor.
    Assign(Round, String, Vec<JoinedMember>),
    /// The rebalance has ended, and the leader gave this member these bytes.
    Assigned(Generation, Bytes),
    /// The group went on without this member. Others may have its partitions, so it must not commit them.
    Lost,
}

#[derive(Debug, PartialEq)]
pub(super) enum Call {
    Join(JoinGroupRequest),
    Sync(SyncGroupRequest),
    Heartbeat(HeartbeatRequest),
}

#[derive(Debug)]
pub(super) enum Reply {
    Joined(JoinGroupResponse),
    Synced(Bytes),
    Alive,
}

#[derive(Debug, PartialEq)]
enum State {
    Preparing,
    Joining,
    Assigning,
    Syncing(Vec<MemberAssignment>),
    Stable,
}

#[derive(Debug)]
pub(super) struct Membership {
    group_id: String,
    options: MemberOptions,
    state: State,
    round: Round,
    member_id: String,
    generation: Option<i32>,
    offers: Vec<JoinGroupProtocol>,
    assignor: String,
    /// How many first joins may yet arrive and pass for a namesake's, and until when: a static member's own that went
    /// unanswered, and perhaps one from the process that died before it.
    stray_joins: (u32, Instant),
    heartbeat_at: Instant,
    patience: Patience,
    events: VecDeque<MemberEvent>,
}

impl Membership {
    pub(super) fn new(group_id: String, options: MemberOptions, patience: Patience, now: Instant) -> Self {
        Self {
            stray_joins: (options.outlasts_predecessor.into(), now + options.session_timeout),
            group_id,
            options,
            state: State::Preparing,
            round: Round(0),
            member_id: String::new(),
            generation: None,
            offers: Vec::new(),
            assignor: String::new(),
            heartbeat_at: now,
            patience,
            events: [MemberEvent::Rebalance(Round(0))].into(),
        }
    }

    pub(super) fn member_id(&self) -> &str {
        &self.member_id
    }

    pub(super) fn next_event(&mut self) -> Option<MemberEvent> {
        self.events.pop_front()
    }

    /// When [`Membership::next_call`] will have something without further input.
    pub(super) fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.patience.waits_until(now).or(self.generation.map(|_| self.heartbeat_at))
    }

    /// The request that is due. Its outcome must reach [`Membership::handle`] before anything else is called.
    pub(super) fn next_call(&self, now: Instant) -> Option<Call> {
        let (group_id, member_id) = (self.group_id.clone(), self.member_id.clone());
        match &self.state {
            _ if self.patience.waits_until(now).is_some() => None,
            State::Joining => Some(Call::Join(JoinGroupRequest {
                group_id,
                session_timeout_ms: millis(self.options.session_timeout),
                rebalance_timeout_ms: millis(self.options.rebalance_timeout),
                member_id,
                group_instance_id: self.options.instance_id.clone(),
                protocol_type: PROTOCOL_TYPE.into(),
                protocols: self.offers.clone(),
            })),
            State::Syncing(assignments) => Some(Call::Sync(SyncGroupRequest {
                group_id,
                generation_id: self.generation?,
                member_id,
                group_instance_id: self.options.instance_id.clone(),
                protocol_type: Some(PROTOCOL_TYPE.into()),
                protocol_name: Some(self.assignor.clone()),
                assignments: assignments.clone(),
            })),
            _ => (now >= self.heartbeat_at).then_some(Call::Heartbeat(self.standing()?.heartbeat(&group_id))),
        }
    }

    /// Takes the outcome of the last call. An error ends the membership.
    pub(super) fn handle(&mut self, outcome: Result<Reply>, now: Instant, random: u64) -> Result<()> {
        match outcome {
            Ok(Reply::Joined(response)) => self.joined(response),
            Ok(Reply::Synced(assignment)) => {
                self.state = State::Stable;
                self.events.extend(self.standing().map(|generation| MemberEvent::Assigned(generation, assignment)));
            }
            Ok(Reply::Alive) => {}
            Err(error) if error.is_fenced() => self.fenced(&error),
            Err(error)
                if error.code() == Some(ErrorCode::FENCED_INSTANCE_ID)
                    && now < self.stray_joins.1
                    && self.stray_joins.0 > 0 =>
            {
                self.stray_joins.0 -= 1;
                self.fenced(&error);
            }
            // Members with another assignor, such as Java's during a handover, may be about to leave.
            Err(error) if error.code() == Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL) => {
                return self.patience.fail_anyway(error, now, random);
            }
            Err(error) => {
                if error.code().is_none() && self.state == State::Joining && self.member_id.is_empty() {
                    self.stray_joins = (self.stray_joins.0.saturating_add(1), now + self.options.session_timeout);
                }
                return self.patience.fail(error, now, random);
            }
        }
        self.patience.reset();
        self.heartbeat_at = now + self.options.heartbeat_interval;
        Ok(())
    }

    pub(super) fn join(&mut self, round: Round, offers: Vec<JoinGroupProtocol>) {
        if round == self.round && self.state == State::Preparing {
            (self.state, self.offers) = (State::Joining, offers);
        }
    }

    pub(super) fn assign(&mut self, round: Round, assignments: Vec<MemberAssignment>) {
        if round == self.round && self.state == State::Assigning {
            self.state = State::Syncing(assignments);
        }
    }

    /// Starts a rebalance, unless one is under way.
    pub(super) fn rebalance(&mut self) {
        if self.state == State::Stable {
            self.prepare();
        }
    }

    fn joined(&mut self, response: JoinGroupResponse) {
        self.member_id = response.member_id;
        if response.error_code == ErrorCode::MEMBER_ID_REQUIRED {
            return;
        }
        // A static member is not evicted for missing a round, but its partitions may have gone elsewhere in it.
        let last = self.generation.replace(response.generation_id);
        if last.is_some_and(|last| !(last..=last.saturating_add(1)).contains(&response.generation_id)) {
            self.events.push_back(MemberEvent::Lost);
        }
        self.assignor = response.protocol_name;
        if response.leader == self.member_id {
            (self.state, self.round) = (State::Assigning, Round(self.round.0 + 1));
            self.events.push_back(MemberEvent::Assign(self.round, self.assignor.clone(), response.members));
        } else {
            self.state = State::Syncing(Vec::new());
        }
    }

    fn fenced(&mut self, error: &Error) {
        match (error.code(), &self.state) {
            (Some(ErrorCode::REBALANCE_IN_PROGRESS), State::Preparing | State::Stable) => self.rebalance(),
            // The application has done nothing since it last joined, so its subscription still holds.
            (Some(ErrorCode::REBALANCE_IN_PROGRESS), _) => self.state = State::Joining,
            (code, _) => {
                if code != Some(ErrorCode::ILLEGAL_GENERATION) {
                    self.member_id.clear();
                }
                self.events.extend(self.generation.take().map(|_| MemberEvent::Lost));
                self.prepare();
            }
        }
    }

    fn prepare(&mut self) {
        (self.state, self.round) = (State::Preparing, Round(self.round.0 + 1));
        self.events.push_back(MemberEvent::Rebalance(self.round));
    }

    fn standing(&self) -> Option<Generation> {
        Some(Generation {
            number: self.generation?,
            member_id: self.member_id.clone(),
            instance_id: self.options.instance_id.clone(),
            assignor: self.assignor.clone(),
        })
    }
}

#[cfg(test)]
mod tests;
