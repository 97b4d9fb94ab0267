//! One machine that runs the application, again and again.

use std::io::ErrorKind as IoErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use vltava::{App, ErrorKind, Running};
use vltava_host::{Task, block_on};

use crate::Verdict;
use crate::faults::Absence;
use crate::scenario::Scenario;
use crate::workload::Release;
use crate::world::{Death, Executor, Link, MemoryDisk, Process, Time, World};

/// As a service manager would restart a program that has failed.
const RETRY: Absence = Absence { down: Some(Duration::from_millis(500)), loses_state: false };
const UPGRADE: Absence = Absence { down: Some(Duration::ZERO), loses_state: false };
const FOR_GOOD: Absence = Absence { down: None, loses_state: false };

/// How a start or a close may fail if the broker is out of reach.
const OUTAGES: [ErrorKind; 2] = [ErrorKind::Kafka, ErrorKind::Timeout];

pub(super) struct Instance {
    pub(super) name: String,
    pub(super) link: Arc<Link>,
    world: Arc<World>,
    scenario: Arc<Scenario>,
    number: usize,
    state_dir: PathBuf,
    runs: u32,
    /// When the last fault that keeps it from the broker is over.
    disturbed_until: Time,
    starts_at: Option<Time>,
    run: Option<Run>,
}

struct Run {
    process: Arc<Process>,
    release: Release,
    resumes_at: Option<Time>,
    phase: Phase,
}

enum Phase {
    Starting { since: Time, start: Task<vltava::Result<Running>> },
    Running(Running),
    Closing { since: Time, running: Running, then: Absence },
}

impl Instance {
    pub(super) fn new(world: &Arc<World>, scenario: &Arc<Scenario>, number: usize, state_dirs: &Path) -> Self {
        let name = char::from(b'a' + number as u8).to_string();
        Self {
            state_dir: state_dirs.join(&name),
            name,
            link: Link::new(scenario.latency),
            world: world.clone(),
            scenario: scenario.clone(),
            number,
            runs: 0,
            disturbed_until: Time::ZERO,
            starts_at: None,
            run: None,
        }
    }

    pub(super) fn open(&mut self) {
        self.starts_at = Some(self.scenario.instances[self.number].at);
    }

    pub(super) fn retire(&mut self) {
        self.close(FOR_GOOD);
    }

    pub(super) fn due(&self) -> Option<Time> {
        self.run.as_ref().map_or(self.starts_at, |run| run.resumes_at.into_iter().chain(self.upgrades_at()).min())
    }

    fn upgrades_at(&self) -> Option<Time> {
        let is_old = self.run.as_ref()?.release == Release::First && self.running().is_some();
        self.scenario.instances[self.number].upgrades_at.filter(|_| is_old)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.running().is_some() || self.run.is_none() && self.starts_at.is_none()
    }

    /// Moves on to the next phase, if it is time to.
    pub(super) fn tend(&mut self, executor: &mut Executor) -> Verdict {
        let now = self.world.now();
        if self.upgrades_at().is_some_and(|at| at <= now) {
            self.close(UPGRADE);
        }
        let Some(run) = &mut self.run else {
            return if self.starts_at.take_if(|at| *at <= now).is_some() { self.start() } else { Ok(()) };
        };
        if let (Some(_), Phase::Running(running)) = (run.resumes_at.take_if(|at| *at <= now), &run.phase) {
            running.resume();
        }
        let is_over = match &run.phase {
            Phase::Starting { start, .. } => start.is_finished(),
            Phase::Running(running) | Phase::Closing { running, .. } => !running.is_running(),
        };
        let Some(run) = self.run.take_if(|_| is_over) else { return Ok(()) };
        let (since, outcome, absence) = match run.phase {
            Phase::Starting { since, start } => match block_on(start).ok_or("a start was cancelled")? {
                Ok(running) => {
                    self.run = Some(Run { phase: Phase::Running(running), ..run });
                    return Ok(());
                }
                Err(error) => (since, Err(error), RETRY),
            },
            Phase::Running(running) => {
                executor.kill(&run.process, Death::Noticed);
                let why = running.close().err().map_or("for no reason".into(), |error| error.to_string());
                return Err(format!("{} stopped by itself: {why}", run.process.name).into());
            }
            Phase::Closing { since, running, then } => {
                executor.kill(&run.process, Death::Noticed);
                (since, running.close(), then)
            }
        };
        executor.kill(&run.process, Death::Noticed);
        match outcome {
            Ok(()) => tracing::info!("{} has closed", run.process.name),
            Err(error) if since <= self.disturbed_until && OUTAGES.contains(&error.kind()) => {
                tracing::info!("{} could not start or close during an outage: {error}", run.process.name);
            }
            Err(error) if run.release != self.scenario.release_at(now) && error.kind() == ErrorKind::Incompatible => {
                tracing::info!("{} was overtaken by the second release: {error}", run.process.name);
            }
            Err(error) => return Err(format!("{} could not start or close: {error}", run.process.name).into()),
        }
        self.leave(absence)
    }

