//! A key that a processor cannot replace.

use std::ops::Deref;

use super::{Context, Relay};

/// The key of a record in [`Stream::process_values`](crate::Stream::process_values). It can be read and cloned, but
/// no other can be made, so the results need no repartition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedKey<K>(pub(crate) K);

impl<K: 'static> FixedKey<K> {
    /// Unwraps the keys of records on their way to `children`.
    pub(crate) fn relay<V: 'static>(mut children: Context<K, V>) -> Relay<Self, V> {
        Box::new(move |child, record| {
            let record = record.map(|key, value| (key.0, value));
            match child {
                Some(name) => children.forward_to(name, record),
                None => children.forward(record),
            }
        })
    }
}

impl<K> Deref for FixedKey<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.0
    }
}
