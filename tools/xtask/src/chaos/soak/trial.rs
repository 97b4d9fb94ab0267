//! The course of a soak: rounds of a kill and a restart, while events flow and the instances are watched.

use std::ffi::OsStr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use super::flatness::{PERIODS, Samples};
use super::ledger::Ledger;
use super::load::Load;
use super::usage;
use crate::chaos::instance::Instance;
use crate::chaos::{PATIENCE, Run};
use crate::process;

/// The least memory and frequent checkpoints, so that the caches are full and the files turn over early in the run.
const SETTINGS: &str = "
    processing.guarantee=exactly_once_v2
    memory.max.bytes=8388608
    num.stream.threads=1
    num.standby.replicas=1
    commit.interval.ms=1000
    linger.ms=500
    session.timeout.ms=5000
    heartbeat.interval.ms=500
    state.checkpoint.interval.ms=5000
    state.cleanup.delay.ms=5000
    socket.connection.setup.timeout.ms=30000
";

const SURVIVOR: usize = 0;
/// It keeps its state directory through every kill, so whatever crashes leave there adds up.
const VICTIM: usize = 1;
const FORGETFUL: usize = 2;

/// An instance comes back before the group has missed it, or after the others have taken its work.
const BRIEF_MS: Range<u64> = 0..500;
const LONG_MS: Range<u64> = 12_000..15_000;
/// Who is killed, whether its state directory is lost, and for how long. Each quarter of a run has much the same mix.
const KILLS: [(usize, bool, Range<u64>); 5] = [
    (FORGETFUL, true, LONG_MS),
    (VICTIM, false, BRIEF_MS),
    (FORGETFUL, false, LONG_MS),
    (VICTIM, false, LONG_MS),
    (FORGETFUL, true, BRIEF_MS),
];
/// How long events flow before a kill, and again after the restart.
const CALM_MS: Range<u64> = 7000..10_000;
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const AUDIT_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Trial<'a> {
    load: Load,
    instances: Vec<Instance<'a>>,
    random: Rng,
    length: Duration,
    /// When the events began to flow.
    began: Option<Instant>,
    samples: Samples,
    next_sample: Instant,
    period: usize,
}

impl<'a> Trial<'a> {
    pub(super) fn start(
        run: &'a Run,
        bootstrap: &str,
        class_path: &OsStr,
        seed: u64,
        length: Duration,
    ) -> Result<Self> {
        let load = Load::start(run, bootstrap, class_path, seed)?;
        let instances = [SURVIVOR, VICTIM, FORGETFUL].map(|index| Instance::start(run, index + 1, bootstrap, SETTINGS));
        Ok(Self {
            load,
            instances: instances.into_iter().collect::<Result<_>>()?,
            random: Rng::with_seed(seed),
            length,
            began: None,
            samples: Samples::default(),
            next_sample: Instant::now(),
            period: 0,
        })
    }

    pub(super) fn perform(mut self) -> Result<()> {
        self.settle(Ledger::audit_table)?;
        println!("{}", Samples::heading());
        self.began = Some(Instant::now());
        self.load.begin();

        let (mut kills, mut lost_disks) = (0, 0);
        for (index, loses_disk, downtime) in KILLS.into_iter().cycle() {
            self.flow(CALM_MS)?;
            if self.period == PERIODS {
                break;
            }
            self.crash(index, loses_disk, downtime)?;
            (kills, lost_disks) = (kills + 1, lost_disks + u32::from(loses_disk));
            self.flow(CALM_MS)?;
            // Later updates would cover a wrong row.
            self.settle(Ledger::audit_table)?;
        }
        println!("{}", self.samples.summary());

        self.load.close_windows()?;
        self.settle(|ledger| ledger.audit_debts(Duration::ZERO).and_then(|()| ledger.audit_table()))?;
        self.instances.iter_mut().try_for_each(Instance::stop)?;
        self.load.finish()?;
        let Ledger { events, results, .. } = &self.load.ledger;
        let results = Vec::from_iter(results.iter().map(|(operator, count)| format!("{count} {operator}"))).join(", ");
        println!(
            "exact: {events} events, {kills} kills, {lost_disks} with the state directory lost; results: {results}"
        );
        self.samples.audit()?;
        println!("flat: memory, open files, threads and disk");
        Ok(())
    }

    fn crash(&mut self, index: usize, loses_disk: bool, downtime: Range<u64>) -> Result<()> {
        let instance = &mut self.instances[index];
        instance.kill();
        instance.mark_log("killed")?;
        if loses_disk {
            instance.lose_disk()?;
        }
        self.flow(downtime)?;
        self.instances[index].spawn()
    }

    /// Lets events flow for some time in this range.
    fn flow(&mut self, millis: Range<u64>) -> Result<()> {
        process::watch(Duration::from_millis(self.random.u64(millis)), || {
            self.load.feed().and_then(|()| self.watch())
        })?;
        self.load.ledger.audit_debts(PATIENCE)
    }

    /// Holds the input back until `audit` passes, and fails with its verdict if it never does.
    fn settle(&mut self, audit: impl Fn(&Ledger) -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            process::watch(AUDIT_INTERVAL, || self.watch())?;
            let verdict = audit(&self.load.ledger);
            if verdict.is_ok() || Instant::now() >= deadline {
                return verdict;
            }
        }
    }

    fn watch(&mut self) -> Result<()> {
        self.instances.iter_mut().filter(|instance| instance.is_up()).try_for_each(Instance::check)?;
        self.load.follow()?;
        let Some(began) = self.began else { return Ok(()) };
        while self.period < PERIODS && began.elapsed() >= self.period_end() {
            println!("{}", self.samples.period(self.period, self.period_end()));
            self.period += 1;
        }
        if self.period < PERIODS && Instant::now() >= self.next_sample {
            self.next_sample = Instant::now() + SAMPLE_INTERVAL;
            self.sample()?;
        }
        Ok(())
    }

    fn period_end(&self) -> Duration {
        self.length * (self.period as u32 + 1) / PERIODS as u32
    }

    fn sample(&mut self) -> Result<()> {
        let process = self.instances[SURVIVOR].process_id()?;
        let disk = |index: usize| usage::disk_kib(&self.instances[index].state_dir());
        let (memory, files) = (usage::resident_kib(process)?, usage::open_files(process)?);
        self.samples.add(self.period, [memory, files, usage::threads(process)?, disk(SURVIVOR)?, disk(VICTIM)?]);
        Ok(())
    }
}
