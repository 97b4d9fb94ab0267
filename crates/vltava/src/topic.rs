//! Topics that know their types.

use std::fmt;
use std::sync::Arc;

use vltava_codec::{Codable, Codec};

use crate::coder::Codecs;

/// A topic's name, and how its keys and values are encoded.
///
/// A null key or value needs an `Option` in its place, or `()` if it is of no interest.
pub struct Topic<K, V> {
    pub(crate) name: Arc<str>,
    pub(crate) codecs: Codecs<K, V>,
}

impl<K: 'static, V: 'static> Topic<K, V> {
    /// A topic that uses its types' own codecs.
    pub fn new(name: impl AsRef<str>) -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self { name: name.as_ref().into(), codecs: Codecs::of_types() }
    }

    /// A topic with codecs of its own.
    pub fn with_codecs(name: impl AsRef<str>, key: impl Codec<K>, value: impl Codec<V>) -> Self {
        Self { name: name.as_ref().into(), codecs: Codecs::new(key, value) }
    }

    /// The same topic, with `None` for a null value: how to read or write a table's deletions.
    pub fn with_deletes(&self) -> Topic<K, Option<V>> {
        Topic { name: self.name.clone(), codecs: self.codecs.with_deletes() }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl<K, V> Clone for Topic<K, V> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), codecs: self.codecs.clone() }
    }
}

impl<K, V> fmt::Debug for Topic<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topic").field(&self.name).finish()
    }
}
