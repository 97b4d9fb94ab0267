//! What a batch has to be like to enter a topic, and how it is changed on the way in.
//!
//! Every record is read, so that nothing in a log can trip up compaction or a consumer.

use bytes::Bytes;
use vltava_wire::frame::MAX_FRAME_BYTES;
use vltava_wire::messages::RecordError;
use vltava_wire::records::{Batch, BatchBuilder, BatchHeader, Batches, Compression, RawRecord, SealedBatch};
use vltava_wire::{BufferPool, Error, ErrorCode};

use crate::refusal::Refusal;
use crate::topics::TopicConfig;

const FIRST_VERSION_WITH_ZSTD: i16 = 7;
const NO_TIMESTAMP: i64 = -1;

/// A refusal, and the first record at fault if it is down to one.
pub(super) struct Rejection {
    pub(super) refusal: Refusal,
    pub(super) culprit: Option<RecordError>,
}

impl<T: Into<Refusal>> From<T> for Rejection {
    fn from(refusal: T) -> Self {
        Self { refusal: refusal.into(), culprit: None }
    }
}

/// The checks on one request's batches.
pub(super) struct Admission<'a> {
    pub(super) version: i16,
    pub(super) now: i64,
    pub(super) pool: &'a BufferPool,
    /// How much more may be decompressed for this request.
    pub(super) allowance: usize,
}

impl Admission<'_> {
    /// The batch as it is to be stored, but for its offset and leader epoch.
    pub(super) fn admit(&mut self, sent: Bytes, config: &TopicConfig) -> Result<SealedBatch, Rejection> {
        let batch = only_batch(sent)?;
        check_size(batch.bytes().len(), config)?;
        batch.verify().map_err(unreadable)?;
        let (sent, sent_codec) = (*batch.header(), batch.header().compression().map_err(unreadable)?);
        self.check_header(&sent, sent_codec, config)?;

        if self.allowance < MAX_FRAME_BYTES {
            let problem = "the request's earlier batches decompress to too much; send this one again";
            return Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, problem).into());
        }
        let records = batch.records(self.pool);
        self.allowance -= records.as_ref().map_or(MAX_FRAME_BYTES, |records| records.size());
        let mut records = records.map_err(unreadable)?;

        let codec = config.compression.unwrap_or(sent_codec);
        let mut repacked = (codec != sent_codec).then(BatchBuilder::default);
        let (mut reader, mut max_timestamp) = (records.reader(), NO_TIMESTAMP);
        for index in 0.. {
            let Some((offset, record)) = reader.read().map_err(unreadable)? else { break };
            self.check_record(offset == i64::from(index), &record, config).map_err(|refusal| Rejection {
                culprit: Some(RecordError { batch_index: index, message: refusal.message.clone() }),
                refusal,
            })?;
            max_timestamp = max_timestamp.max(record.timestamp);
            repacked.iter_mut().for_each(|repacked| repacked.push(&record));
        }

        let mut stored = match repacked {
            Some(repacked) => repacked.seal(codec, self.pool).map_err(unreadable)?,
            None => SealedBatch { header: sent, body: batch.body() },
        };
        check_size(stored.size(), config)?;
        stored.header.producer = sent.producer;
        let attributes = codec as i16 | sent.attributes & BatchHeader::TRANSACTIONAL;
        (stored.header.attributes, stored.header.max_timestamp) = match config.log_append_time {
            true => (attributes | BatchHeader::LOG_APPEND_TIME, self.now),
            false => (attributes, max_timestamp),
        };
        Ok(stored)
    }

    fn check_header(&self, header: &BatchHeader, codec: Compression, config: &TopicConfig) -> Result<(), Refusal> {
        if codec == Compression::Zstd && self.version < FIRST_VERSION_WITH_ZSTD {
            Err(ErrorCode::UNSUPPORTED_COMPRESSION_TYPE.into())
        } else if header.is(BatchHeader::CONTROL) {
            Err(invalid("a client may not write a control batch"))
        } else if header.is(BatchHeader::TRANSACTIONAL) && header.producer.id < 0 {
            Err(invalid("a transactional batch must have a producer id"))
        } else if header.base_offset != 0 {
            Err(invalid("a batch's base offset must be 0"))
        } else if header.count == 0 || header.last_offset_delta != header.count - 1 {
            Err(invalid("a batch must have records, and as many as it has offsets"))
        } else if header.producer.id >= 0 && (header.producer.sequence < 0 || header.producer.epoch < 0) {
            Err(invalid("a batch with a producer id must have an epoch and a sequence number"))
        } else if header.is(BatchHeader::LOG_APPEND_TIME) && !config.log_append_time {
            Err(Refusal::new(ErrorCode::INVALID_TIMESTAMP, "only the broker may set the log-append time"))
        } else {
            Ok(())
        }
    }

    fn check_record(&self, is_in_place: bool, record: &RawRecord<'_>, config: &TopicConfig) -> Result<(), Refusal> {
        let earliest = self.now.saturating_sub(config.timestamp_before_max_ms);
        let latest = self.now.saturating_add(config.timestamp_after_max_ms);
        let timestamp = record.timestamp;
        if !is_in_place {
            Err(invalid("a batch's records must have consecutive offsets"))
        } else if config.log.compact && record.key.is_none() {
            Err(invalid("a compacted topic takes no record without a key"))
        } else if !config.log_append_time && timestamp != NO_TIMESTAMP && !(earliest..=latest).contains(&timestamp) {
            let problem = format!(
                "timestamp {timestamp} is not within {earliest} to {latest}, which the topic's \
                 message.timestamp.before.max.ms and message.timestamp.after.max.ms allow"
            );
            Err(Refusal::new(ErrorCode::INVALID_TIMESTAMP, problem))
        } else {
            Ok(())
        }
    }
}

fn only_batch(sent: Bytes) -> Result<Batch, Refusal> {
    let mut batches = Batches::new(sent);
    let batch = batches.next().transpose().map_err(unreadable)?;
    batch.filter(|_| batches.rest().is_empty()).ok_or_else(|| invalid("a partition must be sent one whole batch"))
}

fn check_size(size: usize, config: &TopicConfig) -> Result<(), Refusal> {
    let (code, setting, limit) = if size > config.max_message_bytes {
        (ErrorCode::MESSAGE_TOO_LARGE, "max.message.bytes", config.max_message_bytes as u64)
    } else if size as u64 > config.log.segment_bytes {
        (ErrorCode::RECORD_LIST_TOO_LARGE, "segment.bytes", config.log.segment_bytes)
    } else {
        return Ok(());
    };
    Err(Refusal::new(code, format!("a batch of {size} bytes exceeds the topic's {setting} of {limit}")))
}

fn unreadable(cause: Error) -> Refusal {
    let code = match cause {
        Error::Checksum { .. } | Error::Compression { .. } => ErrorCode::CORRUPT_MESSAGE,
        Error::TooLarge { .. } => ErrorCode::MESSAGE_TOO_LARGE,
        _ => ErrorCode::INVALID_RECORD,
    };
    Refusal::new(code, cause.to_string())
}

fn invalid(problem: &str) -> Refusal {
    Refusal::new(ErrorCode::INVALID_RECORD, problem)
}
