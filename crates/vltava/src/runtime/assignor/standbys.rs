//! Where the spare copies of state go: first away from the other copies' zones, then to members that are not overfull,
//! and then to those that have the state already.

use std::collections::BTreeMap;

use super::Board;

/// Pairs of a task and a member that keeps a standby of it.
pub(super) fn place(board: &Board<'_>, runners: &[usize]) -> Vec<(usize, usize)> {
    let (members, zones) = (0..board.members.len(), zones(board));
    let wanted = board.policy.standbys.min(members.len() - 1);
    let stateful = (0..runners.len()).filter(|&task| board.tasks[task].is_stateful);
    // For each task, its runner and then its standbys.
    let mut copies: Vec<_> = stateful.map(|task| (task, vec![runners[task]])).collect();

    let all_threads: usize = members.clone().map(|member| board.threads(member)).sum();
    let quota = |member: usize| (copies.len() * wanted * board.threads(member)).div_ceil(all_threads);
    let (quotas, mut loads) = (Vec::from_iter(members.clone().map(quota)), vec![0; members.len()]);
    let shared_zones = |member: usize, others: &[usize]| {
        zones[member].iter().filter(|zone| others.iter().any(|&other| zones[other].contains(zone))).count()
    };

    // Those who can keep a copy do so before any new one takes their room.
    for (task, places) in &mut copies {
        for &(member, _) in &board.holders[*task] {
            let fits = loads[member] < quotas[member] && !places.contains(&member) && shared_zones(member, places) == 0;
            if fits && places.len() <= wanted {
                places.push(member);
                loads[member] += 1;
            }
        }
    }
    for (task, places) in &mut copies {
        while places.len() <= wanted {
            let cost = |&member: &usize| {
                let is_new = board.holders[*task].iter().all(|&(holder, _)| holder != member);
                (
                    shared_zones(member, places),
                    loads[member] >= quotas[member],
                    is_new,
                    board.strain(member, loads[member]),
                )
            };
            let Some(best) = members.clone().filter(|member| !places.contains(member)).min_by_key(cost) else { break };
            places.push(best);
            loads[best] += 1;
        }
    }
    copies.into_iter().flat_map(|(task, places)| places.into_iter().skip(1).map(move |member| (task, member))).collect()
}

/// Each member's zones, as numbers.
fn zones(board: &Board<'_>) -> Vec<Vec<usize>> {
    let mut numbers = BTreeMap::new();
    let mut number = |zone| {
        let next = numbers.len();
        *numbers.entry(zone).or_insert(next)
    };
    board.members.iter().map(|member| member.zones.iter().map(&mut number).collect()).collect()
}