    fn start(&mut self) -> Verdict {
        self.runs += 1;
        let name = format!("{}{}", self.name, self.runs);
        let release = self.scenario.release_at(self.world.now());
        tracing::info!("{name} starts as {release:?}");
        let threads = self.scenario.instances[self.number].threads;
        let config = self.scenario.settings.config(&self.name);
        let config = config.set("state.dir", self.state_dir.display()).set("num.stream.threads", threads);
        let app = App::new(self.scenario.workload.topology(release)?, config)?;
        let process = Process::start(&self.world, name, &self.link, MemoryDisk::default());
        let host = process.host();
        let start = process.host().spawn_thread("main", || app.start_on(host))?;
        let phase = Phase::Starting { since: self.world.now(), start };
        self.run = Some(Run { process, release, resumes_at: None, phase });
        Ok(())
    }

    fn leave(&mut self, absence: Absence) -> Verdict {
        self.starts_at = absence.down.map(|down| self.world.now() + down);
        match absence.loses_state.then(|| std::fs::remove_dir_all(&self.state_dir)) {
            Some(Err(error)) if error.kind() != IoErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn crash(&mut self, executor: &mut Executor, death: Death, absence: Absence) -> Verdict {
        let Some(run) = self.run.take() else { return Ok(()) };
        executor.kill(&run.process, death);
        crate::logs::without(|| drop(run));
        self.leave(absence)
    }

    pub(super) fn close(&mut self, then: Absence) {
        self.run = self.run.take().map(|run| match run.phase {
            Phase::Running(running) => {
                running.request_close();
                Run { phase: Phase::Closing { since: self.world.now(), running, then }, ..run }
            }
            _ => run,
        });
    }

    pub(super) fn suspend(&mut self, until: Time) {
        if let Some(Run { phase: Phase::Running(running), resumes_at, .. }) = &mut self.run {
            running.pause();
            *resumes_at = Some(until);
        }
    }

    /// Its handle, unless it is down, or on its way up or down.
    pub(super) fn running(&self) -> Option<&Running> {
        match &self.run.as_ref()?.phase {
            Phase::Running(running) => Some(running),
            Phase::Starting { .. } | Phase::Closing { .. } => None,
        }
    }

    /// Notes that it may not reach the broker before a time, or before a request that was sent by then has timed out.
    pub(super) fn disturb(&mut self, until: Time) -> &Self {
        self.disturbed_until = self.disturbed_until.max(until + self.scenario.settings.timeouts.request);
        self
    }

    pub(super) fn pause(&self, until: Time) {
        self.run.as_ref().inspect(|run| run.process.pause(until));
    }

    pub(super) fn pause_any_thread(&self, executor: &mut Executor, until: Time) {
        if let Some(thread) = self.run.as_ref().and_then(|run| executor.pause_any_thread(&run.process, until)) {
            tracing::info!("{thread} is paused");
        }
    }
}
