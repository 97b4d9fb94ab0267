//! The assignor, apart from its module, which a benchmark includes too.

use super::assignor::*;

const END: i64 = 1_000_000;
const WARM: Holding = Holding { offsets: END, is_warm: true };

/// A group whose members do as they are told, and warm up only when asked to.
struct Group {
    tasks: Vec<Work>,
    members: Vec<Candidate>,
    shares: Vec<Share>,
    policy: Policy,
}

impl Group {
    fn new(subtopologies: &[bool], partitions: i32, standbys: usize) -> Self {
        let each = |&is_stateful| (0..partitions).map(move |partition| Work { partition, is_stateful });
        let policy = Policy { standbys, warm_ups: 2, acceptable_lag: 100 };
        Self { tasks: subtopologies.iter().flat_map(each).collect(), members: vec![], shares: vec![], policy }
    }

    fn add(&mut self, threads: usize, rack: Option<&str>) {
        let zones = rack.map(|rack| ("rack".into(), rack.into())).into_iter().collect();
        self.members.push(Candidate { threads, zones, ..Candidate::default() });
    }

    /// One rebalance. No task may go straight from one member to another, or leave its state for a cold member.
    fn round(&mut self) {
        self.shares = assign(&self.tasks, &self.members, self.policy);
        let before = self.members.clone();
        for (share, member) in self.shares.iter().zip(&mut self.members) {
            assert!(share.active.is_disjoint(&share.standby) && share.awaited.is_subset(&share.standby));
            assert_eq!(share.gives_up, !member.owned.is_subset(&share.active));
            for task in share.active.difference(&member.owned) {
                assert!(before.iter().all(|other| !other.owned.contains(task)));
                assert!(member.holdings.contains_key(task) || before.iter().all(|m| !m.holdings.contains_key(task)));
            }
            member.owned = share.active.clone();
            member
                .holdings
                .retain(|task, _| share.standby.contains(task) || before.iter().any(|m| m.owned.contains(task)));
            member
                .holdings
                .extend(share.active.iter().filter(|&&task| self.tasks[task].is_stateful).map(|&t| (t, WARM)));
        }
    }

    fn warm_up(&mut self) {
        for (share, member) in self.shares.iter().zip(&mut self.members) {
            member.holdings.extend(share.standby.iter().map(|&task| (task, WARM)));
        }
    }

    /// Rebalances for as long as a member would ask for it.
    fn settle(&mut self) {
        for _ in 0..2 * self.tasks.len() + 2 {
            self.round();
            self.warm_up();
            if self.shares.iter().all(|share| !share.gives_up && share.awaited.is_empty()) {
                return;
            }
        }
        panic!("the group never settles");
    }

    fn loads(&self) -> Vec<usize> {
        self.shares.iter().map(|share| share.active.len()).collect()
    }
}

#[test]
fn any_change_settles_into_a_fair_share_for_each_and_stays_there() {
    for seed in 0..300 {
        println!("seed {seed}");
        let mut rng = fastrand::Rng::with_seed(seed);
        let kinds: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.bool()).collect();
        let mut group = Group::new(&kinds, rng.i32(1..16), rng.usize(..3));
        for _ in 0..10 {
            if group.members.len() > 1 && rng.bool() {
                group.members.remove(rng.usize(..group.members.len()));
            } else {
                group.add(rng.usize(1..4), rng.choice([None, Some("a"), Some("b")]).unwrap());
            }
            group.settle();
            let mut active: Vec<_> = group.shares.iter().flat_map(|share| share.active.clone()).collect();
            active.sort();
            assert!(active.into_iter().eq(0..group.tasks.len()));
            for (task, work) in group.tasks.iter().enumerate() {
                let copies = group.shares.iter().filter(|share| share.standby.contains(&task)).count();
                assert_eq!(
                    copies,
                    if work.is_stateful { group.policy.standbys.min(group.members.len() - 1) } else { 0 }
                );
            }
            let threads: usize = group.members.iter().map(|member| member.threads).sum();
            for (member, load) in group.members.iter().zip(group.loads()) {
                assert!((load * threads).abs_diff(group.tasks.len() * member.threads) < 2 * threads);
            }
            let settled = group.members.clone();
            group.round();
            assert!(group.members.iter().zip(settled).all(|(now, before)| now.owned == before.owned));
        }
    }
}

#[test]
fn a_newcomer_takes_only_its_share_and_some_of_each_subtopology() {
    let mut group = Group::new(&[false, false], 4, 0);
    group.add(1, None);
    group.settle();
    group.add(1, None);
    group.round();
    assert_eq!(group.loads(), [4, 0]);
    group.round();
    assert_eq!(group.shares[1].active, [2, 3, 6, 7].into());
}

#[test]
fn a_task_moves_only_once_its_target_is_warm_and_few_warm_up_at_a_time() {
    let mut group = Group::new(&[true], 8, 0);
    group.add(1, None);
    group.settle();
    group.add(1, None);
    (0..3).for_each(|_| group.round());
    let awaited = group.shares[1].awaited.clone();
    assert_eq!((group.loads(), awaited.len()), (vec![8, 0], 2));
    group.warm_up();
    (0..2).for_each(|_| group.round());
    assert_eq!(group.shares[1].active, awaited);
    group.settle();
    assert_eq!(group.loads(), [4, 4]);
}

