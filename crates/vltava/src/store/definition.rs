//! Stores as a topology declares them.

use std::fmt;
use std::sync::Arc;

use vltava_codec::{Codable, Codec};

use super::KeyValueStore;
use crate::Result;
use crate::coder::Codecs;
use crate::task::Assembly;
use crate::topology::TopicName;

/// The part of a [`Store`] that has no types.
#[derive(Clone, Debug)]
pub(crate) struct StoreDef {
    pub(crate) name: Arc<str>,
    pub(crate) persistent: bool,
    pub(crate) cached: bool,
    pub(crate) starts_empty: bool,
}

impl StoreDef {
    pub(crate) fn changelog(&self) -> TopicName {
        TopicName::Changelog(self.name.clone())
    }
}

/// A store's name, codecs and options. Wherever one is expected, a name alone gives the defaults: on disk, and cached.
///
/// The changelog, the directory and any repartition topic are named after the store, so the name must not change.
pub struct Store<K, V> {
    pub(crate) definition: Arc<StoreDef>,
    pub(crate) codecs: Codecs<K, V>,
}

impl<K: 'static, V: 'static> Store<K, V> {
    /// A store that uses its types' own codecs.
    pub fn new(name: impl AsRef<str>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self::with_codecs(name, K::Codec::default(), V::Codec::default())
    }

    /// A store with codecs of its own.
    pub fn with_codecs(name: impl AsRef<str>, key: impl Codec<K>, value: impl Codec<V>) -> Self {
        let definition = StoreDef { name: name.as_ref().into(), persistent: true, cached: true, starts_empty: false };
        Self { definition: Arc::new(definition), codecs: Codecs::new(key, value) }
    }

    /// Keeps all rows in memory, outside `memory.max.bytes`, and reads the whole changelog at each start.
    pub fn in_memory(self) -> Self {
        self.with(|definition| definition.persistent = false)
    }

    /// Logs and forwards every update, where a cached store passes on only each key's last before a commit.
    pub fn uncached(self) -> Self {
        self.with(|definition| definition.cached = false)
    }

    /// Declares that the store is new to an application that has already processed input, and may miss that input.
    ///
    /// Without this, such a store is refused, since it looks just like one whose changelog has been lost.
    pub fn starts_empty(self) -> Self {
        self.with(|definition| definition.starts_empty = true)
    }

    fn with(mut self, change: impl FnOnce(&mut StoreDef)) -> Self {
        change(Arc::make_mut(&mut self.definition));
        self
    }
}

impl<K, V> Clone for Store<K, V> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), codecs: self.codecs.clone() }
    }
}

impl<K, V> fmt::Debug for Store<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.definition.fmt(f)
    }
}

impl<K: Codable, V: Codable> From<&str> for Store<K, V> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<K: Codable, V: Codable> From<String> for Store<K, V> {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl<K, V> From<&Store<K, V>> for Store<K, V> {
    fn from(store: &Self) -> Self {
        store.clone()
    }
}

/// The stores that a processor uses: `()` for none, `&store` for one, or a tuple of up to four.
///
/// The processor's constructor receives their handles in the same shape.
#[allow(private_interfaces, reason = "the hidden method's type is what seals the trait")]
pub trait Stores {
    /// What the constructor receives.
    type Handles: 'static;

    #[doc(hidden)]
    fn attach(self) -> Attached<Self::Handles>;
}

type Open<H> = Box<dyn Fn(&mut Assembly<'_>) -> Result<H> + Send + Sync>;

/// Some stores' definitions, and the way to open them in a task.
pub(crate) struct Attached<H> {
    pub(crate) definitions: Vec<Arc<StoreDef>>,
    pub(crate) open: Open<H>,
}

#[allow(private_interfaces)]
impl<K: 'static, V: 'static> Stores for &Store<K, V> {
    type Handles = KeyValueStore<K, V>;

    fn attach(self) -> Attached<Self::Handles> {
        let store = self.clone();
        Attached {
            definitions: vec![self.definition.clone()],
            open: Box::new(move |assembly| KeyValueStore::open(&store, assembly)),
        }
    }
}

macro_rules! tuples_of_stores {
    ($(($($part:ident $index:tt),*))*) => {$(
        #[allow(private_interfaces, unused_variables, clippy::let_unit_value, clippy::unused_unit)]
        impl<$($part: Stores),*> Stores for ($($part,)*) {
            type Handles = ($($part::Handles,)*);

            fn attach(self) -> Attached<Self::Handles> {
                let parts = ($(self.$index.attach(),)*);
                let definitions: &[&[Arc<StoreDef>]] = &[$(&parts.$index.definitions),*];
                Attached {
                    definitions: definitions.concat(),
                    open: Box::new(move |assembly| Ok(($((parts.$index.open)(assembly)?,)*))),
                }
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
