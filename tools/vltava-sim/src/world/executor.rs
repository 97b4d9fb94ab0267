//! Runs every process's futures, one poll at a time, in an order that is drawn from the seed.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use vltava_host::ThreadBody;

use super::clock::Alarm;
use super::{Death, Process, Time, World, lock};

/// A future that a process has spawned.
pub(super) struct Newborn {
    pub(super) process: Arc<Process>,
    /// The name of its own thread. Without one, it shares the process's I/O thread.
    pub(super) thread: Option<String>,
    pub(super) body: ThreadBody,
}

struct Thread {
    process: Arc<Process>,
    label: Arc<str>,
    paused_until: Cell<Time>,
}

struct Job {
    thread: Rc<Thread>,
    future: Pin<Box<dyn Future<Output = ()>>>,
    waker: Waker,
    /// Wakes it at the end of a pause.
    thaw: Option<Alarm>,
}

/// The jobs that have been woken, by number. Being a set, it forgets in which order.
type Ready = Arc<Mutex<BTreeSet<u64>>>;

struct JobWaker {
    number: u64,
    ready: Ready,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        lock(&self.ready).insert(self.number);
    }
}

pub(crate) struct Executor {
    world: Arc<World>,
    jobs: BTreeMap<u64, Job>,
    ready: Ready,
    /// By process number.
    io_threads: BTreeMap<u64, Rc<Thread>>,
    jobs_made: u64,
    steps: u64,
}

impl Executor {
    pub(crate) fn new(world: &Arc<World>) -> Self {
        let (jobs, io_threads) = Default::default();
        Self { world: world.clone(), jobs, ready: Ready::default(), io_threads, jobs_made: 0, steps: 0 }
    }

    /// How many polls there have been.
    pub(crate) fn steps(&self) -> u64 {
        self.steps
    }

    /// Polls one future. If none is ready, it lets time pass instead, but not beyond `limit`.
    pub(crate) fn step(&mut self, limit: Time) {
        self.adopt();
        self.world.clock.ring();
        let Some(number) = self.choose() else { return self.world.clock.skip(limit) };
        let Some(job) = self.jobs.get_mut(&number) else { return };
        let paused_until = job.thread.paused_until.get().max(job.thread.process.paused_until());
        if paused_until > self.world.now() {
            let _ = job.thaw.insert(self.world.clock.alarm(paused_until)).check(&job.waker);
            return;
        }
        self.steps += 1;
        self.world.clock.read();
        self.world.record(number);
        *lock(&self.world.running) = Some(job.thread.label.clone());
        if job.future.as_mut().poll(&mut Context::from_waker(&job.waker)).is_ready() {
            self.jobs.remove(&number);
        }
        *lock(&self.world.running) = None;
    }

    /// Ends a process where it stands: none of its futures is polled again.
    pub(crate) fn kill(&mut self, process: &Process, death: Death) {
        process.die(death);
        self.adopt();
        self.io_threads.remove(&process.number);
        self.jobs.retain(|_, job| job.thread.process.number != process.number);
        self.adopt();
    }

    /// Stops one of a process's threads until a time, and gives its name.
    pub(crate) fn pause_any_thread(&mut self, process: &Process, until: Time) -> Option<Arc<str>> {
        let threads =
            self.jobs.values().map(|job| &job.thread).filter(|thread| thread.process.number == process.number);
        let by_label: BTreeMap<_, _> = threads.map(|thread| (&thread.label, thread)).collect();
        let thread = self.world.rng().choice(by_label.into_values())?;
        thread.paused_until.set(until.max(thread.paused_until.get()));
        Some(thread.label.clone())
    }

    fn choose(&self) -> Option<u64> {
        let mut ready = lock(&self.ready);
        let number = *self.world.rng().choice(ready.iter())?;
        ready.take(&number)
    }

    fn adopt(&mut self) {
        let newborn = std::mem::take(&mut *lock(&self.world.newborn));
        for Newborn { process, thread, body } in newborn.into_iter().filter(|job| job.process.is_alive()) {
            let new_thread = |name: &str| {
                let label = format!("{} {}", process.name, name.trim_start_matches("vltava-")).into();
                Rc::new(Thread { process: process.clone(), label, paused_until: Cell::default() })
            };
            let thread = match thread {
                Some(name) => new_thread(&name),
                None => self.io_threads.entry(process.number).or_insert_with(|| new_thread("io")).clone(),
            };
            self.jobs_made += 1;
            let waker = Waker::from(Arc::new(JobWaker { number: self.jobs_made, ready: self.ready.clone() }));
            waker.wake_by_ref();
            self.jobs.insert(self.jobs_made, Job { thread, future: body(), waker, thaw: None });
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // A future may spawn another as it is dropped, and whatever stayed in the world would keep the world alive.
        self.jobs.values().for_each(|job| job.thread.process.die(Death::Silent));
        self.jobs.clear();
        let newborn = std::mem::take(&mut *lock(&self.world.newborn));
        drop(newborn);
    }
}
