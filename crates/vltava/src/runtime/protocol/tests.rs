//! The files beside this are what members of the first format say. They never change.

use super::*;

const SUBSCRIPTION: Bytes = Bytes::from_static(include_bytes!("subscription-1.bin"));
const ASSIGNMENT: Bytes = Bytes::from_static(include_bytes!("assignment-1.bin"));

fn process(name: &str, threads: usize) -> Process {
    Process { name: name.into(), threads }
}

#[test]
fn what_a_member_of_the_first_format_says_is_understood_whole() {
    let mut known = Vec::new();
    let (_, announcement) = Protocol::read_announcement(SUBSCRIPTION, &mut known).unwrap();
    let candidate = Candidate {
        threads: 2,
        owned: [0].into(),
        generation: 9,
        holdings: [(2, Holding { offsets: 500, is_warm: true })].into(),
        zones: [("rack".into(), "east".into())].into(),
    };
    let expected = Announcement {
        candidate,
        process: process("one", 2),
        wards: vec![process("two", 1)],
        manifest: Some(77),
        is_outdated: false,
        stops_all: true,
        server: "one:8080".into(),
        password: "word".into(),
    };
    assert_eq!(announcement, expected);

    let expected = Verdict {
        share: Share { active: [0].into(), standby: [1].into(), awaited: [2].into(), gives_up: false },
        wards: vec![process("two", 1)],
        answers: 5,
        stops_all: false,
        tasks_differ: true,
        peers: vec![Peer { server: "one:8080".into(), active: [0].into(), standby: [1].into() }],
        password: "word".into(),
    };
    assert_eq!(known[0].read_verdict(ASSIGNMENT, 5).unwrap(), Some(expected));
}

#[test]
fn an_assignment_of_a_later_format_is_refused() {
    let mut known = Vec::new();
    Protocol::read_announcement(SUBSCRIPTION, &mut known).unwrap();
    let mut assignment = ConsumerAssignment::from_bytes(ASSIGNMENT).unwrap();
    assignment.user_data = [&[0, 2], &assignment.user_data[2..]].concat().into();
    let error = known[0].read_verdict(assignment.to_bytes().unwrap(), 5).unwrap_err().to_string();
    assert!(error.ends_with("has format 2, and this release of Vltava knows only 1; use a newer release"), "{error}");
}

#[test]
fn more_at_the_end_is_passed_over_and_a_later_format_is_refused() {
    let changed = |change: fn(&mut Vec<u8>)| {
        let mut subscription = ConsumerSubscription::from_bytes(SUBSCRIPTION).unwrap();
        let mut data = subscription.user_data.to_vec();
        change(&mut data);
        subscription.user_data = data.into();
        Protocol::read_announcement(subscription.to_bytes().unwrap(), &mut Vec::new()).map_err(|it| it.to_string())
    };
    assert_eq!(changed(|data| data.extend([1, 2, 3])).unwrap(), changed(|_| ()).unwrap());
    let error = changed(|data| data[1] = 2).unwrap_err();
    assert!(error.ends_with("has format 2, and this release of Vltava knows only 1; use a newer release"), "{error}");
}
