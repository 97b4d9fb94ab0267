//! A group on virtual time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot::Receiver;
use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Applicant, Caller, Group};

const SESSION: u64 = 10;
const REBALANCE: u64 = 60;

struct Scene {
    group: Group,
    now: Instant,
}

/// The first join of a member that is to get the id `name`.
fn newcomer(name: &str) -> Applicant {
    let request = JoinGroupRequest {
        session_timeout_ms: SESSION as i32 * 1000,
        rebalance_timeout_ms: REBALANCE as i32 * 1000,
        protocol_type: "consumer".into(),
        ..Default::default()
    };
    let (client_id, client_host) = Default::default();
    Applicant { request, client_id, client_host, fresh_id: name.into(), accepts_invitation: false }.offering(&["range"])
}

fn returning(name: &str) -> Applicant {
    let mut applicant = newcomer("unused");
    applicant.request.member_id = name.into();
    applicant
}

impl Applicant {
    fn offering(mut self, protocols: &[&'static str]) -> Self {
        let offer = |&name: &&'static str| JoinGroupProtocol { name: name.into(), metadata: name.into() };
        self.request.protocols = protocols.iter().map(offer).collect();
        self
    }

    fn with_instance(mut self, instance: &str) -> Self {
        self.request.group_instance_id = Some(instance.into());
        self
    }
}

fn caller(member_id: &str, generation: i32) -> Caller<'_> {
    Caller { member_id, instance_id: None, generation }
}

#[track_caller]
fn answer<T>(mut pending: Receiver<T>) -> T {
    pending.try_recv().expect("there is no answer yet")
}

fn names(joined: &JoinGroupResponse) -> Vec<&str> {
    joined.members.iter().map(|member| member.member_id.as_str()).collect()
}

impl Scene {
    fn new() -> Self {
        let now = Instant::now();
        Self { group: Group::new(now), now }
    }

    /// Generation 2 of `a`, which leads, and `b`, before either has synced.
    fn joined(a: Applicant, b: Applicant) -> Self {
        let mut scene = Self::new();
        answer(scene.join(a));
        let (_, b) = (scene.sync("a"), scene.join(b));
        answer(scene.join(returning("a")));
        assert_eq!(answer(b).generation_id, 2);
        scene
    }

    fn stable(a: Applicant, b: Applicant) -> Self {
        let mut scene = Self::joined(a, b);
        for name in ["a", "b"] {
            answer(scene.sync(name));
        }
        scene
    }

    fn join(&mut self, applicant: Applicant) -> Receiver<JoinGroupResponse> {
        self.group.join(applicant, self.now).unwrap()
    }

    /// Sends, whether or not it leads, an assignment that gives each member its own name.
    fn sync(&mut self, name: &str) -> Receiver<SyncGroupResponse> {
        let share = |id: &String| MemberAssignment { member_id: id.clone(), assignment: Bytes::from(id.clone()) };
        let (generation_id, assignments) = (self.group.generation, self.group.members.keys().map(share).collect());
        let request = SyncGroupRequest { member_id: name.into(), generation_id, assignments, ..Default::default() };
        self.group.sync(request, self.now).unwrap()
    }

    fn heartbeat(&mut self, name: &str) -> Result<(), ErrorCode> {
        self.group.heartbeat(caller(name, self.group.generation), self.now)
    }

    /// Lets time pass. The group is told of it only at its own deadlines, and `alive` send a heartbeat each second.
    fn pass(&mut self, seconds: u64, alive: &[&str]) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            if self.group.deadline().is_some_and(|deadline| deadline <= self.now) {
                self.group.advance(self.now);
                assert!(self.group.deadline().is_none_or(|next| next > self.now), "the timer would spin");
            }
            alive.iter().for_each(|name| _ = self.heartbeat(name));
        }
    }
}

