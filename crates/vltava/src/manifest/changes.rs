//! The lines in which two manifests differ.

use std::collections::BTreeSet;

use super::{Entry, Manifest, text};

impl Manifest {
    /// Each line that differs from `earlier`, as it was and as it is. `None` stands for a line that one of them lacks.
    ///
    /// What only a cluster can tell is no change: a topic's id, and a number of partitions that only one of them has.
    #[doc(hidden)]
    pub fn changes_since(&self, earlier: &Self) -> Vec<(Option<String>, Option<String>)> {
        let inputs = earlier.inputs.union(&self.inputs).map(|input| {
            let line = |manifest: &Self| manifest.inputs.contains(input).then(|| format!("input {input}"));
            (line(earlier), line(self))
        });
        let entries = BTreeSet::from_iter(earlier.entries.keys().chain(self.entries.keys())).into_iter().map(|topic| {
            let (before, now) = (earlier.entries.get(topic), self.entries.get(topic));
            let is_sized = before.iter().chain(&now).all(|entry| entry.partitions.is_some());
            let line = |entry: &Entry| {
                let partitions = entry.partitions.filter(|_| is_sized);
                text::line(topic, &Entry { partitions, topic_id: None, ..entry.clone() })
            };
            (before.map(line), now.map(line))
        });
        inputs.chain(entries).filter(|(before, now)| before != now).collect()
    }
}