#[test]
fn standbys_are_in_another_rack_and_take_over_in_one_round() {
    let mut group = Group::new(&[true], 12, 1);
    ["a", "a", "b", "b"].into_iter().for_each(|rack| group.add(1, Some(rack)));
    group.settle();
    for (index, share) in group.shares.iter().enumerate() {
        assert_eq!(share.standby.len(), 3);
        assert!(share.standby.is_disjoint(&group.shares[index ^ 1].active));
    }
    group.members.truncate(2);
    group.round();
    assert_eq!(group.loads(), [6, 6]);
}

#[test]
fn an_owner_that_is_still_restoring_yields_to_a_member_that_has_the_state() {
    let mut group = Group::new(&[true], 1, 0);
    (0..2).for_each(|_| group.add(1, None));
    group.members[0].owned.insert(0);
    group.members[1].holdings.insert(0, Holding { offsets: END, is_warm: false });
    group.settle();
    assert_eq!(group.loads(), [0, 1]);
}

#[test]
fn the_later_of_two_claims_holds() {
    let claims = [7, 3].map(|generation| Candidate { owned: [0].into(), generation, ..Candidate::default() });
    let Group { tasks, policy, .. } = Group::new(&[false], 1, 0);
    assert_eq!(Vec::from_iter(assign(&tasks, &claims, policy).iter().map(|share| share.active.len())), [1, 0]);
}

/// A version whose tasks have these partitions, all of them with state.
fn version(tasks: &[&[&'static str]]) -> Version<&'static str> {
    tasks.iter().map(|partitions| (Work { partition: 0, is_stateful: true }, partitions.to_vec())).collect()
}

fn entrant(version: usize, owned: &[usize], is_outdated: bool) -> Entrant {
    Entrant {
        version,
        candidate: Candidate { owned: owned.iter().copied().collect(), ..Candidate::default() },
        is_outdated,
    }
}

/// Each member's active tasks, and whether it asks for another round.
fn across(versions: &[Version<&str>], members: &[Entrant]) -> Vec<(Vec<usize>, bool)> {
    let shares = assign_across(versions, members, Group::new(&[], 0, 0).policy);
    shares.into_iter().map(|share| (Vec::from_iter(share.active), share.gives_up)).collect()
}

#[test]
fn members_of_one_version_get_what_the_assignor_alone_would_give() {
    let mut group = Group::new(&[true, false], 5, 1);
    let versions = [Vec::from_iter(group.tasks.iter().enumerate().map(|(index, &work)| (work, vec![index])))];
    for round in 0..12 {
        if round % 3 == 0 {
            group.add(1 + round % 2, None);
        }
        let entrant = |candidate: &Candidate| Entrant { version: 0, candidate: candidate.clone(), is_outdated: false };
        let shares = assign_across(&versions, &Vec::from_iter(group.members.iter().map(entrant)), group.policy);
        group.round();
        assert_eq!(shares, group.shares);
        group.warm_up();
    }
}

#[test]
fn an_outdated_member_keeps_its_tasks_and_gains_none() {
    let versions = [version(&[&["a0"], &["a1"], &["a2"]]), version(&[&["b0"], &["a0"], &["a1"], &["a2"]])];
    let members = [entrant(0, &[0], true), entrant(0, &[], true), entrant(1, &[], false)];
    assert_eq!(across(&versions, &members), [(vec![0], false), (vec![], false), (vec![0, 2, 3], false)]);
    assert_eq!(across(&versions, &members[..2]), [(vec![0], false), (vec![], false)]);

    let shares = assign_across(&versions, &members, Group::new(&[], 0, 1).policy);
    assert_eq!(
        Vec::from_iter(shares.into_iter().map(|share| Vec::from_iter(share.standby))),
        [vec![], vec![], vec![1]]
    );
}

#[test]
fn tasks_that_share_a_store_have_one_runner_whatever_they_read() {
    let versions = [version(&[&["in", "store"]]), version(&[&["in"], &["shuffled", "store"]])];
    let members = [entrant(0, &[0], true), entrant(1, &[], false)];
    assert_eq!(across(&versions, &members), [(vec![0], false), (vec![], false)]);
    assert_eq!(across(&versions, &members[1..]), [(vec![0, 1], false)]);
}

#[test]
fn tasks_that_another_version_joins_are_all_given_up_before_they_move() {
    let versions = [version(&[&["a"], &["b"]]), version(&[&["a", "b"]])];
    let members = [entrant(0, &[0], true), entrant(0, &[1], true), entrant(1, &[], false)];
    assert_eq!(across(&versions, &members), [(vec![], true), (vec![], true), (vec![], false)]);
    assert_eq!(across(&versions, &members[1..]), [(vec![], true), (vec![], false)]);
    assert_eq!(
        across(&versions, &[entrant(0, &[], true), entrant(1, &[], false)]),
        [(vec![], false), (vec![0], false)]
    );
}
