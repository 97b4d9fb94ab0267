//! Nodes as the DSL adds them.
//!
//! A node's types live only in its `make` function. They are recovered once, when a task is assembled, so that no
//! record is ever cast.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use regex_lite::Regex;
use vltava_codec::Codec;

use crate::store::{SourceLog, StoreDef};
use crate::task::{Assembly, GlobalDef};
use crate::{OffsetReset, Partitioner, Result};

pub(crate) type NodeId = usize;

/// Adds one task's instance of a node to the assembly.
pub(crate) type Make = Arc<dyn Fn(&mut Assembly<'_>) -> Result<()> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<NodeDef>,
    pub(crate) globals: Vec<GlobalDef>,
    /// Internal topics that the user has given a number of partitions.
    pub(crate) fixed_sizes: Vec<(TopicName, NonZeroU32)>,
    /// Sets of nodes whose records are joined, and so must have been partitioned alike.
    pub(crate) joined: Vec<Vec<NodeId>>,
    /// The stores whose changes are a table's.
    pub(crate) tables: Vec<Arc<str>>,
    /// For each store that is restored from its table's topic, by the store's name.
    pub(crate) source_logs: BTreeMap<Arc<str>, SourceLog>,
    /// The stores of earlier versions that are no longer wanted.
    pub(crate) dropped_stores: Vec<Arc<str>>,
    /// Mistakes noticed along the way. Methods of the DSL do not fail; `build` does.
    pub(crate) problems: Vec<String>,
}

impl Graph {
    /// Each place that has a detour, with its topic.
    pub(super) fn detours(&self) -> impl Iterator<Item = (NodeId, &TopicName)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, &node.detour.as_ref()?.topic)))
    }
}

#[derive(Clone)]
pub(crate) struct NodeDef {
    /// The method that made it.
    pub(crate) kind: &'static str,
    pub(crate) name: Arc<str>,
    /// Whether the user chose the name for this very node, so that it must be the only one.
    pub(crate) is_named: bool,
    pub(crate) role: Role,
    pub(crate) parents: Vec<NodeId>,
    pub(crate) stores: Vec<Arc<StoreDef>>,
    /// The [`Copier`](crate::processor::Copier) of its output, if that fans out.
    pub(crate) copier: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) make: Make,
    pub(crate) keying: Keying,
    pub(crate) placed: Placed,
    /// For the sink of an internal topic.
    pub(crate) purpose: Option<Purpose>,
    /// Set if this is no operator, but a place where one trusts its input to be partitioned by key. A topology has
    /// either nothing there, or the detour's two nodes.
    pub(crate) detour: Option<Arc<Detour>>,
}

impl NodeDef {
    pub(crate) fn source(&self) -> Option<&SourceDef> {
        if let Role::Source(source) = &self.role { Some(source) } else { None }
    }
}

/// A repartition that is made only if a join needs it on the cluster at hand.
pub(crate) struct Detour {
    pub(crate) topic: TopicName,
    pub(crate) sink: NodeDef,
    pub(crate) source: NodeDef,
}

/// What a node does to keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keying {
    Unchanged,
    Changed,
    /// They come from the function of this type, which has no state.
    Selected(TypeId),
    /// They are those of a table's groups.
    Regrouped,
}

/// What has decided the partitions of a node's records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placed {
    ByHash,
    /// The keys that they had before, by the user's word.
    AsBefore,
    ByUsersFunction,
}

/// Why records go through an internal topic. The names are those of the operators beyond it.
#[derive(Clone, Debug)]
pub(crate) enum Purpose {
    Grouping(Arc<str>),
    Combining(Arc<str>),
    Aligning(Arc<str>),
    Exporting(Arc<str>),
    Asked,
    ForeignKeys,
}

#[derive(Clone)]
pub(crate) enum Role {
    Source(SourceDef),
    Processor,
    /// `None` if each record chooses its topic.
    Sink(Option<TopicName>),
}

#[derive(Clone)]
pub(crate) struct SourceDef {
    pub(crate) input: Input,
    pub(crate) reset: Option<OffsetReset>,
    /// What its codecs call their formats, the keys' and then the values'.
    pub(crate) formats: [String; 2],
    pub(crate) key_codec: Arc<dyn KeyCodec>,
    /// What the user says of a topic of their own.
    pub(crate) partitioner: Partitioner,
    /// Whether an operator takes equal keys to be in one partition of it.
    pub(crate) is_trusted: bool,
    /// Whether its records wait for the slowest task upstream.
    pub(crate) is_followed: bool,
    /// Set if it belongs to a connector. Its task does not fetch it.
    pub(crate) end: Option<End>,
}

/// What a connector does with its topic.
#[derive(Clone)]
pub(crate) enum End {
    /// The source of this name only commits offsets on it. One with a history says when it has caught up.
    Source { name: Arc<str>, has_history: bool },
    /// It reads it by itself.
    Sink,
}

/// An `Arc<dyn Codec<K>>` without its `K`.
pub(crate) trait KeyCodec: Any + Send + Sync {
    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8];

    fn format(&self) -> String;
}

impl<K: 'static> KeyCodec for Arc<dyn Codec<K>> {
    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        Codec::placed_by(&**self, bytes)
    }

    fn format(&self) -> String {
        self.key_format()
    }
}

impl SourceDef {
    pub(crate) fn is_internal(&self) -> bool {
        matches!(&self.input, Input::Topic(topic) if topic.is_internal())
    }
}

#[derive(Clone)]
pub(crate) enum Input {
    Topic(TopicName),
    /// It is anchored at both ends.
    Pattern(Regex),
}

impl Input {
    pub(crate) fn reads(&self, topic: &TopicName) -> bool {
        match (self, topic) {
            (Self::Topic(own), _) => own == topic,
            (Self::Pattern(pattern), TopicName::User(name)) => pattern.is_match(name),
            (Self::Pattern(_), _) => false,
        }
    }
}

/// A topic, before the application's id is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TopicName {
    User(Arc<str>),
    /// One that carries records from task to task. The name is all that follows the application's id.
    Transit(Arc<str>),
    Changelog(Arc<str>),
}

impl TopicName {
    pub(crate) fn repartition(name: &str) -> Self {
        Self::Transit(format!("{name}-repartition").into())
    }

    /// The name on the cluster. Those of internal topics are Java's.
    pub(crate) fn resolve(&self, application_id: &str) -> Arc<str> {
        match self {
            Self::User(name) => name.clone(),
            Self::Transit(name) => format!("{application_id}-{name}").into(),
            Self::Changelog(store) => format!("{application_id}-{store}-changelog").into(),
        }
    }

    pub(crate) fn is_internal(&self) -> bool {
        !matches!(self, Self::User(_))
    }
}
