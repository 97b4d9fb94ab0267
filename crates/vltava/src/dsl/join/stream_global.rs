//! A stream joined with a global table.

use std::sync::Arc;

use super::misses::Misses;
use super::{Joinable, Unmatched};
use crate::coder::is_absent;
use crate::dsl::port::Spec;
use crate::joins::Tally;
use crate::{Codable, Context, GlobalStore, GlobalTable, MissReason, Named, Processor, Record, Result, Stores, Stream};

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
        _: Unmatched,
        join: impl Fn(&V, Option<&V2>) -> Option<R> + Send + Sync + 'static,
    ) -> Stream<K, R> {
        let (table, select, join) = (self.table.attach(), self.select, Arc::new(join));
        let port = stream.port.attach(Spec::new("join").named(Some(name.definition.name.clone())), move |assembly| {
            let (table, value_codec) = ((table.open)(&mut assembly.stores)?, V::Codec::default());
            let (tally, misses) = (Tally::new(name.definition.title(), &assembly.scope), Misses::open(assembly)?);
            Ok(GlobalJoin { table, value_codec, select: select.clone(), join: join.clone(), tally, misses })
        });
        Stream { port, rekeyed: stream.rekeyed, repartition_name: stream.repartition_name }
    }
}

struct GlobalJoin<K, V: Codable, K2, V2, F> {
    value_codec: V::Codec,
    table: GlobalStore<K2, V2>,
    select: Select<K, V, K2>,
    join: Arc<F>,
    tally: Tally,
    misses: Misses<K, V>,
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
            self.tally.missed(MissReason::NullValue, timestamp, || Ok(None))?;
            return self.misses.take(Record { key, value, timestamp, headers }, MissReason::NullValue, &context.scope);
        }
        let wanted = (self.select)(&key, &value);
        let row = wanted.as_ref().map_or(Ok(None), |wanted| self.table.get(wanted))?;
        let reason = if wanted.is_some() { MissReason::NoRow } else { MissReason::NullKey };
        match row {
            Some(_) => self.tally.matched(),
            None => self.tally.missed(reason, timestamp, || wanted.map_or(Ok(None), |it| self.table.key_bytes(&it)))?,
        }
        match (self.join)(&value, row.as_ref()) {
            Some(value) => context.forward(Record { key, value, timestamp, headers }),
            None => self.misses.take(Record { key, value, timestamp, headers }, reason, &context.scope),
        }
    }

    fn flush(&mut self, _: &mut Context<K, R>) -> Result<()> {
        self.tally.publish()
    }
}
