//! A few hundred seeds pass, and each of them replays.

use std::process::Command;

use vltava_sim::{simulate, simulate_all};

#[test]
fn nothing_is_lost_doubled_or_reordered() {
    let (mut count, mut failures) = (0, Vec::new());
    simulate_all(0..200, |report| {
        count += 1;
        failures.extend(report.failure.is_some().then(|| report.to_string()));
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(count, 200);
}

#[test]
fn a_seed_replays_exactly_in_this_process_and_with_logs_in_another() {
    let mut digests = std::collections::BTreeSet::new();
    for seed in 0..8 {
        let report = simulate(seed, None);
        assert_eq!(simulate(seed, None), report);
        assert!(digests.insert(report.digest), "two seeds have one digest");

        let mut replay = Command::new(env!("CARGO_BIN_EXE_vltava-sim"));
        let logs = replay.args(["1", &seed.to_string()]).env("SIM_LOG", "trace").output().unwrap().stdout;
        let logs = String::from_utf8(logs).unwrap();
        assert!(logs.contains("JoinGroupRequest"), "seed {seed} shows no requests");
        assert!(logs.trim_end().ends_with(&report.to_string()), "{report}, but then {:?}", logs.lines().last());
    }
}
