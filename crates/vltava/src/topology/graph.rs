//! Nodes as the DSL adds them.
//!
//! A node's types live only in its `make` function. They are recovered once, when a task is assembled, so that no
//! record is ever cast.

use std::any::Any;
use std::num::NonZeroU32;
use std::sync::Arc;

use regex_lite::Regex;

use crate::store::StoreDef;
use crate::task::{Assembly, GlobalDef};
use crate::{OffsetReset, Result};

pub(crate) type NodeId = usize;

/// Adds one task's instance of a node to the assembly.
pub(crate) type Make = Box<dyn Fn(&mut Assembly<'_>) -> Result<()> + Send + Sync>;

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
    /// The stores of earlier versions that are no longer wanted.
    pub(crate) dropped_stores: Vec<Arc<str>>,
    /// Mistakes noticed along the way. Methods of the DSL do not fail; `build` does.
    pub(crate) problems: Vec<String>,
}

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
    pub(crate) copier: Option<Box<dyn Any + Send + Sync>>,
    pub(crate) make: Make,
}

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
