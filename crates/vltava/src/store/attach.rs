//! From a topology's declarations to one task's handles.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use vltava_client::TopicSlot;
use vltava_codec::{Codable, Codec, Part};

use super::ttl::Sweeper;
use super::{
    AnyStore, KeyValueStore, ListStore, Logged, MapStore, Rows, SessionStore, Store, StoreDef, Sweep, VersionedStore,
    WindowStore, kind,
};
use crate::coder::{Codecs, Coder, RecordCoder};
use crate::task::Scope;
use crate::{Error, ErrorKind, Result};

/// A task's stores. Each gets its types from the first node that opens it.
pub(crate) struct StoreSet {
    pub(crate) scope: Rc<Scope>,
    /// For the stores with a time to live, until the task takes them.
    pub(crate) sweeps: Vec<(Arc<str>, Box<dyn Sweep>)>,
    untyped: BTreeMap<Arc<str>, Logged>,
    typed: BTreeMap<Arc<str>, Typed>,
}

/// Two views of one store.
struct Typed {
    rows: Rc<dyn Any>,
    erased: Rc<RefCell<dyn AnyStore>>,
}

impl StoreSet {
    pub(crate) fn new(scope: Rc<Scope>) -> Self {
        Self { scope, sweeps: Vec::new(), untyped: BTreeMap::new(), typed: BTreeMap::new() }
    }

    pub(crate) fn add(
        &mut self,
        definition: &Arc<StoreDef>,
        bytes: vltava_state::Store,
        slot: Option<TopicSlot>,
    ) -> Result<()> {
        self.untyped.insert(definition.name.clone(), Logged::new(definition.clone(), bytes, slot, self.scope.clone())?);
        Ok(())
    }

    pub(crate) fn erased(&self, name: &str) -> Option<Rc<RefCell<dyn AnyStore>>> {
        self.typed.get(name).map(|typed| typed.erased.clone())
    }

    /// A coder for one part of a store's rows.
    pub(crate) fn coder<T: 'static>(&self, store: &StoreDef, codec: &Arc<dyn Codec<T>>, part: Part) -> Coder<T> {
        store.coder(codec, part, &self.scope.shared.settings, &self.scope.shared.schemas)
    }

    /// Coders for a store's rows, or for what an operator keeps in it as bytes.
    pub(crate) fn coders<K: 'static, V: 'static>(&self, store: &StoreDef, codecs: &Codecs<K, V>) -> RecordCoder<K, V> {
        store.coders(codecs, &self.scope.shared.settings, &self.scope.shared.schemas)
    }

    pub(crate) fn rows<K: 'static, V: 'static>(
        &mut self,
        store: &StoreDef,
        value: &Arc<dyn Codec<V>>,
    ) -> Result<Rc<RefCell<Rows<K, V>>>> {
        if let Some(logged) = self.untyped.remove(&store.name) {
            let coder = self.coder(store, value, Part::Value);
            let rows = Rc::new_cyclic(|this| RefCell::new(Rows::<K, V>::new(this, logged, coder)));
            self.sweeps.extend(Sweeper::of(&rows).map(|sweep| (store.name.clone(), sweep)));
            self.typed.insert(store.name.clone(), Typed { rows: rows.clone(), erased: rows });
        }
        let rows = self.typed.get(&store.name).and_then(|typed| typed.rows.clone().downcast().ok());
        rows.ok_or_else(|| {
            Error::new(ErrorKind::Topology, format!("there is no store `{}` of this kind and these types", store.name))
        })
    }
}

/// The stores that a processor uses: `()` for none, `&store` or `&global_table` for one, or a tuple of up to four.
///
/// The processor's constructor receives their handles in the same shape.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store",
    note = "a store carries its types: pass `&Store::<Key, Value>::new(name)`, a tuple of stores, or `()` for none"
)]
#[allow(private_interfaces, reason = "the hidden method's type is what seals the trait")]
pub trait Stores {
    /// What the constructor receives.
    type Handles: 'static;

    #[doc(hidden)]
    fn attach(self) -> Attached<Self::Handles>;
}

type Open<H> = Arc<dyn Fn(&mut StoreSet) -> Result<H> + Send + Sync>;

/// Some stores' definitions, and the way to open them in a task.
pub(crate) struct Attached<H> {
    pub(crate) definitions: Vec<Arc<StoreDef>>,
    pub(crate) open: Open<H>,
}

impl<H> Attached<H> {
    pub(crate) fn new(
        definitions: Vec<Arc<StoreDef>>,
        open: impl Fn(&mut StoreSet) -> Result<H> + Send + Sync + 'static,
    ) -> Self {
        Self { definitions, open: Arc::new(open) }
    }
}

impl<H> Clone for Attached<H> {
    fn clone(&self) -> Self {
        Self { definitions: self.definitions.clone(), open: self.open.clone() }
    }
}

macro_rules! kinds_of_store {
    ($($kind:ident $(<$field:ident>)? => $handle:ident,)*) => {$(
        #[allow(private_interfaces)]
        impl<K: 'static, $($field: Codable,)? V: 'static> Stores for &Store<K, V, kind::$kind$(<$field>)?> {
            type Handles = $handle<K, $($field,)? V>;

            fn attach(self) -> Attached<Self::Handles> {
                let store = self.clone();
                Attached::new(vec![self.definition.clone()], move |stores| $handle::open(&store, stores))
            }
        }

        #[allow(private_interfaces)]
        impl<K: 'static, $($field: Codable,)? V: 'static> Stores for Store<K, V, kind::$kind$(<$field>)?> {
            type Handles = $handle<K, $($field,)? V>;

            fn attach(self) -> Attached<Self::Handles> {
                Stores::attach(&self)
            }
        }
    )*};
}

kinds_of_store! {
    KeyValue => KeyValueStore,
    Windows => WindowStore,
    Sessions => SessionStore,
    Versioned => VersionedStore,
    Lists => ListStore,
    Maps<F> => MapStore,
}

macro_rules! tuples_of_stores {
    ($(($($part:ident $index:tt),*))*) => {$(
        #[allow(private_interfaces, unused_variables, clippy::let_unit_value, clippy::unused_unit)]
        impl<$($part: Stores),*> Stores for ($($part,)*) {
            type Handles = ($($part::Handles,)*);

            fn attach(self) -> Attached<Self::Handles> {
                let parts = ($(self.$index.attach(),)*);
                let definitions: &[&[Arc<StoreDef>]] = &[$(&parts.$index.definitions),*];
                Attached::new(definitions.concat(), move |stores| Ok(($((parts.$index.open)(stores)?,)*)))
            }
        }
    )*};
}

tuples_of_stores! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}
