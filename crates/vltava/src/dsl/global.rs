//! Tables of which every instance has the whole.

use std::sync::Arc;

use super::Builder;
use crate::coder::Codecs;
use crate::store::{Attached, Layout};
use crate::task::{GlobalDef, OpenFill};
use crate::{GlobalStore, GlobalWriter, Record, Result, Store, Stores, Topic};

/// A table of which every instance holds all partitions, so that it can be joined by any key, with no repartition.
///
/// It is loaded to its end before any record is processed. After that it follows its topic as fast as it can, with no
/// regard for the times of the records that are joined with it. Its topic is its changelog, and should be compacted.
pub struct GlobalTable<K, V> {
    store: Store<K, V>,
}

impl Builder {
    /// A topic's latest value for each key, kept in `store` by every instance. A null value deletes.
    pub fn global_table<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        store: impl Into<Store<K, V>>,
    ) -> GlobalTable<K, V> {
        self.add_global(&topic.name, topic.codecs.nullable(), store.into(), |record, writer| {
            match (record.key, record.value) {
                (Some(key), Some(value)) => writer.put(&key, &value),
                (Some(key), None) => writer.delete(&key),
                (None, _) => Ok(()),
            }
        })
    }

    /// A global table whose rows `fill` derives from a topic's records. It sees each record again on a rebuild.
    pub fn global_store<K: 'static, V: 'static, K2: 'static, V2: 'static>(
        &self,
        topic: &Topic<K, V>,
        store: impl Into<Store<K2, V2>>,
        fill: impl Fn(Record<K, V>, &mut GlobalWriter<K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> GlobalTable<K2, V2> {
        self.add_global(&topic.name, topic.codecs.clone(), store.into(), fill)
    }

    fn add_global<K: 'static, V: 'static, K2: 'static, V2: 'static>(
        &self,
        topic: &Arc<str>,
        codecs: Codecs<K, V>,
        store: Store<K2, V2>,
        fill: impl Fn(Record<K, V>, &mut GlobalWriter<K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> GlobalTable<K2, V2> {
        let (mut graph, definition) = (self.graph.borrow_mut(), store.definition.clone());
        if definition.layout != Layout::Plain || definition.capacity.is_some() || definition.ttl_ms.is_some() {
            let problem = "a global table cannot be versioned or LRU, or have a time to live; use a plain store";
            graph.problems.push(format!("`{}`: {problem}", definition.name));
        }
        let (rows, name, fill) = (store.clone(), topic.clone(), Arc::new(fill));
        let open: OpenFill = Box::new(move |shared| {
            let schemas = shared.impatient_schemas();
            let reader = codecs.bind(&name, &schemas);
            let mut writer = GlobalWriter::new(rows.definition.coders(&rows.codecs, &shared.settings, &schemas));
            let fill = fill.clone();
            Box::new(move |raw, buffer, writes| {
                writer.writes.clear();
                fill(reader.decode(raw, buffer)?, &mut writer).map(|()| writes.append(&mut writer.writes))
            })
        });
        graph.globals.push(GlobalDef { topic: topic.clone(), store: definition, open });
        GlobalTable { store }
    }
}

impl<K, V> Clone for GlobalTable<K, V> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone() }
    }
}

#[allow(private_interfaces)]
impl<K: 'static, V: 'static> Stores for &GlobalTable<K, V> {
    type Handles = GlobalStore<K, V>;

    fn attach(self) -> Attached<Self::Handles> {
        let store = self.store.clone();
        Attached::new(Vec::new(), move |stores| GlobalStore::open(&store, stores))
    }
}
