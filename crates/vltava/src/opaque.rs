//! `Debug` for the types that hold closures or users' values, and so can show only their names.

use std::fmt;

use crate::query::{Changes, Selection};
use crate::service::{Drain, Supply};
use crate::testing::{ProcessorTest, TestDriver};
use crate::*;

macro_rules! opaque {
    ($($name:ident $(<$($parameter:tt),+>)?,)*) => {$(
        impl $(<$($parameter),+>)? fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque! {
    Awaited<'a, K, V>,
    Builder,
    ByKey<K, V, K2, V2>,
    Changes<K, V>,
    Cogrouped<K, A>,
    Combined<K, V>,
    Context<K, V>,
    CustomWindows,
    Drain<K, V>,
    GlobalStore<K, V>,
    GlobalTable<K, V>,
    GlobalWriter<K, V>,
    Grouped<K, V>,
    GroupedTable<K, V>,
    Hopping,
    KeyValueStore<K, V>,
    ListStore<K, V>,
    Lookup<F>,
    MapStore<K, F, V>,
    ProcessorTest<K, V, K2, V2>,
    Repartition<K, V>,
    Scan<T>,
    Selection<K, V>,
    SessionStore<K, V>,
    Sessions,
    Sink<K, V>,
    Sliding,
    Source<K, V>,
    Split<K, V>,
    Stream<K, V>,
    Supply<K, V>,
    Table<K, V>,
    TestDriver,
    TopicReader<K, V>,
    Tumbling,
    VersionedStore<K, V>,
    WindowStore<K, V>,
    WindowedCogroup<K, A, W>,
    WindowedStream<K, V, W, L>,
    Within<K, V>,
}
