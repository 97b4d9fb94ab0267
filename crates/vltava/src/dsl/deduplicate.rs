//! Dropping the records that repeat an earlier one.

use std::sync::Arc;
use std::time::Duration;

use super::Stream;
use super::port::Spec;
use super::sink::Keys;
use crate::coder::{Codecs, RecordCoder};
use crate::{Bytes, Codable, Context, DropReason, KeyValueStore, Named, Processor, Record, Result};

impl<K: Codable, V: Codable> Stream<K, V> {
    /// Passes on a key's first record, and drops that key's others until `period` has gone by. A duplicate does not
    /// prolong the period, and a record whose key is `None` always passes.
    ///
    /// The keys are remembered in a store called `name`, with `period` as its [time to live](crate::Store::ttl).
    pub fn deduplicate(self, name: impl Into<Named>, period: Duration) -> Self {
        self.deduplicate_by(name, period, |_, _| ())
    }

    /// As [`Stream::deduplicate`], where a duplicate has both the same key and the same `id`. A record whose id is
    /// `None` always passes.
    pub fn deduplicate_by<I: Codable>(
        self,
        name: impl Into<Named>,
        period: Duration,
        id: impl Fn(&K, &V) -> I + Send + Sync + 'static,
    ) -> Self {
        let (codecs, id) = (Codecs::<K, I>::of_types(), Arc::new(id));
        let store = name.into().derive("", Codecs::of_types()).holding(&codecs).ttl(period);
        let port = self.by_key(&store.definition.name, &Codecs::of_types(), Keys::Optional);
        let port = port.attach(Spec::keeping("deduplicate", &store.definition), move |assembly| {
            let coder = assembly.stores.coders(&store.definition, &codecs);
            Ok(Deduplicate { seen: KeyValueStore::open(&store, &mut assembly.stores)?, coder, id: id.clone() })
        });
        Self::new(port, false)
    }
}

/// A row's key is the length of a record's key, that key and the id.
struct Deduplicate<K, I, F> {
    seen: KeyValueStore<Bytes, ()>,
    coder: RecordCoder<K, I>,
    id: Arc<F>,
}

impl<K: 'static, V: 'static, I: 'static, F: Fn(&K, &V) -> I + 'static> Processor<K, V> for Deduplicate<K, I, F> {
    type Key = K;
    type Value = V;

    fn process(&mut self, record: Record<K, V>, context: &mut Context<K, V>) -> Result<()> {
        let id = (self.id)(&record.key, &record.value);
        let (key, id) = (self.coder.key.encode_row(Some(&record.key))?, self.coder.value.encode_row(Some(&id))?);
        if let Some((key, id)) = key.zip(id) {
            let place = [&(key.len() as u32).to_be_bytes(), key, id].concat().into();
            if self.seen.read(&place, record.timestamp, |row| row.is_some())? {
                return context.scope.dropped(DropReason::Duplicate);
            }
            // By its own time, a record that is far out of order would be forgotten at once.
            let now = self.seen.now(Some(record.timestamp)).max(0);
            self.seen.replace(Record::new(place, Some(()), now))?;
        }
        context.forward(record)
    }
}
