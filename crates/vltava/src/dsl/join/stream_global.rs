//! A stream joined with a global table.

use std::sync::Arc;

use super::{Joinable, Unmatched};
use crate::coder::is_absent;
use crate::dsl::port::Spec;
use crate::{Codable, Context, DropReason, GlobalStore, GlobalTable, Named, Processor, Record, Result, Stores, Stream};

/// A global table, and the way to its key from a stream's record. From [`GlobalTable::by`].
pub struct ByKey<K, V, K2, V2> {
    table: GlobalTable<K2, V2>,
    select: Select<K, V, K2>,
}

type Select<K, V, K2> = Arc<dyn Fn(&K, &V) -> Option<K2> + Send + Sync>;

impl<K2, V2> GlobalTable<K2, V2> {
    /// For [`Stream::join`]: the row whose key `select` gives for each record, if it gives one.
    pub fn by<K, V>(&self, select: impl Fn(&K, &V) -> Option<K2> + Send + Sync + 'static) -> ByKey<K, V, K2, V2> {
        ByKey { table: self.clone(), select: Arc::new(select) }
    }
}

#[allow(private_interfaces)]
impl<K: 'static, V: Codable, K2: 'static, V2: 'static> Joinable<K, V> for ByKey<K, V, K2, V2> {
    type Value = V2;

    fn join_to<R: 'static>(
        self,
        stream: Stream<K, V>,
        name: Named,
        unmatched: Unmatched,
        join: impl Fn(&V, Option<&V2>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let (table, select, join) = (self.table.attach(), self.select, Arc::new(join));
        let port = stream.port.attach(Spec::new("join").named(Some(name.definition.name.clone())), move |assembly| {
            let (table, value_codec) = ((table.open)(&mut assembly.stores)?, V::Codec::default());
            Ok(GlobalJoin { table, value_codec, select: select.clone(), join: join.clone(), unmatched })
        });
        Stream { port, rekeyed: stream.rekeyed, repartition_name: stream.repartition_name }
    }
}

struct GlobalJoin<K, V: Codable, K2, V2, F> {
    value_codec: V::Codec,
    table: GlobalStore<K2, V2>,
    select: Select<K, V, K2>,
    join: Arc<F>,
    unmatched: Unmatched,
}

impl<K: 'static, V: Codable, K2: 'static, V2: 'static, R: 'static, F> Processor<K, V> for GlobalJoin<K, V, K2, V2, F>
where
    F: Fn(&V, Option<&V2>) -> Option<R> + 'static,
{
    type Key = K;
    type Value = R;

    fn process(
        &mut self,
        Record { key, value, timestamp, headers }: Record<K, V>,
        context: &mut Context<K, R>,
    ) -> Result<()> {
        if is_absent(&self.value_codec, &value) {
            return context.scope.dropped(DropReason::NullValue);
        }
        let row = match (self.select)(&key, &value) {
            Some(wanted) => self.table.get(&wanted)?,
            None if self.unmatched == Unmatched::Kept => None,
            None => return context.scope.dropped(DropReason::NullKey),
        };
        (self.join)(&value, row.as_ref())
            .map_or(Ok(()), |value| context.forward(Record { key, value, timestamp, headers }))
    }
}
