//! The counter from which Java's DSL makes the names that it is not given.
//!
//! A case names all its stores but those of table joins. To take over their changelogs, we must count as Java does.

use crate::case::Node;

/// A sink, a filter and a source.
const PER_REPARTITION: usize = 3;

#[derive(Default)]
pub(crate) struct Numbering {
    next: usize,
    /// For each node so far, whether its records must be repartitioned before they meet any state.
    rekeyed: Vec<bool>,
}

impl Numbering {
    /// The first name that Java generates for the next node.
    pub(crate) fn name(&self, prefix: &str) -> String {
        format!("{prefix}-{:010}", self.next)
    }

    /// Takes as many numbers as Java does for this node.
    pub(crate) fn pass(&mut self, node: &Node, reads_table: bool) {
        let op = node.op.as_str();
        let inputs = match op {
            "stream" | "table" => &[][..],
            "merge" | "cogroup" | "streamJoin" => &[node.input, node.other],
            _ => &[node.input],
        };
        let rekeyed = inputs.iter().filter(|&&input| self.rekeyed[input]).count();
        let repartitions = matches!(op, "aggregate" | "cogroup" | "lookup" | "streamJoin" | "toTable" | "window");
        self.next += if repartitions { rekeyed * PER_REPARTITION } else { 0 };
        self.next += match op {
            "suppress" if node.java_names.is_empty() => 0,
            "suppress" => 2,
            "aggregate" if node.with == "count" => 2,
            "to" if reads_table => 2,
            "table" | "tableFilter" | "tableMapValues" | "toStream" | "toTable" => 2,
            "cogroup" | "globalLookup" | "repartition" => 3,
            "regroup" | "tableJoin" | "window" => 4,
            "streamJoin" => 5,
            "splitMerge" => 6,
            "foreignKeyJoin" => 13,
            _ => 1,
        };
        self.rekeyed.push(match op {
            "rekey" | "process" | "window" => true,
            _ => rekeyed > 0 && !repartitions && op != "repartition",
        });
    }
}
