//! Decides which member runs which task. A pure function, apart from any protocol.
//!
//! Members get tasks in proportion to their threads, and keep what they have as far as that allows. A task that must
//! move is given to nobody at first: its owner commits it and asks for another round, in which it is free.

use std::collections::{BTreeMap, BTreeSet};

use crate::task::TaskId;

/// What a member says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Candidate {
    pub(super) threads: usize,
    pub(super) owned: BTreeSet<TaskId>,
    /// The generation in which it was given those.
    pub(super) generation: i32,
}

/// Each candidate's tasks, in the candidates' order.
pub(super) fn assign(tasks: &BTreeSet<TaskId>, candidates: &[Candidate]) -> Vec<BTreeSet<TaskId>> {
    // Of two claims on a task, the later one holds.
    let mut by_age: Vec<_> = candidates.iter().enumerate().collect();
    by_age.sort_by_key(|(_, candidate)| candidate.generation);
    let claims = by_age
        .iter()
        .flat_map(|&(index, candidate)| candidate.owned.intersection(tasks).map(move |&task| (task, index)));
    let owners: BTreeMap<TaskId, usize> = claims.collect();

    let mut kept = vec![Vec::new(); candidates.len()];
    owners.iter().for_each(|(&task, &owner)| kept[owner].push(task));
    let quotas = quotas(tasks.len(), candidates, &kept);
    for (kept, &quota) in kept.iter_mut().zip(&quotas) {
        // Giving up the highest partitions spreads the loss over the subtopologies.
        kept.sort_by_key(|task| (task.partition, task.subtopology));
        kept.truncate(quota);
    }

    // Dealing in turn spreads each subtopology over the members.
    let mut free = tasks.iter().filter(|task| !owners.contains_key(task)).peekable();
    while free.peek().is_some() && !kept.is_empty() {
        for (kept, _) in kept.iter_mut().zip(&quotas).filter(|(kept, quota)| kept.len() < **quota) {
            kept.extend(free.next());
        }
    }
    kept.into_iter().map(BTreeSet::from_iter).collect()
}

/// Shares in proportion to threads. What does not divide goes to those who would otherwise have to give a task up.
fn quotas(tasks: usize, candidates: &[Candidate], owned: &[Vec<TaskId>]) -> Vec<usize> {
    let threads = |index: usize| candidates[index].threads.max(1);
    let all_threads: usize = (0..candidates.len()).map(threads).sum();
    let mut quotas: Vec<_> = (0..candidates.len()).map(|index| tasks * threads(index) / all_threads).collect();
    let remainder = |index: usize| tasks * threads(index) % all_threads;
    let mut order: Vec<_> = (0..candidates.len()).filter(|&index| remainder(index) > 0).collect();
    order.sort_by_key(|&index| (owned[index].len() <= quotas[index], std::cmp::Reverse(remainder(index))));
    let undivided = tasks - quotas.iter().sum::<usize>();
    order.into_iter().take(undivided).for_each(|index| quotas[index] += 1);
    quotas
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(subtopologies: usize, partitions: i32) -> BTreeSet<TaskId> {
        (0..subtopologies)
            .flat_map(|subtopology| (0..partitions).map(move |partition| TaskId { subtopology, partition }))
            .collect()
    }

    /// One rebalance, in which no task may go straight from one member to another. Returns how many were given up.
    fn rebalance(tasks: &BTreeSet<TaskId>, members: &mut [Candidate]) -> usize {
        let owned: BTreeSet<_> = members.iter().flat_map(|member| member.owned.clone()).collect();
        let mut revoked = 0;
        for (assigned, member) in assign(tasks, members).into_iter().zip(members) {
            assert!(assigned.difference(&member.owned).all(|task| !owned.contains(task)));
            revoked += member.owned.difference(&assigned).count();
            member.owned = assigned;
        }
        revoked
    }

    #[test]
    fn two_rounds_settle_any_change_into_a_fair_share_for_each() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (tasks, mut members) = (tasks(rng.usize(1..4), rng.i32(1..20)), Vec::new());
            for _ in 0..12 {
                if members.len() > 1 && rng.bool() {
                    members.remove(rng.usize(..members.len()));
                } else {
                    let newcomer = Candidate { threads: rng.usize(1..4), owned: BTreeSet::new(), generation: 0 };
                    members.insert(rng.usize(..=members.len()), newcomer);
                }
                rebalance(&tasks, &mut members);
                assert_eq!(rebalance(&tasks, &mut members), 0, "seed {seed}");
                let mut all: Vec<_> = members.iter().flat_map(|member| &member.owned).collect();
                all.sort();
                assert!(all.into_iter().eq(&tasks), "seed {seed}");
                let threads: usize = members.iter().map(|member| member.threads).sum();
                for member in &members {
                    assert!(
                        (member.owned.len() * threads).abs_diff(tasks.len() * member.threads) < threads,
                        "seed {seed}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_newcomer_takes_only_its_share_and_some_of_each_subtopology() {
        let tasks = tasks(2, 4);
        let mut members = [tasks.clone(), BTreeSet::new()].map(|owned| Candidate { threads: 1, owned, generation: 1 });
        assert_eq!(rebalance(&tasks, &mut members), 4);
        rebalance(&tasks, &mut members);
        assert_eq!(members[1].owned.iter().map(|task| task.subtopology).collect::<Vec<_>>(), [0, 0, 1, 1]);
    }

    #[test]
    fn the_later_of_two_claims_holds() {
        let tasks = tasks(1, 1);
        let claims = [7, 3].map(|generation| Candidate { threads: 1, owned: tasks.clone(), generation });
        assert_eq!(assign(&tasks, &claims), [tasks.clone(), BTreeSet::new()]);
    }
}
