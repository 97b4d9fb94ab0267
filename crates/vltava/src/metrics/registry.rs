//! An application's instruments, by name and labels.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::catalog::Family;
use super::instruments::Kind;
use super::readings::Labels;
use super::{Counter, Gauge, Histogram, Instrument, Metrics, Part};
use crate::{Error, ErrorKind, Result};

/// What a histogram's samples add to its name.
const SUFFIXES: [&str; 3] = ["_bucket", "_sum", "_count"];

#[derive(Debug, Default)]
pub(crate) struct Registry(Mutex<Families>);

/// Each name's help, and its instruments.
type Families = BTreeMap<String, (String, BTreeMap<Labels, Kind>)>;

impl Registry {
    pub(crate) fn counter(&self, family: Family, labels: &[(&str, &str)]) -> Counter {
        match self.find(family, labels, || Kind::Counter(Counter::default())) {
            Kind::Counter(counter) => counter,
            _ => Counter::default(),
        }
    }

    pub(crate) fn part(&self, family: Family, labels: &[(&str, &str)]) -> Part {
        match self.find(family, labels, || Kind::Gauge(Gauge::default())) {
            Kind::Gauge(gauge) => Part::of(gauge),
            _ => Part::of(Gauge::default()),
        }
    }

    pub(crate) fn histogram(&self, family: Family, labels: &[(&str, &str)], bounds: &[f64]) -> Histogram {
        match self.find(family, labels, || Kind::Histogram(Histogram::new(bounds))) {
            Kind::Histogram(histogram) => histogram,
            _ => Histogram::new(bounds),
        }
    }

    /// Adds one of the user's.
    pub(crate) fn add(
        &self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
        Instrument(kind): Instrument,
    ) -> Result<()> {
        let (mut families, labels) = (self.lock(), super::readings::labels(labels));
        let others = families.get(name).map(|(_, others)| others);
        let problem = match () {
            _ if !is_name(name) || name.starts_with("vltava_") => {
                "a name has only letters, digits and `_`, and does not begin with a digit, `__` or `vltava_`"
            }
            _ if name.ends_with("_total") != matches!(kind, Kind::Counter(_)) => {
                "the names of counters end in `_total`, and no others do"
            }
            _ if SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) => {
                "`_bucket`, `_sum` and `_count` end the names of a histogram's samples"
            }
            _ if labels.keys().any(|label| !is_name(label) || ["application", "le"].contains(&&**label)) => {
                "a label is named as a metric is, and not `application` or `le`"
            }
            _ if others.is_some_and(|others| others.contains_key(&labels)) => "it exists with these labels",
            _ if others.is_some_and(|others| others.values().any(|other| other.name() != kind.name())) => {
                "it exists as another kind"
            }
            _ => {
                families.entry(name.into()).or_insert_with(|| (help.into(), BTreeMap::new())).1.insert(labels, kind);
                return Ok(());
            }
        };
        Err(Error::new(ErrorKind::Config, format!("cannot add the metric {name:?}: {problem}")))
    }

    pub(crate) fn read_into(&self, metrics: &mut Metrics) {
        for (name, (help, instruments)) in self.lock().iter() {
            for (labels, kind) in instruments {
                let mut add = |suffix, labels, value| metrics.add((name, help), kind.name(), suffix, labels, value);
                match kind {
                    Kind::Counter(counter) => add("", labels.clone(), counter.get() as f64),
                    Kind::Gauge(gauge) => add("", labels.clone(), gauge.get()),
                    Kind::Histogram(histogram) => {
                        let ((buckets, sum), [bucket_suffix, sum_suffix, count_suffix]) = (histogram.read(), SUFFIXES);
                        for &(bound, count) in &buckets {
                            let bound = ("le".into(), super::readings::number(bound));
                            add(bucket_suffix, labels.clone().into_iter().chain([bound]).collect(), count as f64);
                        }
                        add(sum_suffix, labels.clone(), sum);
                        add(count_suffix, labels.clone(), buckets.last().map_or(0.0, |&(_, count)| count as f64));
                    }
                }
            }
        }
    }

    fn find(&self, (name, help): Family, labels: &[(&str, &str)], make: impl FnOnce() -> Kind) -> Kind {
        let mut families = self.lock();
        let (_, instruments) = families.entry(name.into()).or_insert_with(|| (help.into(), BTreeMap::new()));
        instruments.entry(super::readings::labels(labels)).or_insert_with(make).clone()
    }

    fn lock(&self) -> MutexGuard<'_, Families> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && !name.starts_with("__")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
