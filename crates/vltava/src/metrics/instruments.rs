//! What is changed by the code that is measured. Clones share one value, and any thread may change it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A number that only rises.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Raises it.
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    /// Where it stands.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A number that rises and falls.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Arc<AtomicU64>);

impl Gauge {
    /// Replaces its value.
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// Raises it, or with a negative amount lowers it.
    pub fn add(&self, amount: f64) {
        self.0.update(Relaxed, Relaxed, |bits| (f64::from_bits(bits) + amount).to_bits());
    }

    /// Where it stands.
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

/// One owner's part of a gauge that is a sum. It is taken away when the owner goes.
#[derive(Debug)]
pub(crate) struct Part {
    whole: Gauge,
    own: u64,
}

impl Part {
    pub(crate) fn of(whole: Gauge) -> Self {
        Self { whole, own: 0 }
    }

    pub(crate) fn set(&mut self, value: u64) {
        if value != self.own {
            self.whole.add(value as f64 - std::mem::replace(&mut self.own, value) as f64);
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Counts values by the ranges that they fall in.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// Each range's highest value, and its count.
    buckets: Arc<[(f64, AtomicU64)]>,
    sum: Gauge,
}

impl Histogram {
    /// Its ranges end at these values, and the last at infinity.
    pub fn new(bounds: &[f64]) -> Self {
        let mut bounds = Vec::from_iter(bounds.iter().copied().filter(|bound| bound.is_finite()));
        bounds.sort_by(f64::total_cmp);
        bounds.dedup();
        let buckets = bounds.into_iter().chain([f64::INFINITY]).map(|bound| (bound, 0.into())).collect();
        Self { buckets, sum: Gauge::default() }
    }

    /// Counts a value, unless it is not a number.
    pub fn observe(&self, value: f64) {
        self.observe_many(value, 1);
    }

    pub(crate) fn observe_many(&self, value: f64, times: u64) {
        if let Some((_, count)) = self.buckets.iter().find(|(bound, _)| value <= *bound) {
            count.fetch_add(times, Relaxed);
            self.sum.add(value * times as f64);
        }
    }

    /// Each bound with the number of values up to it, and the sum of all.
    pub(super) fn read(&self) -> (Vec<(f64, u64)>, f64) {
        let cumulative = self.buckets.iter().scan(0, |total, (bound, count)| {
            *total += count.load(Relaxed);
            Some((*bound, *total))
        });
        (cumulative.collect(), self.sum.get())
    }
}

/// Any of the three, for [`App::measure`](crate::App::measure). A reference to one converts to this.
#[derive(Clone, Debug)]
pub struct Instrument(pub(super) Kind);

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Counter(Counter),
    Gauge(Gauge),
    Histogram(Histogram),
}

impl Kind {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Counter(_) => "counter",
            Self::Gauge(_) => "gauge",
            Self::Histogram(_) => "histogram",
        }
    }
}

macro_rules! instruments {
    ($($kind:ident),*) => {$(
        impl From<&$kind> for Instrument {
            fn from(instrument: &$kind) -> Self {
                Self(Kind::$kind(instrument.clone()))
            }
        }
    )*};
}

instruments!(Counter, Gauge, Histogram);
