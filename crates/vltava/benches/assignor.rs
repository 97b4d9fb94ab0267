//! How long the assignor takes to place 10,000 tasks on 500 members: `cargo bench -p vltava --bench assignor`.

#![allow(dead_code, unused_imports, reason = "the module is the library's own, and not all of it is needed here")]

#[path = "../src/runtime/assignor/mod.rs"]
mod assignor;

use std::time::Instant;

use assignor::{Candidate, Holding, Policy, Work, assign};

const WARM: Holding = Holding { offsets: 1_000_000, is_warm: true };

fn main() {
    let tasks: Vec<_> = (0..10_000).map(|index| Work { partition: index % 1000, is_stateful: true }).collect();
    let member = |index: usize| Candidate {
        threads: 1 + index % 4,
        zones: [("rack".into(), (index % 3).to_string())].into(),
        ..Candidate::default()
    };
    let mut members: Vec<_> = (0..500).map(member).collect();
    let round = |name: &str, members: &mut Vec<Candidate>| {
        let began = Instant::now();
        let shares = assign(&tasks, members, Policy { standbys: 2, warm_ups: 2, acceptable_lag: 10_000 });
        println!("{name}: {:.0?}", began.elapsed());
        for (member, share) in members.iter_mut().zip(shares) {
            member.holdings = share.active.union(&share.standby).map(|&task| (task, WARM)).collect();
            member.owned = share.active;
        }
    };
    println!("10,000 stateful tasks with two standbys each, on 500 members in three racks");
    round("from nothing", &mut members);
    round("with no change", &mut members);
    members.splice(..50, (0..50).map(member));
    round("with a tenth of the members replaced", &mut members);
}
