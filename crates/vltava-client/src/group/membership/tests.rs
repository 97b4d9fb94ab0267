use vltava_host::Backoff;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    membership: Membership,
    now: Instant,
}

impl Rig {
    /// A member that has asked to join, and has been told that `leader` leads generation 1.
    fn joined(leader: &str) -> Self {
        let (now, patience) = (Instant::now(), Patience::new(Backoff::new(SECOND / 10, SECOND), 60 * SECOND));
        let mut rig = Self {
            membership: Membership::new(
                "g".into(),
                MemberOptions { outlasts_predecessor: true, ..Default::default() },
                patience,
                now,
            ),
            now,
        };
        let round = rig.rebalance_round();
        rig.membership.join(round, vec![JoinGroupProtocol { name: "x".into(), metadata: "subscription".into() }]);
        let response = JoinGroupResponse { member_id: "me".into(), ..Default::default() };
        rig.answer(Ok(Reply::Joined(JoinGroupResponse {
            error_code: ErrorCode::MEMBER_ID_REQUIRED,
            ..response.clone()
        })));
        let call =
            rig.answer(Ok(Reply::Joined(JoinGroupResponse { generation_id: 1, leader: leader.into(), ..response })));
        assert!(matches!(call, Call::Join(join) if join.member_id == "me"));
        rig
    }

    fn stable() -> Self {
        let mut rig = Self::joined("other");
        rig.answer(Ok(Reply::Synced(Bytes::new())));
        assert!(matches!(rig.membership.next_event(), Some(MemberEvent::Assigned(Generation { number: 1, .. }, _))));
        rig
    }

    /// Waits for the next call, and answers it.
    fn answer(&mut self, outcome: Result<Reply>) -> Call {
        if self.membership.next_call(self.now).is_none() {
            self.now = self.membership.wake_at(self.now).unwrap();
        }
        let call = self.membership.next_call(self.now).unwrap();
        self.membership.handle(outcome, self.now, 0).unwrap();
        call
    }

    fn refuse(&mut self, code: ErrorCode) -> Call {
        self.answer(Err(Error::refused("g", code)))
    }

    fn rebalance_round(&mut self) -> Round {
        let Some(MemberEvent::Rebalance(round)) = self.membership.next_event() else { panic!("no rebalance") };
        round
    }
}

#[test]
fn heartbeats_go_on_while_the_leader_assigns() {
    let mut rig = Rig::joined("me");
    let Some(MemberEvent::Assign(round, ..)) = rig.membership.next_event() else { panic!("not the leader") };
    let start = rig.now;
    (0..100).for_each(|_| assert!(matches!(rig.answer(Ok(Reply::Alive)), Call::Heartbeat(_))));
    assert_eq!(rig.now - start, 300 * SECOND);
    rig.membership.assign(round, vec![MemberAssignment::default()]);
    assert!(matches!(rig.answer(Ok(Reply::Synced(Bytes::new()))), Call::Sync(sync) if sync.assignments.len() == 1));
}

#[test]
fn a_rebalance_is_announced_once_and_waits_for_the_application() {
    let mut rig = Rig::stable();
    (0..3).for_each(|_| assert!(matches!(rig.refuse(ErrorCode::REBALANCE_IN_PROGRESS), Call::Heartbeat(_))));
    let round = rig.rebalance_round();
    assert_eq!(rig.membership.next_event(), None);
    rig.membership.join(round, Vec::new());
    assert!(matches!(rig.membership.next_call(rig.now), Some(Call::Join(_))));
}

#[test]
fn an_interrupted_sync_joins_again_by_itself() {
    let mut rig = Rig::joined("other");
    assert!(matches!(rig.refuse(ErrorCode::REBALANCE_IN_PROGRESS), Call::Sync(_)));
    assert!(
        matches!(rig.membership.next_call(rig.now), Some(Call::Join(join)) if join.protocols[0].metadata == "subscription")
    );
    assert_eq!(rig.membership.next_event(), None);
}

#[test]
fn an_evicted_member_cannot_join_with_what_it_owned_before() {
    let mut rig = Rig::stable();
    rig.refuse(ErrorCode::REBALANCE_IN_PROGRESS);
    let stale = rig.rebalance_round();
    rig.refuse(ErrorCode::UNKNOWN_MEMBER_ID);
    rig.membership.join(stale, Vec::new());
    assert_eq!(rig.membership.next_call(rig.now + 60 * SECOND), None);
    assert_eq!(rig.membership.next_event(), Some(MemberEvent::Lost));
    let fresh = rig.rebalance_round();
    rig.membership.join(fresh, Vec::new());
    assert!(matches!(rig.membership.next_call(rig.now), Some(Call::Join(join)) if join.member_id.is_empty()));
}

#[test]
fn a_member_that_missed_a_generation_has_lost_its_partitions() {
    for (generation_id, expected) in [(2, None), (3, Some(MemberEvent::Lost))] {
        let mut rig = Rig::stable();
        rig.refuse(ErrorCode::REBALANCE_IN_PROGRESS);
        let round = rig.rebalance_round();
        rig.membership.join(round, Vec::new());
        rig.answer(Ok(Reply::Joined(JoinGroupResponse {
            generation_id,
            member_id: "me".into(),
            ..Default::default()
        })));
        assert_eq!(rig.membership.next_event(), expected);
    }
}

#[test]
fn a_new_static_member_takes_its_place_back_once_from_what_may_be_its_dead_predecessor() {
    let mut rig = Rig::stable();
    rig.refuse(ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(rig.membership.next_event(), Some(MemberEvent::Lost));
    assert!(rig.membership.handle(Err(Error::refused("g", ErrorCode::FENCED_INSTANCE_ID)), rig.now, 0).is_err());
}

#[test]
fn a_moved_coordinator_costs_nothing_but_a_pause() {
    let mut rig = Rig::stable();
    rig.refuse(ErrorCode::NOT_COORDINATOR);
    assert_eq!(rig.membership.next_call(rig.now), None);
    assert!(matches!(rig.answer(Ok(Reply::Alive)), Call::Heartbeat(beat) if beat.generation_id == 1));
    assert_eq!(rig.membership.next_event(), None);
}
