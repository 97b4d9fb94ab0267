//! Decides which member runs which task. A pure function, apart from any protocol: tasks and members are indexes.
//!
//! Each task has a *home*, where it runs now or could run at once, and a *target*, where it belongs once the work is
//! [balanced](balance). It runs at its target if the state there is ready. Otherwise it stays at home while the target
//! warms up, and the target asks for another round when it has.
//!
//! A task that must change hands is given to nobody at first: its owner commits it and asks for another round, in
//! which it is free.

mod balance;
mod standbys;
mod versions;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::versions::{Entrant, Version, assign_across};

/// A task. Those of one subtopology lie side by side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub(crate) partition: i32,
    /// Whether it has a changelog to restore.
    pub(crate) is_stateful: bool,
}

/// How much of a task's state a member has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Holding {
    /// The sum of its stores' changelog offsets.
    pub(crate) offsets: i64,
    /// Whether the member keeps up with the changelogs. On busy ones, offsets alone would never say so.
    pub(crate) is_warm: bool,
}

/// What a member says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub(crate) threads: usize,
    pub(crate) owned: BTreeSet<usize>,
    /// The generation in which it was given those.
    pub(crate) generation: i32,
    pub(crate) holdings: BTreeMap<usize, Holding>,
    /// What it may fail together with, such as a rack: each kind of thing, and which one.
    pub(crate) zones: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// `num.standby.replicas`.
    pub(crate) standbys: usize,
    /// `max.warmup.replicas`.
    pub(crate) warm_ups: usize,
    /// `acceptable.recovery.lag`.
    pub(crate) acceptable_lag: i64,
}

/// What a member is to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Share {
    pub(crate) active: BTreeSet<usize>,
    pub(crate) standby: BTreeSet<usize>,
    /// Those of its standbys that it will run once they are warm.
    pub(crate) awaited: BTreeSet<usize>,
    /// Whether others are waiting for tasks that it has just lost.
    pub(crate) gives_up: bool,
}

/// What is known, arranged by task.
struct Board<'a> {
    tasks: &'a [Work],
    members: &'a [Candidate],
    policy: Policy,
    owners: Vec<Option<usize>>,
    /// Those who have some of its state, the furthest first.
    holders: Vec<Vec<(usize, Holding)>>,
}

/// Each member's share, in the members' order.
pub(crate) fn assign(tasks: &[Work], members: &[Candidate], policy: Policy) -> Vec<Share> {
    let mut shares = vec![Share::default(); members.len()];
    if members.is_empty() {
        return shares;
    }
    let board = Board::new(tasks, members, policy);
    let homes = board.homes();
    let targets = balance::targets(&board, &homes);
    let runner = |task: usize| homes[task].filter(|_| !board.is_ready(task, targets[task])).unwrap_or(targets[task]);
    let runners: Vec<_> = (0..tasks.len()).map(runner).collect();

    for (task, &runner) in runners.iter().enumerate() {
        match board.owners[task].filter(|&owner| owner != runner) {
            None => drop(shares[runner].active.insert(task)),
            Some(owner) => {
                shares[owner].gives_up = true;
                shares[runner].standby.extend(tasks[task].is_stateful.then_some(task));
            }
        }
    }
    for (task, member) in standbys::place(&board, &runners) {
        shares[member].standby.insert(task);
    }

    let mut moves: Vec<_> = (0..tasks.len()).filter(|&task| runners[task] != targets[task]).collect();
    moves.sort_by_key(|&task| Reverse(board.holding(task, targets[task]).map(|holding| holding.offsets)));
    let mut spare = policy.warm_ups;
    for task in moves {
        let share = &mut shares[targets[task]];
        if spare > 0 && share.standby.insert(task) {
            spare -= 1;
        }
        share.awaited.extend(share.standby.get(&task));
    }
    shares
}

impl<'a> Board<'a> {
    fn new(tasks: &'a [Work], members: &'a [Candidate], policy: Policy) -> Self {
        let (mut owners, mut holders) = (vec![None; tasks.len()], vec![Vec::new(); tasks.len()]);
        // Of two claims on a task, the later one holds.
        let mut by_age: Vec<_> = members.iter().enumerate().collect();
        by_age.sort_by_key(|(_, member)| member.generation);
        for (index, member) in by_age {
            member.owned.range(..tasks.len()).for_each(|&task| owners[task] = Some(index));
            member.holdings.range(..tasks.len()).for_each(|(&task, &holding)| holders[task].push((index, holding)));
        }
        holders.iter_mut().for_each(|holders| holders.sort_by_key(|&(index, held)| (Reverse(held.offsets), index)));
        Self { tasks, members, policy, owners, holders }
    }

    /// A task that any member could start at once has a home only if it has an owner.
    fn homes(&self) -> Vec<Option<usize>> {
        let all = 0..self.tasks.len();
        let mut homes: Vec<_> = all.map(|task| self.owners[task].filter(|&owner| self.is_ready(task, owner))).collect();
        let mut loads = vec![0; self.members.len()];
        homes.iter().flatten().for_each(|&home| loads[home] += 1);
        for (task, home) in homes.iter_mut().enumerate() {
            if home.is_none() && !self.is_near(task, Holding::default()) {
                let ready = self.holders[task].iter().filter(|&&(_, holding)| self.is_near(task, holding));
                *home = ready.map(|&(member, _)| member).min_by_key(|&member| self.strain(member, loads[member]));
                home.iter().for_each(|&home| loads[home] += 1);
            }
        }
        homes
    }

    fn holding(&self, task: usize, member: usize) -> Option<Holding> {
        self.members[member].holdings.get(&task).copied()
    }

    /// Whether a member could run a task after only a short restore, or none could do much better.
    fn is_ready(&self, task: usize, member: usize) -> bool {
        self.is_near(task, self.holding(task, member).unwrap_or_default())
    }

    fn is_near(&self, task: usize, holding: Holding) -> bool {
        let furthest = self.holders[task].first().map_or(0, |(_, best)| best.offsets);
        holding.is_warm || furthest.saturating_sub(holding.offsets) <= self.policy.acceptable_lag
    }

    fn threads(&self, member: usize) -> usize {
        self.members[member].threads.max(1)
    }

    /// Orders members by the work that each of their threads would have with one more task.
    fn strain(&self, member: usize, load: usize) -> usize {
        ((load + 1) << 12) / self.threads(member)
    }
}
