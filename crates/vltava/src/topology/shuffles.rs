//! Why records pass through each repartition topic, and which of those topics could be one.

use std::fmt;

use super::lineage::ancestry;
use super::{Keying, NodeDef, NodeId, Purpose, Role};

#[derive(Clone, Debug)]
pub(super) struct Shuffle {
    pub(super) topic: String,
    pub(super) purpose: Purpose,
    /// The names of the last operators before it that may have changed keys.
    pub(super) causes: Vec<String>,
    /// An earlier topic that carries the same keys.
    pub(super) repeats: Option<String>,
}

pub(super) fn shuffles(nodes: &[NodeDef], application_id: &str) -> Vec<Shuffle> {
    let (mut all, mut carried) = (Vec::new(), Vec::<(Vec<NodeId>, String)>::new());
    let changes_keys = |id: NodeId| nodes[id].keying != Keying::Unchanged;
    for node in nodes {
        let (Role::Sink(Some(topic)), Some(purpose)) = (&node.role, &node.purpose) else { continue };
        let causes: Vec<_> = match purpose {
            Purpose::Aligning(_) | Purpose::Exporting(_) | Purpose::ForeignKeys => Vec::new(),
            _ => ancestry(nodes, &node.parents, changes_keys).into_iter().filter(|&id| changes_keys(id)).collect(),
        };
        let (topic, names) =
            (topic.resolve(application_id).to_string(), causes.iter().map(|&id| nodes[id].name.to_string()));
        let mut shuffle = Shuffle { topic, purpose: purpose.clone(), causes: names.collect(), repeats: None };
        // Only whole records of a stream could share a topic.
        if matches!(purpose, Purpose::Grouping(_) | Purpose::Asked) && !causes.is_empty() {
            let is_same = |others: &[NodeId]| {
                others.len() == causes.len() && others.iter().zip(&causes).all(|(&a, &b)| gives_same_keys(nodes, a, b))
            };
            shuffle.repeats = carried.iter().find(|(others, _)| is_same(others)).map(|(_, topic)| topic.clone());
            carried.push((causes, shuffle.topic.clone()));
        }
        all.push(shuffle);
    }
    all
}

/// Whether they are one node, or call one function on the same records.
fn gives_same_keys(nodes: &[NodeDef], a: NodeId, b: NodeId) -> bool {
    let (one, other) = (&nodes[a], &nodes[b]);
    let is_streams = one.keying != Keying::Regrouped;
    is_streams
        && (a == b
            || matches!(one.keying, Keying::Selected(_))
                && (one.keying, &one.parents) == (other.keying, &other.parents))
}

impl Shuffle {
    /// The operator that needs it, unless the user asked for it or it is part of a join by foreign key.
    #[cfg(feature = "json")]
    pub(super) fn operator(&self) -> Option<&str> {
        match &self.purpose {
            Purpose::Grouping(operator)
            | Purpose::Combining(operator)
            | Purpose::Aligning(operator)
            | Purpose::Exporting(operator) => Some(operator),
            Purpose::Asked | Purpose::ForeignKeys => None,
        }
    }

    fn quoted_causes(&self) -> String {
        format!("`{}`", self.causes.join("`, `"))
    }
}

impl fmt::Display for Shuffle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Repartition {}: ", self.topic)?;
        match &self.purpose {
            Purpose::Grouping(operator) => write!(f, "`{operator}` needs equal keys together"),
            Purpose::Combining(operator) => write!(f, "`{operator}` needs the partial totals of equal keys together"),
            Purpose::Aligning(operator) => write!(f, "the input of `{operator}` must line up with a join's other side"),
            Purpose::Exporting(sink) => write!(f, "the sink `{sink}` writes only what is committed"),
            Purpose::Asked => write!(f, "`repartition` asks for it"),
            Purpose::ForeignKeys => write!(f, "a join by foreign key sends its messages through it"),
        }?;
        if !self.causes.is_empty() {
            write!(f, "; keys change at {}", self.quoted_causes())?;
        }
        self.repeats.iter().try_for_each(|other| {
            write!(
                f,
                "\n  The same keys already pass through {other}. To share one topic, call `repartition` once after {} \
                 and clone the result.",
                self.quoted_causes()
            )
        })
    }
}
