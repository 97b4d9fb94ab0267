//! Machines that exist only in memory, all on the caller's thread. Nothing here knows what runs on them.
//!
//! Every choice comes from one generator, and the order in which tasks are woken decides nothing. So a seed fixes all
//! that happens.

mod clock;
mod disk;
mod executor;
mod network;
mod pipe;
mod process;
mod wiretap;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fastrand::Rng;

pub(crate) use self::clock::Time;
pub(crate) use self::disk::MemoryDisk;
pub(crate) use self::executor::Executor;
pub(crate) use self::network::{Direction, Link, Mishap};
pub(crate) use self::process::{Death, FIRST_UNIX_MILLIS, Process};
pub(crate) use self::wiretap::Api;
use self::{clock::Clock, executor::Newborn, network::Listeners};

/// What all simulated machines share.
pub(crate) struct World {
    clock: Arc<Clock>,
    rng: Mutex<Rng>,
    listeners: Listeners,
    /// Spawned, and not yet taken in by the executor.
    newborn: Mutex<Vec<Newborn>>,
    /// The thread that is being polled.
    running: Mutex<Option<Arc<str>>>,
    digest: Mutex<DefaultHasher>,
}

impl World {
    pub(crate) fn new(mut rng: Rng) -> Arc<Self> {
        Arc::new(Self {
            clock: Clock::new(Duration::from_micros(rng.u64(1..=20))),
            rng: Mutex::new(rng),
            listeners: Listeners::default(),
            newborn: Mutex::default(),
            running: Mutex::default(),
            digest: Mutex::default(),
        })
    }

    /// The time, for an onlooker: unlike a process's look at its clock, this takes none.
    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    /// The process and thread that are running, if any.
    pub(crate) fn running(&self) -> Option<Arc<str>> {
        lock(&self.running).clone()
    }

    /// Sums up who ran when, and every byte that was sent.
    pub(crate) fn digest(&self) -> u64 {
        lock(&self.digest).finish()
    }

    pub(crate) fn rng(&self) -> MutexGuard<'_, Rng> {
        lock(&self.rng)
    }

    fn record(&self, event: impl Hash) {
        (self.now(), event).hash(&mut *lock(&self.digest));
    }
}

/// A duration of so many milliseconds.
pub(crate) fn draw_millis(rng: &mut Rng, range: RangeInclusive<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

/// One of the choices, each as likely as the others.
pub(crate) fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// Only one thread ever locks, but a `Machine` must be fit for several.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
