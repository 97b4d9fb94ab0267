//! Tables.

use super::Stream;
use super::port::Port;
use crate::store::Change;

/// The latest value `V` for each key `K`.
pub struct Table<K, V> {
    port: Port<K, Change<V>>,
}

impl<K: 'static, V: 'static> Table<K, V> {
    pub(super) fn new(port: Port<K, Change<V>>) -> Self {
        Self { port }
    }

    /// The table's updates, where `None` is a deletion. A cached store passes on each key's last before a commit.
    pub fn to_stream(self) -> Stream<K, Option<V>> {
        Stream::new(
            self.port.step("to_stream", |record, context| context.forward(record.map_value(|change| change.new))),
            false,
        )
    }
}

impl<K: Clone + 'static, V: Clone + 'static> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        Self::new(self.port.clone())
    }
}
