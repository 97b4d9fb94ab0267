//! The link between a store and the log that it is a checkpoint of.

use bytes::{Buf, BufMut};

/// How much of its log a store reflects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// Which log. One that is deleted and created again under the same name has another id.
    pub log_id: u128,
    /// The next offset to read.
    pub offset: i64,
    /// The log's leader epoch, by which a truncation is noticed.
    pub epoch: i32,
    /// The wall time at which the store was known to be this far, in milliseconds since the Unix epoch.
    pub time_ms: i64,
}

impl Position {
    pub(crate) fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_u128(self.log_id);
        bytes.put_i64(self.offset);
        bytes.put_i32(self.epoch);
        bytes.put_i64(self.time_ms);
        bytes
    }

    pub(crate) fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            log_id: bytes.try_get_u128().ok()?,
            offset: bytes.try_get_i64().ok()?,
            epoch: bytes.try_get_i32().ok()?,
            time_ms: bytes.try_get_i64().ok()?,
        })
    }
}
