//! A compacted log of the broker's own, from which a table in memory is made again at the next start.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use vltava_wire::records::{BatchBuilder, Compression, RawRecord};
use vltava_wire::{BufferPool, ErrorCode, TopicPartition};

use crate::error::Result;
use crate::files::Files;
use crate::log::{Location, Log, LogConfig};
use crate::refusal::Refusal;
use crate::{limits, lock};

pub(crate) struct Journal {
    log: Arc<Mutex<Log>>,
    pool: BufferPool,
}

impl Journal {
    /// Opens the journal `name` in the broker's directory, and shows `apply` every change in it, in order.
    pub(crate) fn open<K: DeserializeOwned, V: DeserializeOwned>(
        files: &Files,
        dir: &Path,
        name: &str,
        pool: &BufferPool,
        mut apply: impl FnMut(K, Option<V>),
    ) -> Result<Self> {
        let partition = TopicPartition::new(format!("__{name}"), 0);
        let log = Log::open(Location { files: files.clone(), dir: dir.join(name), partition })?;
        let mut decode = |record: &RawRecord<'_>| {
            let key = postcard::from_bytes(record.key.unwrap_or_default())?;
            apply(key, record.value.map(postcard::from_bytes).transpose()?);
            postcard::Result::Ok(())
        };
        log.replay(pool, |record| decode(record).map_err(|cause| format!("a record is not one of {name}: {cause}")))?;
        Ok(Self { log: Arc::new(Mutex::new(log)), pool: pool.clone() })
    }

    /// For the cleaner, which treats it by [`LogConfig::COMPACT`].
    pub(crate) fn log(&self) -> Arc<Mutex<Log>> {
        self.log.clone()
    }

    /// A number that rises with every write.
    pub(crate) fn position(&self) -> i64 {
        lock(&self.log).end_offset()
    }

    /// Writes all of `changes` or none. A key without a value is deleted.
    pub(crate) fn write(
        &self,
        changes: impl IntoIterator<Item = (impl Serialize, Option<impl Serialize>)>,
    ) -> Result<(), Refusal> {
        let mut batch = BatchBuilder::default();
        for (key, value) in changes {
            let (key, value) = (encode(&key)?, value.as_ref().map(encode).transpose()?);
            batch.push(&RawRecord { key: Some(&key), value: value.as_deref(), ..Default::default() });
            if batch.size() > limits::COMMIT_BYTES {
                return Err(ErrorCode::INVALID_COMMIT_OFFSET_SIZE.into());
            }
        }
        if batch.count() > 0 {
            let batch = batch.seal(Compression::None, &self.pool).map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)?;
            lock(&self.log).append(batch.header, &batch.body, &LogConfig::COMPACT)?;
        }
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, ErrorCode> {
    postcard::to_allocvec(value).map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)
}
