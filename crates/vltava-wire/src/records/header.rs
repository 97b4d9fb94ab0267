//! The fixed part at the front of a batch.

use bytes::{Buf, BufMut};
use crc_fast::{CrcAlgorithm, Digest};

use super::Compression;
use crate::{Error, Result};

const FORMAT: i8 = 2;
/// The base offset and the length come before the bytes that the length counts.
const LENGTH_END: usize = 12;
const FORMAT_AT: usize = 16;
const CHECKSUM_END: usize = 21;

/// A batch's header. The length and the checksum follow from the body, so they are not among its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHeader {
    /// The first record's offset, or what it was before compaction.
    pub base_offset: i64,
    /// The epoch of the leader that appended the batch, or -1.
    pub leader_epoch: i32,
    /// The compression in the lowest three bits, and the flags below.
    pub attributes: i16,
    /// The last record's distance from the base offset, or what it was before compaction.
    pub last_offset_delta: i32,
    /// What the records' timestamps are relative to.
    pub base_timestamp: i64,
    /// The highest timestamp, or the time of appending.
    pub max_timestamp: i64,
    /// Who wrote it.
    pub producer: ProducerStamp,
    /// How many records the body holds.
    pub count: i32,
}

/// What lets a broker notice a repeated or missing batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerStamp {
    /// The producer's id, or -1.
    pub id: i64,
    /// Rises whenever the producer starts its sequence afresh.
    pub epoch: i16,
    /// The first record's number.
    pub sequence: i32,
}

impl ProducerStamp {
    /// The stamp of a producer that is not idempotent.
    pub const NONE: Self = Self { id: -1, epoch: -1, sequence: -1 };
}

/// The sequence number that comes `count` records after `sequence`. After `i32::MAX` comes 0.
pub fn next_sequence(sequence: i32, count: i32) -> i32 {
    sequence.wrapping_add(count) & i32::MAX
}

impl BatchHeader {
    /// The header's size in bytes.
    pub const SIZE: usize = 61;
    /// An attribute: every record's timestamp is `max_timestamp`, which the broker set.
    pub const LOG_APPEND_TIME: i16 = 0x08;
    /// An attribute: the batch is part of a transaction.
    pub const TRANSACTIONAL: i16 = 0x10;
    /// An attribute: the batch holds a marker, not data.
    pub const CONTROL: i16 = 0x20;

    /// Reads the header at the front of `bytes`, and the size of its whole batch. `None` if the header is cut short.
    pub fn read(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        if let Some(format) = bytes.get(FORMAT_AT).map(|&byte| byte as i8).filter(|&format| format != FORMAT) {
            return Err(Error::RecordFormat(format));
        }
        let Some(mut bytes) = bytes.get(..Self::SIZE) else { return Ok(None) };
        let (base_offset, length, leader_epoch) = (bytes.get_i64(), bytes.get_i32(), bytes.get_i32());
        bytes.advance(CHECKSUM_END - FORMAT_AT);
        let header = Self {
            base_offset,
            leader_epoch,
            attributes: bytes.get_i16(),
            last_offset_delta: bytes.get_i32(),
            base_timestamp: bytes.get_i64(),
            max_timestamp: bytes.get_i64(),
            producer: ProducerStamp { id: bytes.get_i64(), epoch: bytes.get_i16(), sequence: bytes.get_i32() },
            count: bytes.get_i32(),
        };
        match usize::try_from(length).map(|length| length + LENGTH_END) {
            Ok(size @ Self::SIZE..) if header.count >= 0 => Ok(Some((header, size))),
            _ => Err(Error::Malformed("a batch's length or record count is impossible")),
        }
    }

    /// The bytes that go in front of `body`, with its length and checksum.
    pub fn write(&self, body: &[u8]) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        let (mut front, checked) = bytes.split_at_mut(CHECKSUM_END);
        let mut out = &mut *checked;
        out.put_i16(self.attributes);
        out.put_i32(self.last_offset_delta);
        out.put_i64(self.base_timestamp);
        out.put_i64(self.max_timestamp);
        out.put_i64(self.producer.id);
        out.put_i16(self.producer.epoch);
        out.put_i32(self.producer.sequence);
        out.put_i32(self.count);
        let mut checksum = Digest::new(CrcAlgorithm::Crc32Iscsi);
        checksum.update(checked);
        checksum.update(body);
        front.put_i64(self.base_offset);
        front.put_u32((Self::SIZE - LENGTH_END + body.len()) as u32);
        front.put_i32(self.leader_epoch);
        front.put_i8(FORMAT);
        front.put_u32(checksum.finalize() as u32);
        bytes
    }

    /// Whether one of the attribute flags is set.
    pub fn is(&self, flag: i16) -> bool {
        self.attributes & flag != 0
    }

    /// How the body is compressed.
    pub fn compression(&self) -> Result<Compression> {
        Compression::from_attributes(self.attributes)
    }

    /// The offset that follows the batch, even if compaction has removed its last records.
    pub fn next_offset(&self) -> i64 {
        self.base_offset.saturating_add(i64::from(self.last_offset_delta) + 1)
    }
}

/// Compares a whole batch's CRC-32C with the one in its header.
pub(super) fn verify_checksum(batch: &[u8]) -> Result<()> {
    let (front, checked) = batch.split_first_chunk::<CHECKSUM_END>().ok_or(Error::Malformed("a batch is cut short"))?;
    let [.., a, b, c, d] = *front;
    let (stored, computed) = (u32::from_be_bytes([a, b, c, d]), crc_fast::crc32_iscsi(checked));
    if stored == computed { Ok(()) } else { Err(Error::Checksum { stored, computed }) }
}
