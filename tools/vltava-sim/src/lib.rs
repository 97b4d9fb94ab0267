//! A deterministic simulator: the real broker, client and runtime, on one thread, under faults drawn from a seed.
//!
//! | Module | Job |
//! |---|---|
//! | `world` | Simulated machines: a scheduler, a clock, a network and a disk |
//! | `scenario` | What a seed decides: the `workload`, the `settings` and the `faults` |
//! | `cluster` | Starts, harms and restarts the broker and the instances |
//! | `tester` | Writes the input, and reads and checks the results |
//! | `simulation` | Takes one run through its stages |

mod cluster;
mod faults;
mod logs;
mod scenario;
mod settings;
mod simulation;
mod tester;
mod workload;
mod world;

use std::any::Any;
use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;
use tracing::Level;

use crate::scenario::Scenario;
use crate::simulation::Simulation;
use crate::world::World;

/// Whatever goes wrong fails the seed, and is only ever shown.
type Verdict<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How one seed went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The seed.
    pub seed: u64,
    /// What went wrong, if anything did.
    pub failure: Option<String>,
    /// The simulated time at the end.
    pub time: Duration,
    /// How many times a future was polled.
    pub steps: u64,
    /// A hash of which future was polled when, and of every byte sent. Runs of one seed have the same.
    pub digest: u64,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, failure, time, steps, digest } = self;
        match failure {
            None => write!(f, "seed {seed} passed after {time:.3?} and {steps} steps, with digest {digest:016x}"),
            Some(failure) => {
                writeln!(f, "seed {seed} failed after {time:.3?}, with digest {digest:016x}: {failure}")?;
                write!(f, "  replay it with: cargo xtask simulate 1 {seed}")
            }
        }
    }
}

/// Runs one seed on this thread. With a level, it logs to standard output, which changes nothing else.
pub fn simulate(seed: u64, logs: Option<Level>) -> Report {
    let mut rng = Rng::with_seed(seed);
    let (world, mut steps) = (World::new(rng.fork()), 0);
    let _logs = logs.map(|level| logs::show(&world, level));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // State directories do not go through the host, so they are real. In memory, their syncs cost nothing.
        let state_dirs = TempDir::with_prefix_in("vltava-sim-", "/dev/shm").or_else(|_| TempDir::new())?;
        let mut simulation = Simulation::new(&world, Scenario::draw(&mut rng), state_dirs.path());
        let verdict = simulation.run();
        steps = simulation.steps();
        logs::without(|| drop(simulation));
        verdict
    }));
    let failure = outcome.map_or_else(|panic| Some(describe(&*panic)), |verdict| Some(verdict.err()?.to_string()));
    Report { seed, failure, time: world.now(), steps, digest: world.digest() }
}

/// Runs seeds on all cores, and passes on each report as it comes.
pub fn simulate_all(seeds: Range<u64>, each: impl FnMut(Report)) {
    let (seeds, (sender, reports)) = (&Mutex::new(seeds), mpsc::channel());
    let next = move || seeds.lock().ok()?.next();
    std::thread::scope(|scope| {
        for sender in vec![sender; std::thread::available_parallelism().map_or(1, NonZeroUsize::get)] {
            scope.spawn(move || std::iter::from_fn(next).try_for_each(|seed| sender.send(simulate(seed, None))));
        }
        reports.into_iter().for_each(each);
    });
}

fn describe(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    format!("a panic: {}", message.unwrap_or("of an unknown kind"))
}