#[test]
fn a_rebalance_gathers_all_and_hands_out_the_leaders_assignment() {
    let mut scene = Scene::new();
    let alone = answer(scene.join(newcomer("a")));
    assert_eq!((alone.generation_id, alone.leader.as_str(), names(&alone)), (1, "a", vec!["a"]));
    answer(scene.sync("a"));

    let b = scene.join(newcomer("b"));
    assert!(b.is_empty());
    assert_eq!(scene.heartbeat("a"), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    let (a, b) = (answer(scene.join(returning("a"))), answer(b));
    assert_eq!((a.generation_id, names(&a), b.leader.as_str(), names(&b)), (2, vec!["a", "b"], "a", vec![]));

    let b = scene.sync("b");
    assert!(b.is_empty());
    assert_eq!(answer(scene.sync("a")).assignment, "a");
    assert_eq!(answer(b).assignment, "b");
    assert_eq!(scene.group.heartbeat(caller("b", 1), scene.now), Err(ErrorCode::ILLEGAL_GENERATION));
    assert_eq!((scene.heartbeat("b"), scene.heartbeat("c")), (Ok(()), Err(ErrorCode::UNKNOWN_MEMBER_ID)));
}

#[test]
fn an_invitation_holds_up_a_rebalance_for_one_session_at_most() {
    let mut scene = Scene::new();
    for name in ["a", "ghost"] {
        let invited = answer(scene.join(Applicant { accepts_invitation: true, ..newcomer(name) }));
        assert_eq!((invited.error_code, invited.member_id.as_str()), (ErrorCode::MEMBER_ID_REQUIRED, name));
    }
    let a = scene.join(returning("a"));
    scene.pass(SESSION - 1, &[]);
    assert!(a.is_empty());
    scene.pass(1, &[]);
    assert_eq!(names(&answer(a)), ["a"]);
    assert_eq!(scene.group.join(returning("ghost"), scene.now).err(), Some(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_silent_member_goes_when_its_session_ends() {
    let mut scene = Scene::stable(newcomer("a"), newcomer("b"));
    scene.pass(SESSION - 1, &["b"]);
    assert_eq!(scene.heartbeat("b"), Ok(()));
    scene.pass(1, &[]);
    assert_eq!(scene.heartbeat("b"), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    assert_eq!(answer(scene.join(returning("b"))).leader, "b");
    scene.pass(SESSION, &[]);
    assert_eq!((scene.group.state(), scene.group.deadline()), ("Empty", None));
}

#[test]
fn a_member_that_lives_but_does_not_join_goes_when_the_rebalance_times_out() {
    let mut scene = Scene::stable(newcomer("a"), newcomer("b"));
    let a = scene.join(returning("a"));
    scene.pass(REBALANCE - 1, &["b"]);
    assert!(a.is_empty());
    scene.pass(1, &["b"]);
    assert_eq!(names(&answer(a)), ["a"]);
    assert_eq!(scene.heartbeat("b"), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_leader_that_lives_but_never_assigns_is_replaced() {
    let mut scene = Scene::joined(newcomer("a"), newcomer("b"));
    let b = scene.sync("b");
    scene.pass(REBALANCE - 1, &["a"]);
    assert!(b.is_empty());
    scene.pass(1, &["a"]);
    assert_eq!(answer(b).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(names(&answer(scene.join(returning("b")))), ["b"]);
}

#[test]
fn a_follower_causes_a_rebalance_only_with_new_metadata() {
    let mut scene = Scene::stable(newcomer("a"), newcomer("b"));
    assert_eq!(answer(scene.join(returning("b"))).generation_id, 2);
    assert_eq!(answer(scene.sync("b")).assignment, "b");
    assert!(scene.join(returning("b").offering(&["sticky", "range"])).is_empty());
    assert_eq!(scene.heartbeat("a"), Err(ErrorCode::REBALANCE_IN_PROGRESS));
}

#[test]
fn leaving_ends_the_wait_for_the_leaver() {
    let mut scene = Scene::stable(newcomer("a"), newcomer("b"));
    let a = scene.join(returning("a"));
    assert_eq!(scene.group.leave("b", None, scene.now), Ok(()));
    assert_eq!(names(&answer(a)), ["a"]);
    assert_eq!(scene.group.leave("b", None, scene.now), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_static_member_that_restarts_keeps_its_assignment_and_fences_its_former_self() {
    let mut scene = Scene::stable(newcomer("a").with_instance("one"), newcomer("b"));
    let back = answer(scene.join(newcomer("a2").with_instance("one")));
    assert_eq!((back.generation_id, back.member_id.as_str(), back.leader.as_str()), (2, "a2", "a"));
    assert_eq!(answer(scene.sync("a2")).assignment, "a");
    assert_eq!(scene.heartbeat("b"), Ok(()));
    let zombie = Caller { instance_id: Some("one"), ..caller("a", 2) };
    assert_eq!(scene.group.admit_commit(zombie, scene.now), Err(ErrorCode::FENCED_INSTANCE_ID));

    assert_eq!(scene.group.leave("", Some("one"), scene.now), Ok(()));
    assert_eq!(names(&answer(scene.join(returning("b")))), ["b"]);
}

#[test]
fn a_static_member_outlasts_a_rebalance_that_it_misses() {
    let mut scene = Scene::stable(newcomer("a").with_instance("one"), newcomer("b"));
    let b = scene.join(returning("b").offering(&["sticky", "range"]));
    scene.pass(REBALANCE, &["a"]);
    let b = answer(b);
    assert_eq!((b.leader.as_str(), names(&b)), ("b", vec!["a", "b"]));

    answer(scene.sync("b"));
    scene.group.leave("b", None, scene.now).unwrap();
    scene.pass(2 * REBALANCE, &["a"]);
    assert_eq!(names(&answer(scene.join(returning("a")))), ["a"]);
}

#[test]
fn the_protocol_is_the_one_that_most_prefer_of_those_that_all_offer() {
    let mut scene = Scene::new();
    let first_choices = ["private", "range", "sticky"];
    answer(scene.join(newcomer("a").offering(&first_choices)));
    let _waiting = ["b", "c"].map(|name| scene.join(newcomer(name).offering(&["sticky", "range"])));
    let a = answer(scene.join(returning("a").offering(&first_choices)));
    assert_eq!((a.protocol_name.as_str(), &*a.members[0].metadata), ("sticky", &b"sticky"[..]));

    let mut connector = newcomer("d");
    connector.request.protocol_type = "connect".into();
    for misfit in [connector, newcomer("d").offering(&["private"]), newcomer("d").offering(&[])] {
        assert_eq!(scene.group.join(misfit, scene.now).err(), Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL));
    }
}

#[test]
fn only_the_present_generation_commits_and_not_before_it_has_its_assignment() {
    let commit = |scene: &mut Scene, name, generation| scene.group.admit_commit(caller(name, generation), scene.now);
    assert_eq!(commit(&mut Scene::new(), "", -1), Ok(()));
    let scene = &mut Scene::joined(newcomer("a"), newcomer("b"));
    assert_eq!(commit(scene, "a", 2), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    answer(scene.sync("a"));
    assert_eq!(commit(scene, "a", 2), Ok(()));
    assert_eq!(commit(scene, "a", 1), Err(ErrorCode::ILLEGAL_GENERATION));
    assert_eq!(commit(scene, "", -1), Err(ErrorCode::UNKNOWN_MEMBER_ID));
    let _waiting = scene.join(newcomer("c"));
    assert_eq!(commit(scene, "a", 2), Ok(()), "members commit before they join again");
}
