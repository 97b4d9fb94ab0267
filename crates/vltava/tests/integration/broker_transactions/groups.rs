//! Offsets in transactions, and static members.

use vltava_wire::messages::*;

use super::BOTH;
use super::raw::{Outcome, Scene};
use crate::support::*;

impl Scene {
    /// Joins as `instance`: for the first time if `member_id` is empty.
    fn join(&self, instance: &str, member_id: &str) -> Outcome<JoinGroupResponse> {
        let request = JoinGroupRequest {
            group_id: self.rig.id.clone(),
            session_timeout_ms: 120_000,
            rebalance_timeout_ms: 3000,
            member_id: member_id.into(),
            group_instance_id: Some(instance.into()),
            protocol_type: "test".into(),
            protocols: vec![JoinGroupProtocol { name: "only".into(), metadata: Bytes::new() }],
        };
        self.settle(&request, 7, |response| response.error_code)
    }

    /// Gives the member's assignment. A leader assigns each member its own id.
    fn sync(&self, instance: &str, joined: &JoinGroupResponse) -> Outcome<Bytes> {
        let share = |JoinedMember { member_id, .. }: &JoinedMember| MemberAssignment {
            member_id: member_id.clone(),
            assignment: member_id.clone().into(),
        };
        let request = SyncGroupRequest {
            group_id: self.rig.id.clone(),
            generation_id: joined.generation_id,
            member_id: joined.member_id.clone(),
            group_instance_id: Some(instance.into()),
            assignments: joined.members.iter().map(share).collect(),
            ..Default::default()
        };
        Ok(self.settle(&request, 4, |response| response.error_code)?.assignment)
    }

    fn enter(&self, instance: &str) -> JoinGroupResponse {
        let joined = self.join(instance, "").unwrap();
        self.sync(instance, &joined).unwrap();
        joined
    }

    fn heartbeat(&self, instance: &str, joined: &JoinGroupResponse) -> Outcome {
        let request = HeartbeatRequest {
            group_id: self.rig.id.clone(),
            generation_id: joined.generation_id,
            member_id: joined.member_id.clone(),
            group_instance_id: Some(instance.into()),
        };
        self.call(&request, 4).error_code.ok()
    }

    fn leave(&self, instance: &str, member_id: &str) -> Outcome {
        let members = vec![LeavingMember { member_id: member_id.into(), group_instance_id: Some(instance.into()) }];
        let request = LeaveGroupRequest { group_id: self.rig.id.clone(), members, ..Default::default() };
        self.call(&request, 4).members[0].error_code.ok()
    }

    fn commit_plainly(&self, offset: i64) {
        let partitions = vec![OffsetCommitPartition { offset, ..Default::default() }];
        let topics = vec![OffsetCommitTopic { name: self.topic.clone(), partitions }];
        let request = OffsetCommitRequest { group_id: self.rig.id.clone(), topics, ..Default::default() };
        self.settle(&request, 8, |response| response.topics[0].partitions[0].error_code).unwrap();
    }

    fn stable_offset(&self) -> Outcome<i64> {
        eventually(|| self.committed(true) != Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
        self.committed(true)
    }
}

#[test]
fn offsets_are_pending_until_their_transaction_ends() {
    Scene::each(BOTH, |scene, writer| {
        writer.commit_offset(1, |_| ()).unwrap();
        assert_eq!(
            [false, true].map(|stable| scene.committed(stable)),
            [Ok(-1), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT)]
        );
        let writer = writer.commit().unwrap();
        assert_eq!(scene.stable_offset(), Ok(1));
        writer.commit_offset(2, |_| ()).unwrap();
        assert_eq!(
            [false, true].map(|stable| scene.committed(stable)),
            [Ok(1), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT)]
        );
        writer.abort().unwrap();
        assert_eq!(scene.stable_offset(), Ok(1));
    });
}

#[test]
fn the_offset_that_was_sent_last_holds_whichever_is_committed_last() {
    Scene::each(BOTH, |scene, writer| {
        writer.commit_offset(9, |_| ()).unwrap();
        scene.commit_plainly(3);
        writer.commit().unwrap();
        assert_eq!(scene.stable_offset(), Ok(3));
    });
}

#[test]
fn a_transactions_offsets_must_come_from_a_present_member_if_they_name_one() {
    Scene::each(BOTH, |scene, writer| {
        let commit_as = |generation, member_id: &str, instance: Option<&str>| {
            writer.commit_offset(1, |request| {
                (request.generation_id, request.member_id) = (generation, member_id.into());
                request.group_instance_id = instance.map(Into::into);
            })
        };
        // Kafka 3 gives the second, for a group that does not exist.
        let refusal = commit_as(1, "nobody", None);
        assert!(matches!(refusal, Err(ErrorCode::ILLEGAL_GENERATION | ErrorCode::UNKNOWN_MEMBER_ID)), "{refusal:?}");
        let (old, new) = (scene.enter("a"), scene.enter("a"));
        let generation = new.generation_id;
        assert_eq!(commit_as(generation, &old.member_id, Some("a")), Err(ErrorCode::FENCED_INSTANCE_ID));
        assert_eq!(commit_as(generation, &old.member_id, None), Err(ErrorCode::UNKNOWN_MEMBER_ID));
        assert_eq!(commit_as(generation - 1, &new.member_id, Some("a")), Err(ErrorCode::ILLEGAL_GENERATION));
        assert_eq!(scene.committed(true), Ok(-1));
        assert_eq!([commit_as(generation, &new.member_id, Some("a")), commit_as(-1, "", None)], [Ok(()); 2]);

        let unassigned = scene.join("a", &new.member_id).unwrap();
        assert_eq!(commit_as(unassigned.generation_id, &new.member_id, Some("a")), Ok(()));
    });
}

#[test]
fn a_static_member_takes_the_place_of_its_former_self_without_a_rebalance() {
    let scene = Scene::new();
    let (old, new) = (scene.enter("a"), scene.join("a", "").unwrap());
    assert_ne!(new.member_id, old.member_id);
    assert_eq!((new.generation_id, &new.leader, new.members.len()), (old.generation_id, &old.member_id, 0));
    assert_eq!(scene.sync("a", &new).unwrap(), old.member_id);
    let refusals = [
        scene.heartbeat("a", &old).err(),
        scene.sync("a", &old).err(),
        scene.join("a", &old.member_id).err(),
        scene.leave("a", &old.member_id).err(),
    ];
    assert_eq!(refusals, [Some(ErrorCode::FENCED_INSTANCE_ID); 4]);
    assert_eq!([scene.heartbeat("a", &new), scene.heartbeat("b", &new)], [Ok(()), Err(ErrorCode::UNKNOWN_MEMBER_ID)]);
}

#[test]
fn a_static_member_outlasts_a_rebalance_that_it_misses_and_is_removed_by_its_instance() {
    let scene = Scene::new();
    let (absent, leader) = (scene.enter("a"), scene.enter("b"));
    assert_eq!((leader.generation_id, &leader.leader), (absent.generation_id + 1, &leader.member_id));
    assert!(leader.members.iter().any(|member| member.member_id == absent.member_id));
    assert_eq!(scene.heartbeat("a", &absent), Err(ErrorCode::ILLEGAL_GENERATION));

    assert_eq!([scene.leave("a", ""), scene.leave("a", "")], [Ok(()), Err(ErrorCode::UNKNOWN_MEMBER_ID)]);
    assert_eq!(scene.heartbeat("b", &leader), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    assert_eq!(scene.join("b", &leader.member_id).unwrap().members.len(), 1);
}
