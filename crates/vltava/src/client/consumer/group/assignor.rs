//! Java's three assignors. Each is a pure function, and any member of a mixed group may be the one to run it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use vltava_wire::TopicPartition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Assignor {
    Range,
    RoundRobin,
    CooperativeSticky,
}

/// Each assignor's name in the protocol, and its class in Java.
const NAMES: [(Assignor, &str, &str); 3] = [
    (Assignor::Range, "range", "RangeAssignor"),
    (Assignor::RoundRobin, "roundrobin", "RoundRobinAssignor"),
    (Assignor::CooperativeSticky, "cooperative-sticky", "CooperativeStickyAssignor"),
];

/// A member, as the leader sees it.
#[derive(Clone, Debug, Default)]
pub(super) struct Applicant {
    pub(super) topics: BTreeSet<String>,
    pub(super) owned: Vec<TopicPartition>,
    /// The generation in which it was given what it owns.
    pub(super) generation: i32,
}

/// A topic's partitions, and which of the applicants subscribe to it. There is at least one.
struct Offer {
    partitions: Vec<TopicPartition>,
    takers: Vec<usize>,
}

/// Each applicant's partitions.
type Shares = Vec<Vec<TopicPartition>>;

impl Assignor {
    pub(crate) fn parse_list(list: &str) -> Result<Vec<Self>, &'static str> {
        let parsed = list
            .split(',')
            .map(|name| Self::named(name.trim().trim_start_matches("org.apache.kafka.clients.consumer.")));
        parsed
            .collect::<Option<_>>()
            .ok_or("a list of `range`, `roundrobin` and `cooperative-sticky`, or of their classes in Java")
    }

    pub(super) fn named(wanted: &str) -> Option<Self> {
        NAMES.iter().find(|&&(_, name, class)| wanted == name || wanted == class).map(|&(assignor, ..)| assignor)
    }

    pub(super) fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Shares out the partitions of the topics, whose counts are given.
    pub(super) fn assign(self, applicants: &[Applicant], counts: &BTreeMap<String, u32>) -> Shares {
        let offers = counts.iter().map(|(topic, &count)| Offer {
            partitions: (0..count as i32).map(|number| TopicPartition::new(topic.as_str(), number)).collect(),
            takers: (0..applicants.len()).filter(|&index| applicants[index].topics.contains(topic)).collect(),
        });
        let offers: Vec<_> = offers.filter(|offer| !offer.takers.is_empty()).collect();
        let mut shares = vec![Vec::new(); applicants.len()];
        match self {
            Self::Range => range(&offers, &mut shares),
            Self::RoundRobin => round_robin(&offers, &mut shares),
            Self::CooperativeSticky => sticky(applicants, &offers, &mut shares),
        }
        shares.iter_mut().for_each(|share| share.sort());
        shares
    }
}

fn range(offers: &[Offer], shares: &mut Shares) {
    for Offer { partitions, takers } in offers {
        let (each, extra, mut left) =
            (partitions.len() / takers.len(), partitions.len() % takers.len(), partitions.iter());
        for (rank, &taker) in takers.iter().enumerate() {
            shares[taker].extend(left.by_ref().take(each + usize::from(rank < extra)).cloned());
        }
    }
}

fn round_robin(offers: &[Offer], shares: &mut Shares) {
    let mut turn = 0;
    for Offer { partitions, takers } in offers {
        for partition in partitions {
            let taker = takers[takers.partition_point(|&taker| taker < turn) % takers.len()];
            shares[taker].push(partition.clone());
            turn = taker + 1;
        }
    }
}

/// Leaves partitions where they are, as far as balance allows. One that must move goes to nobody in this round: its
/// owner gives it up and starts another.
fn sticky(applicants: &[Applicant], offers: &[Offer], shares: &mut Shares) {
    let owners = owners(applicants);
    // Each share lists partitions with their offers, and those that are cheapest to move come last.
    let mut held: Vec<Vec<(usize, &TopicPartition)>> = vec![Vec::new(); applicants.len()];
    let mut free = Vec::new();
    for (index, offer) in offers.iter().enumerate() {
        for partition in &offer.partitions {
            match owners.get(partition).map(Vec::as_slice) {
                Some(&[owner]) if offer.takers.contains(&owner) => held[owner].push((index, partition)),
                _ => free.push((index, partition)),
            }
        }
    }
    let lightest = |held: &[Vec<_>], offer: usize| {
        offers[offer].takers.iter().copied().min_by_key(|&taker| held[taker].len()).unwrap_or_default()
    };
    free.sort_by_key(|&(offer, _)| offers[offer].takers.len());
    for (offer, partition) in free {
        let taker = lightest(&held, offer);
        held[taker].push((offer, partition));
    }
    // Every move lowers the sum of the squares of the loads, so this ends.
    loop {
        let lightest: Vec<_> = (0..offers.len()).map(|offer| lightest(&held, offer)).collect();
        let mut givers = Vec::from_iter(0..held.len());
        givers.sort_by_key(|&giver| Reverse(held[giver].len()));
        let movable = |giver: usize| {
            let helps = |&(offer, _): &(usize, _)| held[lightest[offer]].len() + 1 < held[giver].len();
            Some((giver, held[giver].iter().rposition(helps)?))
        };
        let Some((giver, place)) = givers.into_iter().find_map(movable) else { break };
        let (offer, partition) = held[giver].remove(place);
        held[lightest[offer]].push((offer, partition));
    }
    for (index, (share, held)) in shares.iter_mut().zip(held).enumerate() {
        let is_free = |partition: &&TopicPartition| owners.get(partition).is_none_or(|owners| *owners == [index]);
        share.extend(held.into_iter().map(|(_, partition)| partition).filter(is_free).cloned());
    }
}

