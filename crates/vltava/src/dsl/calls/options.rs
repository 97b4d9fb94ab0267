//! The options of an async step.

use std::time::Duration;

use vltava_host::Backoff;

use crate::task::Terms;
use crate::{Named, OnError};

const MOST_AT_ONCE: usize = 1 << 15;
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// An async step's name and options. Wherever one is expected, a name alone gives the defaults.
///
/// Records that are waiting at a commit are kept in a store of that name, so it must not change while any are.
#[derive(Clone, Debug)]
#[must_use]
pub struct Calls {
    pub(super) name: Named,
    pub(super) terms: Terms,
}

impl Calls {
    /// Up to 100 calls at once, each with 30 seconds for each of three tries.
    pub fn named(name: impl Into<Named>) -> Self {
        let backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
        let timeout = Duration::from_secs(30);
        let terms =
            Terms { concurrency: 100, batch: 1, timeout, retries: 2, backoff, on_error: None, keeps_order: true };
        Self { name: name.into(), terms }
    }

    /// How many calls each task may have under way, from 1 to 32,768. One that waits to be tried again counts.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.terms.concurrency = calls.clamp(1, MOST_AT_ONCE);
        self
    }

    /// How long one try may take. Its future is then dropped.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout = timeout.min(LONGEST);
        self
    }

    /// How many more times a call is tried after an error or a timeout.
    pub fn retries(mut self, retries: u32) -> Self {
        self.terms.retries = retries;
        self
    }

    /// The first pause between tries, and the longest. Each is twice the last. The defaults are 100 ms and 10 s.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.terms.backoff = Backoff::new(first, longest.min(LONGEST));
        self
    }

    /// What becomes of a record whose last try has failed, in place of `processing.exception.handler`.
    pub fn on_error(mut self, policy: OnError) -> Self {
        self.terms.on_error = Some(policy);
        self
    }

    /// Keeps only each key's results in order, so that one slow call holds up no other key.
    ///
    /// The clocks of the operators that follow wait for the oldest call, so being overtaken makes no record late.
    /// Other inputs and schedules do not wait.
    pub fn in_key_order(mut self) -> Self {
        self.terms.keeps_order = false;
        self
    }

    pub(super) fn in_batches_of(mut self, records: usize) -> Self {
        self.terms.batch = records.clamp(1, MOST_AT_ONCE);
        self
    }
}

impl From<&str> for Calls {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}
