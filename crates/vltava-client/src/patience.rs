//! When to try again, and when to give up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use vltava_host::Backoff;

use crate::{Error, Result};

/// A new topic takes a moment to reach every broker. One that stays unknown for longer does not exist.
const UNKNOWN_TOPIC_LIMIT: Duration = Duration::from_secs(5);

/// How often a client has met each kind of failure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Failures(Arc<[AtomicU64; 3]>);

impl Failures {
    fn add(&self, error: &Error) {
        let kind = match error {
            Error::Unreachable { .. } => 0,
            Error::Refused { .. } => 1,
            _ => 2,
        };
        self.0[kind].fetch_add(1, Relaxed);
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        ["unreachable", "refused", "other"].into_iter().zip(self.0.iter().map(|count| count.load(Relaxed)))
    }
}

/// Follows a run of failures. The limit counts from the first of them, so a process that was frozen for an hour does
/// not give up on waking.
#[derive(Clone, Debug)]
pub(crate) struct Patience {
    failures: Failures,
    backoff: Backoff,
    limit: Duration,
    failing_since: Option<Instant>,
    unknown_since: Option<Instant>,
    retry_at: Option<Instant>,
}

impl Patience {
    pub(crate) fn new(backoff: Backoff, limit: Duration) -> Self {
        Self { failures: Failures::default(), backoff, limit, failing_since: None, unknown_since: None, retry_at: None }
    }

    pub(crate) fn counted_in(self, failures: &Failures) -> Self {
        Self { failures: failures.clone(), ..self }
    }

    /// Schedules the next try, or gives the error back if there should be none.
    pub(crate) fn fail(&mut self, error: Error, now: Instant, random: u64) -> Result<()> {
        if !error.is_retriable() {
            self.failures.add(&error);
            self.reset();
            return Err(error);
        }
        self.fail_anyway(error, now, random)
    }

    /// As [`Patience::fail`], for an error that the caller knows how to get past.
    pub(crate) fn fail_anyway(&mut self, error: Error, now: Instant, random: u64) -> Result<()> {
        self.failures.add(&error);
        let after = now - *self.failing_since.get_or_insert(now);
        self.unknown_since = matches!(error, Error::UnknownTopic { .. }).then(|| self.unknown_since.unwrap_or(now));
        if after >= self.limit || self.unknown_since.is_some_and(|since| now - since >= UNKNOWN_TOPIC_LIMIT) {
            let missing = self.unknown_since.is_some();
            self.reset();
            return Err(if missing { error } else { Error::GaveUp { after, last: Box::new(error) } });
        }
        if after < Duration::from_secs(2) {
            tracing::debug!("{error}; trying again");
        } else {
            tracing::warn!("{error}; trying again");
        }
        self.retry_at = Some(now + self.backoff.next(random).min(self.limit - after));
        Ok(())
    }

    /// Ends the run of failures.
    pub(crate) fn reset(&mut self) {
        self.backoff.reset();
        (self.failing_since, self.unknown_since, self.retry_at) = (None, None, None);
    }

    /// The end of the current pause, if `now` is within one.
    pub(crate) fn waits_until(&self, now: Instant) -> Option<Instant> {
        self.retry_at.filter(|&at| at > now)
    }
}

#[cfg(test)]
mod tests {
    use vltava_wire::ErrorCode;

    use super::*;

    /// Fails with `error` at each retry until patience runs out.
    fn outlast(error: Error) -> (Duration, Error) {
        let second = Duration::from_secs(1);
        let mut patience = Patience::new(Backoff::new(second / 10, second), 60 * second);
        let start = Instant::now();
        let mut now = start;
        loop {
            match patience.fail(error.clone(), now, 200) {
                Ok(()) => now = patience.waits_until(now).unwrap(),
                Err(error) => return (now - start, error),
            }
        }
    }

    #[test]
    fn each_kind_of_failure_gets_its_own_time() {
        let (after, error) = outlast(Error::refused("x", ErrorCode::LEADER_NOT_AVAILABLE));
        assert_eq!(after.as_secs(), 60);
        assert!(error.to_string().starts_with("gave up after 60.0s: x: the partition has no leader"), "{error}");
        assert_eq!(outlast(Error::UnknownTopic { topic: "t".into() }).0.as_secs(), 5);
        assert_eq!(outlast(Error::refused("x", ErrorCode::TOPIC_AUTHORIZATION_FAILED)).0, Duration::ZERO);
    }
}