/// Who claims each partition, from the latest generation in which anyone does. Older claims are void.
fn owners(applicants: &[Applicant]) -> BTreeMap<&TopicPartition, Vec<usize>> {
    let mut owners = BTreeMap::<_, Vec<usize>>::new();
    for (index, applicant) in applicants.iter().enumerate() {
        for partition in &applicant.owned {
            let rivals = owners.entry(partition).or_default();
            rivals.retain(|&rival| rival != index && applicants[rival].generation >= applicant.generation);
            if rivals.iter().all(|&rival| applicants[rival].generation == applicant.generation) {
                rivals.push(index);
            }
        }
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applicant(topics: &str) -> Applicant {
        Applicant { topics: topics.chars().map(String::from).collect(), ..Applicant::default() }
    }

    fn show(assignor: Assignor, applicants: &[Applicant], counts: &[(&str, u32)]) -> Vec<String> {
        let counts = counts.iter().map(|&(topic, count)| (topic.into(), count)).collect();
        let show =
            |share: Vec<TopicPartition>| share.iter().map(|at| format!("{}{}", at.topic, at.partition)).collect();
        assignor.assign(applicants, &counts).into_iter().map(show).collect()
    }

    #[test]
    fn range_splits_each_topic_alike_and_round_robin_deals_them_all() {
        let (two, counts) = (["ab", "ab"].map(applicant), [("a", 3), ("b", 3), ("c", 1)]);
        assert_eq!(show(Assignor::Range, &two, &counts), ["a0a1b0b1", "a2b2"]);
        assert_eq!(show(Assignor::Range, &["a"; 3].map(applicant), &[("a", 4)]), ["a0a1", "a2", "a3"]);
        assert_eq!(show(Assignor::RoundRobin, &two, &counts), ["a0a2b1", "a1b0b2"]);
        let (uneven, counts) = (["a", "ab", "abc"].map(applicant), [("a", 1), ("b", 2), ("c", 3)]);
        assert_eq!(show(Assignor::RoundRobin, &uneven, &counts), ["a0", "b0", "b1c0c1c2"]);
    }

    #[test]
    fn an_older_claim_is_void_and_a_disputed_partition_rests() {
        let claim = |generation| Applicant { owned: vec![TopicPartition::new("a", 0)], generation, ..applicant("a") };
        assert_eq!(show(Assignor::CooperativeSticky, &[claim(1), claim(2)], &[("a", 1)]), ["", "a0"]);
        assert_eq!(show(Assignor::CooperativeSticky, &[claim(2), claim(2)], &[("a", 1)]), ["", ""]);
    }

    #[test]
    fn sticky_never_hands_over_directly_and_settles_in_two_rounds_with_the_fewest_moves() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let counts = BTreeMap::from([("a".into(), rng.u32(1..20)), ("b".into(), rng.u32(1..20))]);
            let (total, mut group) = (counts.values().sum::<u32>() as usize, vec![applicant("ab")]);
            for _ in 0..10 {
                match rng.usize(..group.len() + 2) {
                    leaver if leaver < group.len() && group.len() > 1 && rng.bool() => drop(group.remove(leaver)),
                    _ => group.extend(vec![applicant("ab"); rng.usize(1..3)]),
                }
                let before = group.clone();
                for _round in 0..2 {
                    let shares = Assignor::CooperativeSticky.assign(&group, &counts);
                    for (index, share) in shares.iter().enumerate() {
                        let mut others = group.iter().enumerate().filter(|&(other, _)| other != index);
                        assert!(
                            others.all(|(_, other)| other.owned.iter().all(|at| !share.contains(at))),
                            "seed {seed}"
                        );
                    }
                    group.iter_mut().zip(shares).for_each(|(member, share)| member.owned = share);
                }
                let all: BTreeSet<_> = group.iter().flat_map(|member| &member.owned).collect();
                let (loads, least) = (group.iter().map(|member| member.owned.len()), total / group.len());
                assert_eq!((all.len(), loads.clone().sum()), (total, total), "seed {seed}");
                assert!(loads.clone().all(|load| load == least || load == least + 1), "seed {seed}");

                let kept = before
                    .iter()
                    .zip(&group)
                    .map(|(was, is)| was.owned.iter().filter(|at| is.owned.contains(at)).count());
                let above = before.iter().filter(|was| was.owned.len() > least).count().min(total % group.len());
                let most = before.iter().map(|was| was.owned.len().min(least)).sum::<usize>() + above;
                assert_eq!(kept.sum::<usize>(), most, "seed {seed}");
            }
        }
    }
}
