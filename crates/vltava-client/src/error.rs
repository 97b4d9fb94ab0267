//! Why a call failed.

use std::sync::Arc;
use std::time::Duration;

use vltava_wire::{ErrorCode, TopicPartition};

/// The result of a call to Kafka.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to Kafka failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Error {
    #[error("cannot reach the broker at {address}: {cause}")]
    Unreachable { address: Arc<str>, cause: String },
    #[error("cannot secure the connection to {address}: {cause}")]
    Insecure { address: Arc<str>, cause: String },
    #[error("cannot exchange a {request} request with {address}: {cause}")]
    Protocol { address: Arc<str>, request: &'static str, cause: vltava_wire::Error },
    #[error("the broker at {address} speaks no version of {request} that we do; Kafka 2.8 or later is needed")]
    UnsupportedVersion { address: Arc<str>, request: &'static str },
    #[error("{subject}: {code}{}", .detail.as_ref().map_or(String::new(), |detail| format!(": {detail}")))]
    Refused { subject: String, code: ErrorCode, detail: Option<String> },
    #[error("gave up after {after:.1?}: {last}")]
    GaveUp { after: Duration, last: Box<Error> },
    #[error("topic `{topic}` does not exist")]
    UnknownTopic { topic: Arc<str> },
    #[error("topic `{topic}` was deleted and created again while it was in use")]
    TopicRecreated { topic: Arc<str> },
    #[error("{partition} has no offset {offset}")]
    OffsetOutOfRange { partition: TopicPartition, offset: i64 },
    #[error("{partition} was truncated to offset {end} after it had been read up to {offset}")]
    Truncated { partition: TopicPartition, offset: i64, end: i64 },
    #[error("{partition} offset {offset}: {cause}")]
    BadBatch { partition: TopicPartition, offset: i64, cause: vltava_wire::Error },
    #[error("a record of about {size} bytes for {partition} exceeds max.request.size, which is {limit}")]
    RecordTooLarge { partition: TopicPartition, size: usize, limit: usize },
    #[error("cannot write a batch for {partition}: {cause}")]
    Unwritable { partition: TopicPartition, cause: vltava_wire::Error },
    #[error("the last commit failed and may have happened; commit again, or abort, before anything else")]
    CommitUnsettled,
    #[error("the producer has no transactional.id")]
    NotTransactional,
    #[error("the client has been closed")]
    Closed,
}

impl Error {
    /// The broker's code, if it was the broker that refused.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the group no longer counts the caller as a member of the generation that it named.
    pub fn is_fenced(&self) -> bool {
        use ErrorCode as Code;
        matches!(self.code(), Some(Code::UNKNOWN_MEMBER_ID | Code::ILLEGAL_GENERATION | Code::REBALANCE_IN_PROGRESS))
    }

    /// Whether a transaction has failed in a way that a new producer with the same id would get past.
    pub fn is_transaction_lost(&self) -> bool {
        matches!(
            self.code(),
            Some(
                ErrorCode::PRODUCER_FENCED
                    | ErrorCode::INVALID_PRODUCER_EPOCH
                    | ErrorCode::INVALID_PRODUCER_ID_MAPPING
                    | ErrorCode::UNKNOWN_PRODUCER_ID
                    | ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
                    | ErrorCode::INVALID_TXN_STATE
                    | ErrorCode::TRANSACTION_ABORTABLE
                    | ErrorCode::TRANSACTION_COORDINATOR_FENCED
            )
        )
    }

    pub(crate) fn is_retriable(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::UnknownTopic { .. })
            || self.code().is_some_and(ErrorCode::is_retriable)
    }

    pub(crate) fn refused(subject: impl ToString, code: ErrorCode) -> Self {
        Self::Refused { subject: subject.to_string(), code, detail: None }
    }

    /// A broker that leaves something out of its response is asked again.
    pub(crate) fn unanswered(subject: impl ToString) -> Self {
        let detail = Some("the response leaves it out".into());
        Self::Refused { subject: subject.to_string(), code: ErrorCode::NETWORK_EXCEPTION, detail }
    }
}

/// Turns a response's code and message into a result.
pub(crate) fn check(subject: impl ToString, code: ErrorCode, detail: Option<String>) -> Result<()> {
    code.ok().map_err(|code| Error::Refused { subject: subject.to_string(), code, detail })
}
