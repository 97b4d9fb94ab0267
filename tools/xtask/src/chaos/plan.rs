//! What a seed decides: how the instances are set up, and what happens to them and to the brokers.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

pub(super) const BROKERS: usize = 3;
const SESSION_MS: u64 = 3000;
const TRANSACTION_MS: u64 = 5000;
const FAULTS: [Fault; 5] =
    [Fault::Kill, Fault::LoseDisk, Fault::Stop, Fault::PausePastSession, Fault::PausePastTransaction];
const STEPS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Kill,
    /// A kill, after which the state directory is gone.
    LoseDisk,
    /// SIGTERM.
    Stop,
    /// It wakes outside the group, perhaps with a transaction that it could still commit.
    PausePastSession,
    PausePastTransaction,
}

/// One fault of one instance.
#[derive(Debug)]
pub(super) struct Step {
    /// Whether to wait first until output is flowing. If not, the fault tends to meet a rebalance or a restore.
    pub(super) awaits_output: bool,
    pub(super) after: Duration,
    pub(super) fault: Fault,
    pub(super) lasts: Duration,
}

/// A broker's death.
pub(super) struct Outage {
    pub(super) after: Duration,
    pub(super) broker: usize,
    pub(super) lasts: Duration,
}

pub(super) struct Plan {
    pub(super) seed: u64,
    /// One for each instance. They and the outages run side by side.
    pub(super) scripts: Vec<Vec<Step>>,
    pub(super) outages: Vec<Outage>,
    standbys: u64,
    is_static: bool,
    threads: u32,
    commit_ms: u32,
    checkpoint_ms: u32,
}

impl Plan {
    pub(super) fn draw(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        // Every run has each kind of fault.
        let mut faults = FAULTS.to_vec();
        faults.resize_with(STEPS * random.usize(2..=3), || FAULTS[random.usize(..FAULTS.len())]);
        random.shuffle(&mut faults);
        Self {
            seed,
            scripts: faults.chunks(STEPS).map(|own| own.iter().map(|&fault| step(fault, random)).collect()).collect(),
            outages: (0..random.usize(1..=2)).map(|_| outage(random)).collect(),
            // Any four seeds in a row have each combination of these two.
            standbys: seed % 2,
            is_static: seed % 4 >= 2,
            threads: random.u32(1..=2),
            commit_ms: if random.bool() { 100 } else { 400 },
            checkpoint_ms: if random.u32(..4) > 0 { 500 } else { 60_000 },
        }
    }

    /// The properties of the instance with this number.
    pub(super) fn settings(&self, number: usize) -> String {
        let Self { standbys, threads, commit_ms, checkpoint_ms, .. } = self;
        let identity = if self.is_static { format!("group.instance.id=instance-{number}") } else { String::new() };
        // The short linger puts records in the logs well before their transaction ends.
        format!(
            "processing.guarantee=exactly_once_v2
             num.standby.replicas={standbys}
             num.stream.threads={threads}
             commit.interval.ms={commit_ms}
             state.checkpoint.interval.ms={checkpoint_ms}
             session.timeout.ms={SESSION_MS}
             transaction.timeout.ms={TRANSACTION_MS}
             state.cleanup.delay.ms=4000
             linger.ms=10
             repartition.purge.interval.ms=2000
             topic.segment.ms=5000
             socket.connection.setup.timeout.ms=30000
             {identity}
            "
        )
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { standbys, threads, commit_ms, checkpoint_ms, .. } = self;
        let membership = if self.is_static { "static" } else { "dynamic" };
        write!(f, "{} {membership} members, {threads} thread(s) each, {standbys} standby(s), ", self.scripts.len())?;
        write!(f, "commits every {commit_ms} ms, checkpoints every {checkpoint_ms} ms")
    }
}

fn step(fault: Fault, random: &mut Rng) -> Step {
    let lasts = match fault {
        Fault::PausePastSession => SESSION_MS + 300..TRANSACTION_MS,
        Fault::PausePastTransaction => TRANSACTION_MS + 600..TRANSACTION_MS + 1500,
        // It comes back either before the group has missed it, or after.
        _ if random.bool() => 0..500,
        _ => SESSION_MS..SESSION_MS + 1000,
    };
    Step { awaits_output: random.u32(..4) > 0, after: millis(random, 300..3000), fault, lasts: millis(random, lasts) }
}

fn outage(random: &mut Rng) -> Outage {
    Outage { after: millis(random, 2000..6000), broker: random.usize(..BROKERS), lasts: millis(random, 0..2000) }
}

fn millis(random: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(random.u64(range))
}
