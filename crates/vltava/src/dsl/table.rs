//! Tables.

use std::sync::Arc;

use vltava_codec::Codec;

use super::Stream;
use super::idle::Idleness;
use super::lookup::{Lookup, View};
use super::port::{Port, Spec};
use crate::store::{Change, Demand, Layout, Olds};
use crate::topology::Placed;
use crate::{Context, KeyValueStore, Processor, Record, Result, Store, Topic};

/// The latest value `V` for each key `K`.
///
/// A table that is derived by `filter`, `map_values` or a join on the key has no store of its own unless it is given
/// one with [`Table::store_in`]. Its functions are then called again whenever a row is looked up or replaced.
///
/// ```
/// use vltava::prelude::*;
///
/// fn customers_by_country(builder: &Builder) -> Table<Text, i64> {
///     builder
///         .table(&Topic::<Text, Text>::new("countries"), "countries") // customer -> country
///         .group_by(|_, country| (country.clone(), ()))
///         .count("customers")
/// }
/// ```
pub struct Table<K, V> {
    pub(super) port: Port<K, Change<V>>,
    pub(super) view: View<K, V>,
    pub(super) traits: Traits<K>,
    /// Whether it comes straight from a join on the key.
    pub(super) is_join: bool,
}

/// What a table hands down to those that are derived from it.
pub(super) struct Traits<K> {
    /// Raising this makes its changes carry old values.
    pub(super) old: Demand,
    /// The codec of its keys, as Java's table would have it.
    pub(super) key_codec: Arc<dyn Codec<K>>,
    pub(super) history_ms: Option<i64>,
    pub(super) windows: Option<Closing<K>>,
    /// Set if its keys are not where Java's partitioner would put them.
    pub(super) placement: Option<Placement<K>>,
}

/// A key's partition, out of so many.
pub(super) type Placement<K> = Arc<dyn Fn(&K, u32) -> u32 + Send + Sync>;

/// When a windowed table's rows become final.
pub(super) struct Closing<K> {
    pub(super) end: fn(&K) -> i64,
    /// How long after its end a window can still change.
    pub(super) wait_ms: i64,
    pub(super) idleness: Option<Idleness>,
}

