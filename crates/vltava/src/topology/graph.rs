//! Nodes as the DSL adds them.
//!
//! A node's types live only in its `make` function. They are recovered once, when a task is assembled, so that no
//! record is ever cast.

use std::any::Any;
use std::sync::Arc;

use crate::store::StoreDef;
use crate::task::Assembly;
use crate::{OffsetReset, Result};

pub(crate) type NodeId = usize;

/// Adds one task's instance of a node to the assembly.
pub(crate) type Make = Box<dyn Fn(&mut Assembly<'_>) -> Result<()> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<NodeDef>,
    /// Mistakes noticed along the way. Methods of the DSL do not fail; `build` does.
    pub(crate) problems: Vec<String>,
}

pub(crate) struct NodeDef {
    pub(crate) name: Arc<str>,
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
    Sink(TopicName),
}

#[derive(Clone)]
pub(crate) struct SourceDef {
    pub(crate) topic: TopicName,
    pub(crate) reset: Option<OffsetReset>,
}

/// A topic, before the application's id is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TopicName {
    User(Arc<str>),
    Repartition(Arc<str>),
    Changelog(Arc<str>),
}

impl TopicName {
    /// The name on the cluster. Those of internal topics are Java's.
    pub(crate) fn resolve(&self, application_id: &str) -> Arc<str> {
        match self {
            Self::User(name) => name.clone(),
            Self::Repartition(name) => format!("{application_id}-{name}-repartition").into(),
            Self::Changelog(store) => format!("{application_id}-{store}-changelog").into(),
        }
    }

    pub(crate) fn is_internal(&self) -> bool {
        !matches!(self, Self::User(_))
    }
}
