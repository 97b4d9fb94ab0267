//! Aggregations of a stream that is not grouped. None can be called: they are here so that the compiler says what to do.
//!
//! Without them, it says of `stream.count(..)` that a stream is not an iterator.

use super::{Grouped, Stream, Table, WindowedStream, Windows};
use crate::Store;

/// Nothing implements it, and no other crate can.
#[diagnostic::on_unimplemented(
    message = "a stream must be grouped before it is aggregated or windowed",
    label = "call `group_by_key()` or `group_by(|key, value| ..)` before this"
)]
pub trait IsGrouped<K, V> {
    fn grouped(self) -> Grouped<K, V>;
}

#[doc(hidden)]
impl<K: 'static, V: 'static> Stream<K, V> {
    pub fn count(self, store: impl Into<Store<K, i64>>) -> Table<K, i64>
    where
        Self: IsGrouped<K, V>,
    {
        self.grouped().count(store)
    }

    pub fn reduce(
        self,
        store: impl Into<Store<K, V>>,
        reduce: impl Fn(&mut V, V) + Send + Sync + 'static,
    ) -> Table<K, V>
    where
        Self: IsGrouped<K, V>,
    {
        self.grouped().reduce(store, reduce)
    }

    pub fn aggregate<A: 'static>(
        self,
        store: impl Into<Store<K, A>>,
        initial: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, V) + Send + Sync + 'static,
    ) -> Table<K, A>
    where
        Self: IsGrouped<K, V>,
    {
        self.grouped().aggregate(store, initial, add)
    }

    pub fn windowed_by<W: Windows>(self, windows: W) -> WindowedStream<K, V, W>
    where
        Self: IsGrouped<K, V>,
    {
        self.grouped().windowed_by(windows)
    }
}
