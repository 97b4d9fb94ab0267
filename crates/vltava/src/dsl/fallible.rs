//! Operators whose functions can fail. What then happens is for `processing.exception.handler` to say.

use super::Stream;
use crate::{BoxError, Error, Record};

impl<K: 'static, V: 'static> Stream<K, V> {
    /// As [`Stream::filter`], with a test that can fail.
    pub fn try_filter<E: Into<BoxError>>(
        self,
        keep: impl Fn(&K, &V) -> Result<bool, E> + Send + Sync + 'static,
    ) -> Self {
        self.same_keys("filter", move |record, context| {
            if keep(&record.key, &record.value).map_err(Error::custom)? { context.forward(record) } else { Ok(()) }
        })
    }

    /// As [`Stream::map`], with a function that can fail.
    pub fn try_map<K2: 'static, V2: 'static, E: Into<BoxError>>(
        self,
        map: impl Fn(K, V) -> Result<(K2, V2), E> + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        self.new_keys("map", move |Record { key, value, timestamp, headers }, context| {
            let (key, value) = map(key, value).map_err(Error::custom)?;
            context.forward(Record { key, value, timestamp, headers })
        })
    }

    /// As [`Stream::map_values`], with a function that can fail.
    ///
    /// Any other operator can give a `Result`, as a join's function may, and be followed by `try_map_values(|it| it)`.
    pub fn try_map_values<V2: 'static, E: Into<BoxError>>(
        self,
        map: impl Fn(V) -> Result<V2, E> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        self.same_keys("map_values", move |Record { key, value, timestamp, headers }, context| {
            context.forward(Record { value: map(value).map_err(Error::custom)?, key, timestamp, headers })
        })
    }

    /// As [`Stream::for_each`], with a function that can fail.
    pub fn try_for_each<E: Into<BoxError>>(self, action: impl Fn(K, V) -> Result<(), E> + Send + Sync + 'static) {
        self.port.step::<(), ()>("for_each", move |record, _| action(record.key, record.value).map_err(Error::custom));
    }
}
