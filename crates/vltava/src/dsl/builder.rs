//! Where a topology begins.

use super::port::SharedGraph;
use super::sink::Keys;
use super::{IntoSource, Stream, Table};
use crate::{DropReason, Record, Result, Store, Topology};

/// Collects streams and tables, and all that is done to them, into a [`Topology`].
///
/// ```
/// use vltava::prelude::*;
///
/// let builder = Builder::new();
/// builder.stream(&Topic::<Text, i64>::new("payments")).filter(|_, cents| *cents > 0).to(&Topic::new("credits"));
/// println!("{}", builder.build()?.describe());
/// # Ok::<(), vltava::Error>(())
/// ```
#[derive(Default)]
pub struct Builder {
    pub(super) graph: SharedGraph,
}

impl Builder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// The records of a [`Topic`](crate::Topic), or of a [`Source`](super::Source) if there are options.
    pub fn stream<K: 'static, V: 'static>(&self, source: impl IntoSource<K, V>) -> Stream<K, V> {
        Stream::new(source.into().add_to(&self.graph), false)
    }

    /// A topic's latest value for each key, kept in `store`. A null value deletes; a null key is dropped.
    pub fn table<K: 'static, V: 'static>(
        &self,
        source: impl IntoSource<K, V>,
        store: impl Into<Store<K, V>>,
    ) -> Table<K, V> {
        let (source, store) = (source.into().nullable(), store.into());
        if store.definition.reuses_source {
            let (name, graph) = (store.definition.name.clone(), &mut *self.graph.borrow_mut());
            match source.log_of(&store) {
                Ok(log) => drop(graph.source_logs.insert(name, log)),
                Err(why) => graph.problems.push(format!("`{name}`: {why}; declare it without `reuses_source`")),
            }
        }
        let rows = source.add_to(&self.graph).step("keyed", |record, context| {
            let Record { key: Some(key), value, timestamp, headers } = record else {
                return context.scope.dropped(DropReason::NullKey);
            };
            context.forward(Record { key, value, timestamp, headers })
        });
        Table::of_rows(
            rows.trusted(&store.definition.name, &store.codecs.with_deletes(), Keys::Required),
            "table",
            store,
        )
    }

    /// The topology, or every reason why it cannot work.
    pub fn build(self) -> Result<Topology> {
        Topology::new(self.graph.take())
    }
}

impl Topology {
    /// The topology that `define` builds, or every reason why it cannot work.
    pub fn of(define: impl FnOnce(&Builder)) -> Result<Self> {
        let builder = Builder::new();
        define(&builder);
        builder.build()
    }
}
