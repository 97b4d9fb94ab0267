//! A byte store and its changelog, written together.
//!
//! On disk a row's value is its timestamp and then its bytes. In the changelog, as in Java's, the value is bare and
//! the timestamp is the record's.

use std::rc::Rc;

use bytes::{Buf, Bytes};
use vltava_client::TopicSlot;
use vltava_state::Store;
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use crate::task::Scope;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Logged {
    pub(crate) bytes: Store,
    pub(crate) changelog: TopicPartition,
    pub(super) scope: Rc<Scope>,
    slot: TopicSlot,
    scratch: Vec<u8>,
}

impl Logged {
    pub(crate) fn new(bytes: Store, changelog: TopicPartition, slot: TopicSlot, scope: Rc<Scope>) -> Self {
        Self { bytes, changelog, scope, slot, scratch: Vec::new() }
    }

    /// A row's value and timestamp.
    pub(super) fn get(&self, key: &[u8]) -> Result<Option<(Bytes, i64)>> {
        let Some(mut value) = self.bytes.get(key)? else { return Ok(None) };
        let timestamp = value.try_get_i64().map_err(|_| {
            Error::new(
                ErrorKind::State,
                format!("the store logged to {} has a row without a timestamp", self.changelog),
            )
        })?;
        Ok(Some((value, timestamp)))
    }

    pub(super) fn write(&mut self, key: &[u8], value: Option<&[u8]>, timestamp: i64) -> Result<()> {
        let record = RawRecord { timestamp, key: Some(key), value, headers: &[] };
        restore_record(&mut self.bytes, &record, &mut self.scratch)?;
        let mut changelogs = self.scope.outbox.changelogs.borrow_mut();
        Ok(changelogs.append_to(self.slot, self.changelog.partition as u32, &record)?)
    }
}

/// Applies one record of a changelog to its store. Like Java, it passes over a record without a key.
pub(crate) fn restore_record(store: &mut Store, record: &RawRecord<'_>, scratch: &mut Vec<u8>) -> Result<()> {
    let Some(key) = record.key else { return Ok(()) };
    let stamped = record.value.map(|value| {
        scratch.clear();
        scratch.extend_from_slice(&record.timestamp.to_be_bytes());
        scratch.extend_from_slice(value);
        &scratch[..]
    });
    Ok(store.put(key, stamped)?)
}
