//! All metrics at one moment.

use std::collections::BTreeMap;
use std::fmt;

use super::catalog;

pub(super) type Labels = BTreeMap<String, String>;

/// An instance's metrics at one moment. It displays in Prometheus's text format, with the label `application` added.
#[derive(Clone, Debug)]
pub struct Metrics {
    application_id: String,
    families: BTreeMap<String, Family>,
}

#[derive(Clone, Debug)]
struct Family {
    help: String,
    kind: &'static str,
    samples: Vec<Sample>,
}

/// One line of [`Metrics`]. A histogram has several, as in Prometheus: `_bucket`, `_sum` and `_count`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The metric's name.
    pub name: String,
    /// What tells it from others of that name.
    pub labels: BTreeMap<String, String>,
    /// Its value.
    pub value: f64,
}

impl Metrics {
    /// Every sample, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.families.values().flat_map(|family| &family.samples)
    }

    /// The sum of the samples that have this name and at least these labels, if there are any.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let has =
            |sample: &Sample, (label, value): &(&str, &str)| sample.labels.get(*label).is_some_and(|it| it == value);
        let wanted = self.iter().filter(|sample| sample.name == name && labels.iter().all(|label| has(sample, label)));
        wanted.map(|sample| sample.value).reduce(|sum, value| sum + value)
    }

    pub(crate) fn new(application_id: &str) -> Self {
        Self { application_id: application_id.into(), families: BTreeMap::new() }
    }

    /// Adds a counter or a gauge of ours that is kept outside the registry.
    pub(crate) fn push(&mut self, family: catalog::Family, pairs: &[(&str, &str)], value: u64) {
        let kind = if family.0.ends_with("_total") { "counter" } else { "gauge" };
        self.add(family, kind, "", labels(pairs), value as f64);
    }

    pub(super) fn add(
        &mut self,
        (name, help): (&str, &str),
        kind: &'static str,
        suffix: &str,
        labels: Labels,
        value: f64,
    ) {
        let family = self.families.entry(name.into());
        let family = family.or_insert_with(|| Family { help: help.into(), kind, samples: Vec::new() });
        family.samples.push(Sample { name: format!("{name}{suffix}"), labels, value });
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |text: &str| text.replace('\\', r"\\").replace('\n', r"\n");
        for (name, Family { help, kind, samples }) in &self.families {
            writeln!(f, "# HELP {name} {}\n# TYPE {name} {kind}", escape(help))?;
            for Sample { name, labels, value } in samples {
                write!(f, "{name}{{application=\"{}\"", self.application_id)?;
                for (label, value) in labels {
                    write!(f, ",{label}=\"{}\"", escape(value).replace('"', "\\\""))?;
                }
                writeln!(f, "}} {}", number(*value))?;
            }
        }
        Ok(())
    }
}

pub(super) fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|&(label, value)| (label.into(), value.into())).collect()
}

pub(super) fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ => value.to_string(),
    }
}
