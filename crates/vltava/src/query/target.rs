//! From the store that a user names to the one that the topology has.

use std::sync::Arc;

use super::Query;
use crate::store::{Layout, StoreDef, kind};
use crate::{App, Codable, Error, ErrorKind, Result, Store};

/// How a store keeps its rows, as a query sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreKind {
    /// One for each key.
    Table,
    /// One for each key and window or session.
    Windows,
    /// One for each of a key's recent values.
    Versions,
}

impl StoreKind {
    pub(super) fn of(store: &StoreDef) -> Self {
        match store.layout {
            Layout::Plain => Self::Table,
            Layout::Segmented(_) => Self::Windows,
            Layout::Versioned { .. } => Self::Versions,
        }
    }
}

/// What [`App::query`] takes: a [`Store`] or a reference to one, or if its types have their own codecs, its name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be queried for keys `{K}` and values `{V}`",
    note = "a `Store` is queried with the types that it was declared with",
    note = "a name stands for a store only if both types implement `Codable`; otherwise pass the `Store`"
)]
pub trait Queryable<K, V>: sealed::Named<K, V> {}

#[diagnostic::do_not_recommend]
impl<K, V, T: sealed::Named<K, V>> Queryable<K, V> for T {}

mod sealed {
    use super::*;

    pub trait Named<K, V> {
        fn store(self) -> Store<K, V>;
    }

    impl<K: Codable, V: Codable> Named<K, V> for &str {
        fn store(self) -> Store<K, V> {
            Store::new(self)
        }
    }

    macro_rules! kinds {
        ($($kind:ident),*) => {$(
            impl<K, V> Named<K, V> for &Store<K, V, kind::$kind> {
                fn store(self) -> Store<K, V> {
                    self.with_types(self.codecs.clone())
                }
            }

            impl<K, V> Named<K, V> for Store<K, V, kind::$kind> {
                fn store(self) -> Store<K, V> {
                    Named::store(&self)
                }
            }
        )*};
    }

    kinds!(KeyValue, Windows, Sessions, Versioned);
}

impl App {
    /// A handle for reading a store, once the application has started. Of a windowed aggregation, `K` is the key
    /// without its window.
    ///
    /// From here on, each commit copies that store's writes for the handle, so stores that nobody asks for cost nothing.
    pub fn query<K: 'static, V: 'static>(&self, store: impl Queryable<K, V>) -> Result<Query<K, V>> {
        let asked = store.store();
        let definition = self.find_store(&asked.definition)?;
        let is_global = self.topology.globals.iter().any(|global| global.store.name == definition.name);
        self.board.findings.copies.want(&definition);
        Ok(Query::new(self.board.clone(), definition, asked.codecs, is_global))
    }

    /// The names that [`App::query`] knows: those of all stores but lists, maps, and operators' buffers.
    pub fn queryable_stores(&self) -> Vec<String> {
        self.all_stores().filter(|store| store.has_plain_rows()).map(|store| store.title().to_string()).collect()
    }

    fn all_stores(&self) -> impl Iterator<Item = &Arc<StoreDef>> {
        self.topology.stores().chain(self.topology.globals.iter().map(|global| &global.store))
    }

    fn find_store(&self, asked: &StoreDef) -> Result<Arc<StoreDef>> {
        let formats =
            |store: &StoreDef| (store.contents.key.clone(), store.contents.values.last().cloned().unwrap_or_default());
        let problem = match self.all_stores().find(|store| store.title() == asked.title()) {
            None => format!("the topology has no such store; it has {:?}", self.queryable_stores()),
            Some(store) if !store.has_plain_rows() => "it holds lists, maps, or an operator's own records".into(),
            Some(store) if formats(store) == formats(asked) => return Ok(store.clone()),
            Some(store) => format!("its keys and values are written as {:?}, not {:?}", formats(store), formats(asked)),
        };
        Err(Error::new(ErrorKind::Topology, format!("cannot query `{}`: {problem}", asked.title())))
    }
}
