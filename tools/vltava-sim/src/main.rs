//! Runs seeds, and prints those that fail. A single seed is run with its logs.

use std::env;
use std::ops::Range;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use tracing::Level;
use vltava_sim::{simulate, simulate_all};

const USAGE: &str = "\
usage: vltava-sim [COUNT] [FIRST_SEED]

Runs COUNT seeds (default 1000), from FIRST_SEED (default 0) on. If COUNT is 1, it shows the logs at the level that
SIM_LOG names: `info` by default, `debug` for each result too, `trace` for each request and response.";

fn main() -> ExitCode {
    let (Some(seeds), Ok(level)) = (seeds(), env::var("SIM_LOG").map_or(Ok(Level::INFO), |level| level.parse())) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let passed = if seeds.end - seeds.start == 1 { replay(seeds.start, level) } else { sweep(seeds) };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn seeds() -> Option<Range<u64>> {
    let numbers: Vec<u64> = env::args_os().skip(1).map(|word| word.to_str()?.parse().ok()).collect::<Option<_>>()?;
    let (count, first) = match numbers[..] {
        [] => (1000, 0),
        [count] => (count, 0),
        [count, first] => (count, first),
        _ => return None,
    };
    Some(first..first.checked_add(count)?).filter(|seeds| !seeds.is_empty())
}

fn replay(seed: u64, level: Level) -> bool {
    let report = simulate(seed, Some(level));
    println!("{report}");
    report.failure.is_none()
}

fn sweep(seeds: Range<u64>) -> bool {
    let (began, count) = (Instant::now(), seeds.end - seeds.start);
    let (mut done, mut failed, mut simulated) = (0, 0, Duration::ZERO);
    simulate_all(seeds, |report| {
        (done, simulated) = (done + 1, simulated + report.time);
        if report.failure.is_some() {
            failed += 1;
            println!("{report}");
        }
        if done % 1000 == 0 || done == count {
            let (hours, seconds) = (simulated.as_secs_f64() / 3600.0, began.elapsed().as_secs());
            println!("{done} of {count} seeds, {failed} failed: {hours:.1} simulated hours in {seconds} s");
        }
    });
    failed == 0
}
