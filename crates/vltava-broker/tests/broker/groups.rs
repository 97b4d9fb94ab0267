//! Groups and their offsets over the wire. The state machine has tests of its own, on virtual time.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use crate::support::*;

fn join_request(member_id: &str, session_timeout_ms: i32) -> JoinGroupRequest {
    JoinGroupRequest {
        group_id: "g".into(),
        member_id: member_id.into(),
        session_timeout_ms,
        rebalance_timeout_ms: 600_000,
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupProtocol { name: "range".into(), metadata: "wishes".into() }],
        ..Default::default()
    }
}

/// Joins `g`, expecting to be alone in it, and syncs.
fn enter(client: &mut Client, session_timeout_ms: i32) -> JoinGroupResponse {
    let invited = client.call(join_request("", session_timeout_ms));
    assert_eq!(invited.error_code, ErrorCode::MEMBER_ID_REQUIRED);
    let joined = client.call(join_request(&invited.member_id, session_timeout_ms));
    assert_eq!((joined.members.len(), &joined.leader), (1, &invited.member_id));
    let (member_id, generation_id) = (invited.member_id, joined.generation_id);
    let assignments = vec![MemberAssignment { member_id: member_id.clone(), assignment: "all".into() }];
    let request =
        SyncGroupRequest { group_id: "g".into(), generation_id, member_id, assignments, ..Default::default() };
    assert_eq!(client.call(request).assignment, "all");
    joined
}

fn commit_as(client: &mut Client, member: &JoinGroupResponse) -> Result<(), ErrorCode> {
    let (member_id, generation_id) = (member.member_id.clone(), member.generation_id);
    let request = OffsetCommitRequest { member_id, generation_id, ..commit_request(5, "") };
    client.call(request).topics[0].partitions[0].error_code.ok()
}

fn describe(client: &mut Client) -> DescribedGroup {
    client.call(DescribeGroupsRequest { group_ids: vec!["g".into()], ..Default::default() }).groups.remove(0)
}

#[test]
fn a_silent_member_is_replaced_and_can_commit_no_more() {
    let (rig, mut first) = Rig::with_topic(&[]);
    assert_eq!(first.call(join_request("", 999)).error_code, ErrorCode::INVALID_SESSION_TIMEOUT);
    let silent = enter(&mut first, 1000);
    let mut second = rig.client();
    let successor = enter(&mut second, 60_000);
    assert_eq!(commit_as(&mut first, &silent), Err(ErrorCode::UNKNOWN_MEMBER_ID));
    assert_eq!(commit_as(&mut second, &successor), Ok(()));
}

#[test]
fn a_group_is_listed_described_and_deleted_once_it_is_empty() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let member = enter(&mut client, 60_000);
    commit_as(&mut client, &member).unwrap();
    let described = describe(&mut client);
    let DescribedMember { client_id, client_host, metadata, assignment, .. } = &described.members[0];
    assert_eq!([&described.state, client_id, client_host], ["Stable", "test", "/127.0.0.1"]);
    assert_eq!([metadata, assignment], ["wishes", "all"]);
    let mut count =
        |state: &str| client.call(ListGroupsRequest { states: vec![state.into()], group_types: vec![] }).groups.len();
    assert_eq!([count("stable"), count("Empty")], [1, 0]);

    let delete =
        |client: &mut Client| client.call(DeleteGroupsRequest { group_ids: vec!["g".into()] }).groups[0].error_code;
    assert_eq!(delete(&mut client), ErrorCode::NON_EMPTY_GROUP);
    let members = vec![LeavingMember { member_id: member.member_id, group_instance_id: None }];
    client.call(LeaveGroupRequest { group_id: "g".into(), members, ..Default::default() });
    assert_eq!([delete(&mut client), delete(&mut client)], [ErrorCode::NONE, ErrorCode::GROUP_ID_NOT_FOUND]);
    let mut client = rig.restart();
    assert_eq!((describe(&mut client).error_code, client.committed().offset), (ErrorCode::GROUP_ID_NOT_FOUND, -1));
}

#[test]
fn offsets_outlast_a_restart() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let metadata = "m".repeat(4096);
    assert_eq!(client.commit(3, &metadata), Ok(()));
    assert_eq!(client.commit(4, &"m".repeat(4097)), Err(ErrorCode::OFFSET_METADATA_TOO_LARGE));

    let mut client = rig.restart();
    assert_eq!(describe(&mut client).state, "Empty");
    let partitions = vec![CommittedPartition { offset: 3, leader_epoch: 7, metadata, ..Default::default() }];
    let all = client.call(OffsetFetchRequest { group_id: "g".into(), ..Default::default() });
    assert_eq!(all.topics, [CommittedTopic { name: "t".into(), partitions }]);
}

#[test]
fn a_member_outlasts_a_restart_with_its_generation_and_assignment() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let member = enter(&mut client, 60_000);
    let before = describe(&mut client);
    let mut client = rig.restart();
    assert_eq!(describe(&mut client), before);
    assert_eq!(commit_as(&mut client, &member), Ok(()));
}

#[test]
fn a_generation_that_never_got_its_assignment_is_not_repeated() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let member_id = enter(&mut client, 60_000).member_id;
    assert_eq!(client.call(join_request(&member_id, 60_000)).generation_id, 2);
    let mut client = rig.restart();
    assert_eq!(describe(&mut client).state, "PreparingRebalance");
    assert_eq!(client.call(join_request(&member_id, 60_000)).generation_id, 3);
}

#[test]
fn a_member_that_died_with_the_broker_does_not_hold_up_its_successor() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let dead = enter(&mut client, 600_000);
    let mut client = rig.restart();
    assert_eq!(enter(&mut client, 600_000).generation_id, 2);
    assert_eq!(commit_as(&mut client, &dead), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_generation_that_a_full_disk_kept_from_being_saved_is_saved_before_its_offsets() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let old = enter(&mut client, 600_000);
    rig.controls.disk_is_full.store(true, SeqCst);
    let new = enter(&mut rig.restart(), 600_000);
    rig.controls.disk_is_full.store(false, SeqCst);
    assert_eq!(commit_as(&mut rig.client(), &new), Ok(()));
    assert_eq!(commit_as(&mut rig.restart(), &old), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_missing_topic_takes_no_offset() {
    assert_eq!(Rig::new().client().commit(1, ""), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
}

#[test]
fn commits_do_not_pile_up_on_the_disk() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    (0..400).for_each(|offset| client.commit(offset, &"m".repeat(4000)).unwrap());
    let sizes = || rig.files("offsets", "").into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
    eventually(|| sizes().sum::<u64>() < 400_000);
    assert_eq!(rig.restart().committed().offset, 399);
}
