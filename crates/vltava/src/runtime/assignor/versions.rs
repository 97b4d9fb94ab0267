//! Shares out work among members whose topologies differ, as they do during a rolling deploy.
//!
//! Tasks of any version that have an input or a changelog partition in common form a *unit*, which has one runner. An
//! outdated member keeps the units that it runs, and gets no others. The rest are [assigned](assign) among the members
//! that have a task in them. Where all have the same topology, each task is a unit, and this adds nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Holding, Policy, Share, Work, assign};

/// One version's tasks, each with the partitions that it reads or keeps state in.
pub(crate) type Version<P> = Vec<(Work, Vec<P>)>;

pub(crate) struct Entrant {
    /// An index into the versions. The candidate's tasks, and its share's, are that version's.
    pub(crate) version: usize,
    pub(crate) candidate: Candidate,
    pub(crate) is_outdated: bool,
}

struct Units {
    work: Vec<Work>,
    /// For each version, each task's unit.
    of_task: Vec<Vec<usize>>,
    /// For each version, its tasks in each unit.
    tasks: Vec<BTreeMap<usize, Vec<usize>>>,
}

/// Each member's share, in the members' order.
pub(crate) fn assign_across<P: Ord>(versions: &[Version<P>], members: &[Entrant], policy: Policy) -> Vec<Share> {
    let units = Units::new(versions);
    let candidates = Vec::from_iter(members.iter().map(|member| units.candidate(member)));
    let mut claimants = vec![Vec::new(); units.work.len()];
    for (index, candidate) in candidates.iter().enumerate() {
        candidate.owned.iter().for_each(|&unit| claimants[unit].push(index));
    }

    // The units that the same versions can run are balanced together.
    let (mut shares, mut classes) = (vec![Share::default(); members.len()], BTreeMap::<_, Vec<usize>>::new());
    let mut withheld = BTreeSet::new();
    for (unit, claimants) in claimants.iter_mut().enumerate() {
        let latest = claimants.iter().map(|&member| candidates[member].generation).max();
        claimants.retain(|&member| Some(candidates[member].generation) == latest);
        let is_kept = match claimants[..] {
            [] => false,
            [owner] if !members[owner].is_outdated => false,
            [owner] if units.owns_all(&members[owner], unit) => shares[owner].active.insert(unit),
            // Its parts are with several members, or an outdated one would gain some. All must let go first.
            _ => !withheld.insert(unit),
        };
        let able = Vec::from_iter(units.tasks.iter().map(|tasks| tasks.contains_key(&unit)));
        classes.entry((is_kept, able)).or_default().push(unit);
    }

    for ((is_kept, able), class) in classes {
        let takers = (0..members.len()).filter(|&index| able[members[index].version] && !members[index].is_outdated);
        let takers = Vec::from_iter(takers);
        // What an outdated member keeps needs only its standbys, and the first of those stands in for a runner.
        let Some(standbys) = policy.standbys.checked_sub(is_kept.into()) else { continue };
        let work = Vec::from_iter(class.iter().map(|&unit| units.work[unit]));
        let narrowed = Vec::from_iter(takers.iter().map(|&member| narrow(&candidates[member], &class, is_kept)));
        for (member, part) in takers.into_iter().zip(assign(&work, &narrowed, Policy { standbys, ..policy })) {
            let (share, widen) =
                (&mut shares[member], |indexes: BTreeSet<usize>| indexes.into_iter().map(|it| class[it]));
            share.standby.extend(widen(part.standby));
            if is_kept {
                share.standby.extend(widen(part.active).filter(|&unit| units.work[unit].is_stateful));
            } else {
                share.active.extend(widen(part.active).filter(|unit| !withheld.contains(unit)));
                share.awaited.extend(widen(part.awaited));
            }
        }
    }

    for (unit, claimants) in claimants.iter().enumerate() {
        claimants.iter().for_each(|&member| shares[member].gives_up |= !shares[member].active.contains(&unit));
    }
    members.iter().zip(shares).map(|(member, share)| units.tasks_of(member.version, share)).collect()
}

/// A candidate for only the units of `class`, by their places in it.
fn narrow(candidate: &Candidate, class: &[usize], owns_none: bool) -> Candidate {
    let place = |unit: &usize| class.binary_search(unit).ok();
    Candidate {
        owned: candidate.owned.iter().filter(|_| !owns_none).filter_map(place).collect(),
        holdings: candidate.holdings.iter().filter_map(|(unit, &held)| Some((place(unit)?, held))).collect(),
        zones: candidate.zones.clone(),
        ..*candidate
    }
}

impl Units {
    fn new<P: Ord>(versions: &[Version<P>]) -> Self {
        // Each task points at an earlier one of its unit, or at itself if it is the first.
        let (mut links, mut users) = (Vec::new(), BTreeMap::new());
        let first = |links: &[usize], task: usize| {
            std::iter::successors(Some(task), |&at| Some(links[at]).filter(|&next| next != at)).last().unwrap_or(task)
        };
        for (task, (_, partitions)) in versions.iter().flatten().enumerate() {
            links.push(task);
            for partition in partitions {
                let (own, other) = (first(&links, task), first(&links, *users.entry(partition).or_insert(task)));
                links[own.max(other)] = own.min(other);
            }
        }

        let mut units = Self { work: Vec::new(), of_task: Vec::new(), tasks: Vec::new() };
        let mut numbers = Vec::new();
        for version in versions {
            let (start, mut tasks) = (numbers.len(), BTreeMap::<_, Vec<_>>::new());
            for (task, &(work, _)) in version.iter().enumerate() {
                let unit = numbers.get(first(&links, start + task)).copied().unwrap_or(units.work.len());
                match units.work.get_mut(unit) {
                    Some(known) => known.is_stateful |= work.is_stateful,
                    None => units.work.push(work),
                }
                numbers.push(unit);
                tasks.entry(unit).or_default().push(task);
            }
            units.of_task.push(numbers[start..].to_vec());
            units.tasks.push(tasks);
        }
        units
    }

    /// What a member says, of units in place of tasks.
    fn candidate(&self, Entrant { version, candidate, .. }: &Entrant) -> Candidate {
        let unit = |task: &usize| self.of_task[*version].get(*task).copied();
        let mut holdings = BTreeMap::<_, Holding>::new();
        for (unit, held) in candidate.holdings.iter().filter_map(|(task, held)| Some((unit(task)?, held))) {
            let sum = holdings.entry(unit).or_insert(Holding { offsets: 0, is_warm: true });
            *sum = Holding { offsets: sum.offsets.saturating_add(held.offsets), is_warm: sum.is_warm && held.is_warm };
        }
        let (owned, zones) = (candidate.owned.iter().filter_map(unit).collect(), candidate.zones.clone());
        Candidate { owned, holdings, zones, ..*candidate }
    }

    fn owns_all(&self, member: &Entrant, unit: usize) -> bool {
        self.tasks[member.version].get(&unit).into_iter().flatten().all(|task| member.candidate.owned.contains(task))
    }

    fn tasks_of(&self, version: usize, share: Share) -> Share {
        let tasks = |units: BTreeSet<usize>| {
            units.iter().filter_map(|unit| self.tasks[version].get(unit)).flatten().copied().collect()
        };
        Share { active: tasks(share.active), standby: tasks(share.standby), awaited: tasks(share.awaited), ..share }
    }
}
