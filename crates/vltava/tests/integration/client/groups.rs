//! Membership, and committed offsets.

use std::thread;

use vltava_client::{Committed, Generation, Group, Member, MemberEvent, MemberOptions};
use vltava_wire::messages::{ConsumerProtocol, ConsumerSubscription, JoinGroupProtocol};
use vltava_wire::messages::{HeartbeatRequest, JoinedMember, MemberAssignment};

use crate::support::*;

fn member(client: &vltava_client::Client, rig: &Rig, session_timeout: Duration) -> Member {
    let mut options = MemberOptions::default();
    (options.session_timeout, options.heartbeat_interval) = (session_timeout, Duration::from_millis(50));
    Member::new(client, &rig.id, options)
}

/// Takes part in one rebalance, in which the leader tells each member its name and how many members there are.
fn rebalance(member: &mut Member, name: &'static str) -> (Generation, String) {
    loop {
        match block_on(member.next()).unwrap() {
            MemberEvent::Rebalance(round) => {
                // Kafka 3 reads each subscription, and never answers if it cannot.
                let metadata =
                    ConsumerSubscription { user_data: name.into(), ..Default::default() }.to_bytes().unwrap();
                member.join(round, vec![JoinGroupProtocol { name: "test".into(), metadata }])
            }
            MemberEvent::Assign(round, _, members) => {
                let name_in = |metadata: &Bytes| ConsumerSubscription::from_bytes(metadata.clone()).unwrap().user_data;
                let share = |JoinedMember { member_id, metadata, .. }: &JoinedMember| MemberAssignment {
                    member_id: member_id.clone(),
                    assignment: format!("{} of {}", str::from_utf8(&name_in(metadata)).unwrap(), members.len()).into(),
                };
                member.assign(round, members.iter().map(share).collect());
            }
            MemberEvent::Assigned(generation, share) => return (generation, String::from_utf8(share.into()).unwrap()),
            MemberEvent::Lost => panic!("{name} was evicted"),
        }
    }
}

fn offset(partition: &TopicPartition, offset: i64) -> BTreeMap<TopicPartition, Committed> {
    [(partition.clone(), Committed { offset, leader_epoch: -1, metadata: format!("at {offset}") })].into()
}

#[test]
fn members_come_and_go_and_only_the_current_generation_commits() {
    let rig = Rig::new();
    let (group, partition) = (Group::new(&rig.client, &rig.id), first_partition(&rig.topic::<(), ()>("t", 1)));
    let mut first = member(&rig.client, &rig, Duration::from_secs(300));
    let (alone, share) = rebalance(&mut first, "first");
    assert_eq!(share, "first of 1");
    block_on(group.commit(Some(&alone), &offset(&partition, 1))).unwrap();

    let mut second = member(&rig.client, &rig, Duration::from_secs(300));
    let together = thread::scope(|scope| {
        scope.spawn(|| assert_eq!(rebalance(&mut second, "second").1, "second of 2"));
        rebalance(&mut first, "first")
    });
    assert_eq!(together.1, "first of 2");
    block_on(group.commit(Some(&together.0), &offset(&partition, 2))).unwrap();
    assert!(block_on(group.commit(Some(&alone), &offset(&partition, 3))).unwrap_err().is_fenced());
    assert!(block_on(group.confirm(&alone)).unwrap_err().is_fenced());
    assert_eq!(block_on(group.committed(std::slice::from_ref(&partition))).unwrap(), offset(&partition, 2));

    block_on(first.leave());
    assert_eq!(rebalance(&mut second, "second").1, "second of 1");
}

#[test]
fn a_member_whose_heartbeats_do_not_arrive_learns_that_it_is_lost() {
    let rig = Rig::new();
    let proxy = Proxy::new(&rig);
    let gate = proxy.hold::<HeartbeatRequest>();
    let mut silent = member(&proxy.client(), &rig, Duration::from_secs(1));
    rebalance(&mut silent, "silent");
    let mut successor = member(&rig.client, &rig, Duration::from_secs(300));
    assert_eq!(rebalance(&mut successor, "successor").1, "successor of 1");
    gate.open();
    assert_eq!(block_on(silent.next()).unwrap(), MemberEvent::Lost);
}

#[test]
fn a_group_without_members_keeps_offsets_with_their_metadata() {
    let rig = Rig::new();
    let (group, topic) = (Group::new(&rig.client, &rig.id), rig.topic::<(), ()>("t", 2));
    let partitions = [0, 1].map(|number| TopicPartition::new(topic.name(), number));
    assert_eq!(block_on(group.committed(&partitions)).unwrap(), BTreeMap::new());
    block_on(group.commit(None, &offset(&partitions[1], 7))).unwrap();
    assert_eq!(block_on(group.committed(&partitions)).unwrap(), offset(&partitions[1], 7));
}
