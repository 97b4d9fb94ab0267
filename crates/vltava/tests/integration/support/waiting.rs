//! Waiting for conditions, and never for ever.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(40);

/// Waits until `condition` holds.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "the condition did not hold within {DEADLINE:?}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A number that a test shares with its operators and its proxy.
#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// Adds, and gives the number from before.
    pub(crate) fn add(&self, more: usize) -> usize {
        self.0.fetch_add(more, SeqCst)
    }

    pub(crate) fn raise_to(&self, least: usize) {
        self.0.fetch_max(least, SeqCst);
    }
}

/// Holds up the threads that come to it until the test opens it.
#[derive(Clone, Default)]
pub(crate) struct Gate {
    arrivals: Counter,
    openings: Counter,
}

impl Gate {
    pub(crate) fn pass(&self) {
        self.arrivals.add(1);
        eventually(|| self.openings.get() > 0);
    }

    #[track_caller]
    pub(crate) fn await_arrival(&self) {
        eventually(|| self.arrivals.get() > 0);
    }

    pub(crate) fn open(&self) {
        self.openings.add(1);
    }
}

/// Ends the whole run, naming the test, unless it is dropped in time. Nothing else can stop a call that hangs.
pub(super) struct Watchdog {
    _alive: mpsc::Sender<()>,
}

impl Watchdog {
    pub(super) fn start() -> Self {
        let (test, (alive, dropped)) = (test_name(), mpsc::channel());
        thread::spawn(move || {
            if dropped.recv_timeout(4 * DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
                // The harness would capture `eprintln!`, and never show it.
                let _ = writeln!(std::io::stderr(), "\n{test} hangs");
                std::process::exit(1);
            }
        });
        Self { _alive: alive }
    }
}

/// The harness names each test's thread after the test.
pub(super) fn test_name() -> String {
    thread::current().name().unwrap().into()
}
