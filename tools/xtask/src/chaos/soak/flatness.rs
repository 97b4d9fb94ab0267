//! The check of the resources: samples by period, and the last quarter of the run against the second.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub(super) const PERIODS: usize = 12;
/// The quarter before this one is the warm-up.
const EARLY: Range<usize> = PERIODS / 4..PERIODS / 2;
const LATE: Range<usize> = PERIODS * 3 / 4..PERIODS;
/// An instance holds most while it stands in for a dead one. This is that level, without the briefest peaks.
const PERCENTILE: usize = 90;

/// It may grow by `percent` or by `slack`, whichever is more.
struct Gauge {
    name: &'static str,
    percent: u64,
    slack: u64,
}

const GAUGES: [Gauge; 5] = [
    Gauge { name: "memory KiB", percent: 10, slack: 0 },
    Gauge { name: "open files", percent: 15, slack: 4 },
    Gauge { name: "threads", percent: 0, slack: 1 },
    Gauge { name: "disk KiB", percent: 20, slack: 0 },
    Gauge { name: "victim KiB", percent: 20, slack: 0 },
];

/// A reading of each of [`GAUGES`].
pub(super) type Sample = [u64; GAUGES.len()];

#[derive(Default)]
pub(super) struct Samples([Vec<Sample>; PERIODS]);

impl Samples {
    pub(super) fn add(&mut self, period: usize, sample: Sample) {
        self.0[period].push(sample);
    }

    pub(super) fn heading() -> String {
        row("to minute", GAUGES.iter().map(|gauge| gauge.name.to_string()))
    }

    pub(super) fn period(&self, period: usize, end: Duration) -> String {
        self.levels(&format!("{:.1}", end.as_secs_f64() / 60.0), &(period..period + 1))
    }

    /// The rows that the verdict rests on.
    pub(super) fn summary(&self) -> String {
        let limits = (0..GAUGES.len()).map(|gauge| cell(self.limit(gauge)));
        [self.levels("2nd quarter", &EARLY), self.levels("4th quarter", &LATE), row("limit", limits)].join("\n")
    }

    pub(super) fn audit(&self) -> Result<()> {
        let mut grown = Vec::new();
        for (gauge, Gauge { name, .. }) in GAUGES.iter().enumerate() {
            let (late, limit) = self.level(gauge, &LATE).zip(self.limit(gauge)).context("a quarter has no samples")?;
            if late > limit {
                grown.push(format!("{name} rose to {late}, past {limit}"));
            }
        }
        ensure!(grown.is_empty(), "not flat: {}", grown.join("; "));
        Ok(())
    }

    fn limit(&self, gauge: usize) -> Option<u64> {
        let Gauge { percent, slack, .. } = GAUGES[gauge];
        self.level(gauge, &EARLY).map(|early| early + slack.max(early * percent / 100))
    }

    fn level(&self, gauge: usize, periods: &Range<usize>) -> Option<u64> {
        let mut readings: Vec<_> = self.0[periods.clone()].iter().flatten().map(|sample| sample[gauge]).collect();
        readings.sort_unstable();
        readings.get(readings.len() * PERCENTILE / 100).copied()
    }

    fn levels(&self, label: &str, periods: &Range<usize>) -> String {
        row(label, (0..GAUGES.len()).map(|gauge| cell(self.level(gauge, periods))))
    }
}

fn cell(level: Option<u64>) -> String {
    level.map_or("-".into(), |level| level.to_string())
}

fn row(label: &str, cells: impl Iterator<Item = String>) -> String {
    cells.fold(format!("{label:>11}"), |row, cell| format!("{row}{cell:>12}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An hour in which one gauge reads `reading(second)`, and the others stand still.
    fn audit(gauge: usize, reading: impl Fn(u64) -> u64) -> Result<()> {
        let mut samples = Samples::default();
        for second in 0..3600 {
            let mut sample = [100; GAUGES.len()];
            sample[gauge] = reading(second);
            samples.add(second as usize * PERIODS / 3600, sample);
        }
        samples.audit()
    }

    #[test]
    fn a_warm_up_a_sawtooth_and_a_spike_are_flat() {
        audit(0, |second| second.min(800)).unwrap();
        audit(3, |second| 100 + second % 60).unwrap();
        audit(1, |second| if second == 3500 { 900 } else { 100 }).unwrap();
    }

    #[test]
    fn a_leak_is_named() {
        for (gauge, Gauge { name, .. }) in GAUGES.iter().enumerate() {
            let error = audit(gauge, |second| 100 + second / 30).unwrap_err().to_string();
            assert!(error.starts_with(&format!("not flat: {name} rose")), "{error}");
        }
    }

    #[test]
    fn no_samples_prove_nothing() {
        assert!(Samples::default().audit().is_err());
    }
}
