//! Pauses between retries.

use std::time::Duration;

/// Pauses that double up to a ceiling, spread by a fifth either way so that clients do not retry in step.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    ceiling: Duration,
    failures: u32,
}

impl Backoff {
    /// Starts at `first` and never grows past `ceiling`, jitter aside.
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self { first, ceiling, failures: 0 }
    }

    /// Counts a failure and gives the pause before the next try.
    pub fn next(&mut self, random: u64) -> Duration {
        let pause = self.first.saturating_mul(1 << self.failures.min(20)).min(self.ceiling);
        self.failures = self.failures.saturating_add(1);
        (pause / 1000).saturating_mul(800 + (random % 401) as u32)
    }

    /// Starts over, after a success.
    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_ceiling_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_millis(500));
        let pauses: Vec<_> = (0..5).map(|_| backoff.next(200).as_millis()).collect();
        assert_eq!(pauses, [100, 200, 400, 500, 500]);
        backoff.reset();
        assert_eq!(backoff.next(0).as_millis(), 80);
        assert_eq!(backoff.next(400).as_millis(), 240);
    }
}
