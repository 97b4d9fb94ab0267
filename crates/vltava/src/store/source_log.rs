//! A table whose own topic stands in for its changelog.
//!
//! Such a store is always the result of its topic's records below the committed offset. They are decoded and encoded
//! again, as they were when the task processed them, so a restore gives the very same rows.

use std::sync::Arc;

use bytes::Bytes;
use vltava_wire::records::RawRecord;

use super::{Layout, Scratch, Store, StoreDef};
use crate::coder::Codecs;
use crate::error::{Stage, catching};
use crate::task::{Queue, Shared};
use crate::{Error, ErrorKind, OnError, Origin, Record, Result};

impl<K, V> Store<K, V> {
    /// For [`Builder::table`](crate::Builder::table): writes no changelog, and restores the store from the table's own
    /// topic, up to the committed offset. The topic must be compacted, or keep its records for ever.
    ///
    /// Java does this for every table under `topology.optimization`.
    pub fn reuses_source(self) -> Self {
        self.unlogged().with(|definition| definition.reuses_source = true)
    }
}

impl StoreDef {
    pub(super) fn reuse_problem(&self) -> Option<String> {
        let is_its_topic = self.layout == Layout::Plain && self.ttl_ms.is_none() && self.capacity.is_none();
        let problem = "its topic does not say which rows `versioned`, `ttl` or `lru` left out; declare it without `reuses_source`";
        (self.reuses_source && !is_its_topic).then(|| problem.into())
    }
}

/// Applies a record of the topic, which lies in the buffer, to a store.
type Apply = Box<dyn FnMut(&RawRecord<'_>, &Bytes, &mut vltava_state::Store) -> Result<()>>;

#[derive(Clone)]
pub(crate) struct SourceLog {
    pub(crate) topic: Arc<str>,
    open: Arc<dyn Fn(&Shared) -> Apply + Send + Sync>,
}

impl SourceLog {
    /// `time` gives a record's time, or `None` if the source drops the record.
    pub(crate) fn new<K: 'static, V: 'static>(
        topic: Arc<str>,
        codecs: Codecs<Option<K>, Option<V>>,
        time: impl Fn(&Record<Option<K>, Option<V>>) -> Result<Option<i64>> + Clone + Send + Sync + 'static,
        store: Store<K, V>,
    ) -> Self {
        let name = topic.clone();
        let open = move |shared: &Shared| -> Apply {
            let (definition, schemas, time) = (store.definition.clone(), shared.impatient_schemas(), time.clone());
            let (source, mut rows) =
                (codecs.bind(&name, &schemas), definition.coders(&store.codecs, &shared.settings, &schemas));
            let (policy, mut scratch) = (shared.settings.policies.at(Stage::Decoding), Scratch::default());
            Box::new(move |raw, buffer, bytes| {
                match catching(|| source.decode(raw, buffer).and_then(|record| Ok((time(&record)?, record)))) {
                    Ok((Some(timestamp), Record { key, value, .. })) => catching(|| {
                        let (key, value) = (rows.key.encode_row(key.as_ref())?, rows.value.encode_row(value.as_ref())?);
                        Layout::Plain.apply(bytes, &RawRecord { timestamp, key, value, headers: &[] }, &mut scratch)
                    }),
                    Err(error) if error.kind() == ErrorKind::SchemaRegistry => Err(error),
                    Err(error) if policy == OnError::Fail => Err(unreadable(&definition, &error)),
                    _ => Ok(()),
                }
            })
        };
        Self { topic, open: Arc::new(open) }
    }

    /// As [`StoreDef::restore`], for those of the queue's records that lie below `limit`.
    pub(crate) fn restore(
        &self,
        queue: &mut Queue,
        limit: i64,
        bytes: &mut vltava_state::Store,
        shared: &Shared,
    ) -> Result<()> {
        let (mut apply, partition) = ((self.open)(shared), queue.partition().clone());
        let below_the_limit = |offset, raw: &RawRecord<'_>, buffer: &Bytes| {
            let outcome = if offset < limit { apply(raw, buffer, bytes) } else { Ok(()) };
            outcome.map_err(|error| error.at(Some(Origin::new(partition.clone(), offset))))
        };
        queue.take_all(below_the_limit)
    }
}

fn unreadable(store: &StoreDef, cause: &Error) -> Error {
    let problem = format!(
        "cannot restore store `{}` from its topic: {cause}; `deserialization.exception.handler=skip` passes over such records",
        store.title()
    );
    Error::new(ErrorKind::BadRecord, problem)
}

#[cold]
pub(super) fn unwritable(store: &StoreDef) -> Error {
    let problem =
        format!("store `{}` is restored from its topic alone, so a processor cannot write to it", store.title());
    Error::new(ErrorKind::Topology, problem)
}
