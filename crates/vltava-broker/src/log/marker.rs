//! The batch that ends a transaction in a log.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use vltava_wire::records::{BatchHeader, ProducerStamp, SealedBatch};

/// A marker's one record. Its key is version 0 and the outcome, and its value version 0 and coordinator epoch 0.
const ABORT: &[u8] = &[32, 0, 0, 0, 8, 0, 0, 0, 0, 12, 0, 0, 0, 0, 0, 0, 0];
const COMMIT: &[u8] = &[32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub(crate) producer_id: i64,
    /// From here on, the log refuses the producer's earlier epochs.
    pub(crate) epoch: i16,
    pub(crate) commit: bool,
}

impl Marker {
    pub(crate) fn to_batch(self, leader_epoch: i32, now: i64) -> SealedBatch {
        let header = BatchHeader {
            base_offset: 0,
            leader_epoch,
            attributes: BatchHeader::TRANSACTIONAL | BatchHeader::CONTROL,
            last_offset_delta: 0,
            base_timestamp: now,
            max_timestamp: now,
            producer: ProducerStamp { id: self.producer_id, epoch: self.epoch, sequence: -1 },
            count: 1,
        };
        SealedBatch { header, body: Bytes::from_static(if self.commit { COMMIT } else { ABORT }) }
    }

    /// The marker that a stored batch is, if it is one. Clients cannot write any, so it came from [`Self::to_batch`].
    pub(super) fn read(header: &BatchHeader, body: &[u8]) -> Option<Self> {
        let ProducerStamp { id: producer_id, epoch, .. } = header.producer;
        header.is(BatchHeader::CONTROL).then(|| Self { producer_id, epoch, commit: body == COMMIT })
    }
}
