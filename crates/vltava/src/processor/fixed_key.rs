//! A key that a processor cannot replace.

use std::ops::Deref;

/// The key of a record in [`Stream::process_values`](crate::Stream::process_values). It can be read and cloned, but
/// no other can be made, so the results need no repartition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedKey<K>(pub(crate) K);

impl<K> Deref for FixedKey<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.0
    }
}