impl<K: 'static, V: 'static> Table<K, V> {
    /// Keeps the rows for which `keep` holds. A row that stops passing is deleted.
    #[must_use]
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        // With the old value at hand, a row that was never let through needs no deletion.
        self.traits.old.raise();
        let (keep, view, is_versioned) = (Arc::new(keep), self.view, self.traits.history_ms.is_some());
        let test = keep.clone();
        let port = self.port.step("filter", move |mut record, context| {
            let Record { key, value: Change { new, old, .. }, .. } = &mut record;
            for row in [&mut *new, &mut *old] {
                row.take_if(|value| !test(key, value));
            }
            if new.is_none() && old.is_none() && !is_versioned { Ok(()) } else { context.forward(record) }
        });
        let view = View::new(view.definitions, move |stores| {
            let (mut parent, keep) = ((view.open)(stores)?, keep.clone());
            Ok(Lookup::new(move |key, as_of, show| {
                parent.with(key, as_of, |row| show(row.filter(|(value, _)| keep(key, value))))
            }))
        });
        Self { port, view, traits: self.traits, is_join: false }
    }

    /// Replaces each value.
    pub fn map_values<V2: 'static>(self, map: impl Fn(&V) -> V2 + Send + Sync + 'static) -> Table<K, V2> {
        self.map_values_with_key(move |_, value| map(value))
    }

    /// Replaces each value, in view of its key.
    pub fn map_values_with_key<V2: 'static>(self, map: impl Fn(&K, &V) -> V2 + Send + Sync + 'static) -> Table<K, V2> {
        let (map, view) = (Arc::new(map), self.view);
        let apply = map.clone();
        let port = self.port.step(
            "map_values",
            move |Record { key, value: Change { new, old, latest }, timestamp, headers }, context| {
                let [new, old] = [new, old].map(|row| row.map(|value| apply(&key, &value)));
                context.forward(Record { key, value: Change { new, old, latest }, timestamp, headers })
            },
        );
        let view = View::new(view.definitions, move |stores| {
            let (mut parent, map) = ((view.open)(stores)?, map.clone());
            Ok(Lookup::new(move |key, as_of, show| {
                let row = parent.with(key, as_of, |row| row.map(|(value, timestamp)| (map(key, value), timestamp)))?;
                show(row.as_ref().map(|(value, timestamp)| (value, *timestamp)));
                Ok(())
            }))
        });
        Table { port, view, traits: self.traits, is_join: false }
    }

    /// Keeps the table in a store of its own.
    pub fn store_in(self, store: impl Into<Store<K, V>>) -> Self {
        let (store, is_join) = (store.into(), self.is_join);
        let olds = if is_join { Olds { demand: self.traits.old, initial: None } } else { Olds::new(None) };
        let (kept, old) = (store.clone(), olds.demand.clone());
        let port = self.port.attach(Spec::keeping("store_in", &store.definition), move |assembly| {
            KeyValueStore::open_table(&kept, &olds, &mut assembly.stores).map(|store| Keep { store, is_join })
        });
        let mut table = Self::stored(port, &store, old);
        (table.traits.windows, table.traits.placement) = (self.traits.windows, self.traits.placement);
        table
    }

    /// Says how the table's topic was partitioned, if not by any [`Partitioner`](crate::Partitioner), so that a
    /// join by foreign key can find its rows.
    ///
    /// `partition` is given a key and the number of partitions.
    #[must_use]
    pub fn partitioned_by(mut self, partition: impl Fn(&K, u32) -> u32 + Send + Sync + 'static) -> Self {
        self.traits.placement = Some(Arc::new(partition));
        Self { port: self.port.placed(Placed::ByUsersFunction), ..self }
    }

    /// The table's updates, where `None` is a deletion. A cached store passes on each key's last before a commit.
    pub fn to_stream(self) -> Stream<K, Option<V>> {
        Stream::new(self.port.map("to_stream", |change| change.new), false)
    }

    /// Writes the table's updates to a topic, with a null for each deletion.
    pub fn to(self, topic: &Topic<K, V>) {
        self.to_stream().to(&topic.with_deletes());
    }

    /// The table whose rows are set and deleted by these records.
    pub(super) fn of_rows(rows: Port<K, Option<V>>, kind: &'static str, store: Store<K, V>) -> Self {
        let (kept, olds) = (store.clone(), Olds::new(None));
        let old = olds.demand.clone();
        let port = rows.attach(Spec::keeping(kind, &store.definition), move |assembly| {
            KeyValueStore::open_table(&kept, &olds, &mut assembly.stores).map(|store| Replace { store })
        });
        Self::stored(port, &store, old)
    }

    /// The table whose rows are in `store`, and whose changes leave `port`.
    pub(super) fn stored(port: Port<K, Change<V>>, store: &Store<K, V>, old: Demand) -> Self {
        port.graph.borrow_mut().tables.push(store.definition.name.clone());
        let history_ms =
            if let Layout::Versioned { history_ms } = store.definition.layout { Some(history_ms) } else { None };
        let (traits, store) = (
            Traits { old, key_codec: store.codecs.key.clone(), history_ms, windows: None, placement: None },
            store.clone(),
        );
        let view = View::new(vec![store.definition.clone()], move |stores| {
            let mut store = KeyValueStore::open(&store, stores)?;
            Ok(Lookup::new(move |key, as_of, show| store.read(key, as_of, show)))
        });
        Self { port, view, traits, is_join: false }
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        let Traits { old, key_codec, history_ms, windows, placement } = &self.traits;
        let windows = windows.as_ref().map(|closing| Closing { idleness: closing.idleness.clone(), ..*closing });
        let traits = Traits {
            old: old.clone(),
            key_codec: key_codec.clone(),
            history_ms: *history_ms,
            windows,
            placement: placement.clone(),
        };
        Self { port: self.port.clone(), view: self.view.clone(), traits, is_join: self.is_join }
    }
}

struct Replace<K, V> {
    store: KeyValueStore<K, V>,
}

impl<K: 'static, V: 'static> Processor<K, Option<V>> for Replace<K, V> {
    type Key = K;
    type Value = Change<V>;

    fn process(&mut self, record: Record<K, Option<V>>, context: &mut Context<K, Change<V>>) -> Result<()> {
        self.store.replace(record)?;
        self.store.forward_changes(context)
    }

    fn flush(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        self.store.flush(context)
    }
}

/// Stores a table's changes.
struct Keep<K, V> {
    store: KeyValueStore<K, V>,
    /// Without a cache, Java passes on a join's own old value and not the stored one. They can differ: see [`Olds`].
    is_join: bool,
}

impl<K: 'static, V: 'static> Processor<K, Change<V>> for Keep<K, V> {
    type Key = K;
    type Value = Change<V>;

    fn process(&mut self, mut record: Record<K, Change<V>>, context: &mut Context<K, Change<V>>) -> Result<()> {
        let old = record.value.old.take();
        self.store.replace(record.map_value(|change| change.new))?;
        if self.is_join {
            self.store.rows.borrow_mut().report_as_old(old);
        }
        self.store.forward_changes(context)
    }

    fn flush(&mut self, context: &mut Context<K, Change<V>>) -> Result<()> {
        self.store.flush(context)
    }
}
