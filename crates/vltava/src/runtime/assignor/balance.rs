//! Where each task belongs. Members get tasks in proportion to their threads, and keep what they have as far as that
//! allows. The stateful tasks are balanced first and by themselves, and the stateless ones even out the totals.

use std::cmp::Reverse;

use super::Board;

pub(super) fn targets(board: &Board<'_>, homes: &[Option<usize>]) -> Vec<usize> {
    let all = 0..board.tasks.len();
    let (stateful, stateless): (Vec<_>, Vec<_>) = all.clone().partition(|&task| board.tasks[task].is_stateful);
    let mut targets = homes.to_vec();
    settle(board, &stateful, &mut targets, &stateful);
    settle(board, &stateless, &mut targets, &Vec::from_iter(all));
    targets.into_iter().map(Option::unwrap_or_default).collect()
}

/// Places and moves the `movable` tasks until each member has its quota of the `counted` ones.
fn settle(board: &Board<'_>, movable: &[usize], targets: &mut [Option<usize>], counted: &[usize]) {
    let mut loads = vec![0; board.members.len()];
    counted.iter().filter_map(|&task| targets[task]).for_each(|member| loads[member] += 1);
    let quotas = quotas(board, counted.len(), &loads);

    // A member with room takes first what it has state for: what is ready, then what nobody has to give up.
    let mut likings: Vec<_> = movable
        .iter()
        .flat_map(|&task| board.holders[task].iter().map(move |&(member, held)| (task, member, held)))
        .collect();
    likings.sort_by_key(|&(task, _, held)| {
        (!board.is_near(task, held), board.owners[task].is_some(), !held.is_warm, Reverse(held.offsets))
    });
    for (task, member, _) in likings {
        if loads[member] < quotas[member] && targets[task].is_none_or(|home| loads[home] > quotas[home]) {
            targets[task].replace(member).into_iter().for_each(|home| loads[home] -= 1);
            loads[member] += 1;
        }
    }

    // Giving up the highest partitions spreads the loss over the subtopologies.
    let mut by_partition = movable.to_vec();
    by_partition.sort_by_key(|&task| Reverse((board.tasks[task].partition, task)));
    for task in by_partition {
        targets[task].take_if(|&mut home| loads[home] > quotas[home]).into_iter().for_each(|home| loads[home] -= 1);
    }

    // Dealing in turn spreads each subtopology over the members.
    let mut turn = (0..loads.len()).cycle();
    for &task in movable {
        if targets[task].is_none() {
            targets[task] = turn.by_ref().take(loads.len()).find(|&member| loads[member] < quotas[member]);
            targets[task].into_iter().for_each(|member| loads[member] += 1);
        }
    }
}

/// Shares in proportion to threads. What does not divide goes to those who would otherwise have to give a task up.
fn quotas(board: &Board<'_>, tasks: usize, loads: &[usize]) -> Vec<usize> {
    let members = 0..loads.len();
    let all_threads: usize = members.clone().map(|member| board.threads(member)).sum();
    let mut quotas: Vec<_> = members.clone().map(|member| tasks * board.threads(member) / all_threads).collect();
    let remainder = |member: usize| tasks * board.threads(member) % all_threads;
    let mut order: Vec<_> = members.filter(|&member| remainder(member) > 0).collect();
    order.sort_by_key(|&member| (loads[member] <= quotas[member], Reverse(remainder(member))));
    let undivided = tasks - quotas.iter().sum::<usize>();
    order.into_iter().take(undivided).for_each(|member| quotas[member] += 1);
    quotas
}
