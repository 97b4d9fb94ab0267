//! Where a topology begins.

use super::Stream;
use super::port::SharedGraph;
use super::source::{Source, add_source};
use crate::{Result, Topology};

/// Collects streams, and all that is done to them, into a [`Topology`].
#[derive(Default)]
pub struct Builder {
    graph: SharedGraph,
}

impl Builder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The records of a [`Topic`](crate::Topic), or of a [`Source`] if there are options.
    pub fn stream<K: 'static, V: 'static>(&self, source: impl Into<Source<K, V>>) -> Stream<K, V> {
        Stream::new(add_source(&self.graph, source.into()), false)
    }

    /// The topology, or every reason why it cannot work.
    pub fn build(self) -> Result<Topology> {
        Topology::new(self.graph.take())
    }
}
