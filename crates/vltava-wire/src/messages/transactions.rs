//! Transactions.
//!
//! In the first version of their protocol, a producer adds each partition and group to its transaction before it writes
//! there. In the second, which a cluster offers by the feature `transaction.version`, writing is enough, and each end
//! of a transaction raises the epoch. A producer chooses the second by using the versions named here.

use super::{TopicOutcomes, TopicPartitions};
use crate::ErrorCode;

request!(24 "AddPartitionsToTxn": AddPartitionsRequest -> TransactionOutcomes, versions 0..=3, flexible 3);
request!(25 "AddOffsetsToTxn": AddOffsetsRequest -> AddOffsetsResponse, versions 0..=3, flexible 3);
request!(26 "EndTxn": EndTxnRequest -> EndTxnResponse, versions 0..=5, flexible 3);
request!(28 "TxnOffsetCommit": TxnOffsetCommitRequest -> TransactionOutcomes, versions 3..=5, flexible 3);

/// The first version of Produce that adds its partitions to the transaction.
pub const PRODUCE_THAT_ADDS: i16 = 12;
/// The first version of TxnOffsetCommit that adds its group to the transaction.
pub const TXN_OFFSET_COMMIT_THAT_ADDS: i16 = 5;
/// The first version of EndTxn that raises the epoch.
pub const END_TXN_THAT_RAISES: i16 = 5;

structures! {
    AddPartitionsRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        topics: Vec<TopicPartitions>,
    }
    TransactionOutcomes {
        throttle_time_ms: i32,
        topics: Vec<TopicOutcomes>,
    }

    AddOffsetsRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        group_id: String,
    }
    AddOffsetsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }

    TxnOffsetCommitRequest {
        transactional_id: String,
        group_id: String,
        producer_id: i64,
        producer_epoch: i16,
        generation_id: i32 = -1,
        member_id: String,
        group_instance_id: Option<String>,
        topics: Vec<TxnOffsetCommitTopic>,
    }
    TxnOffsetCommitTopic {
        name: String,
        partitions: Vec<TxnOffsetCommitPartition>,
    }
    TxnOffsetCommitPartition {
        partition: i32,
        offset: i64,
        leader_epoch: i32 = -1,
        metadata: String,
    }

    EndTxnRequest {
        transactional_id: String,
        producer_id: i64,
        producer_epoch: i16,
        committed: bool,
    }
    EndTxnResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        [5..] producer_id: i64 = -1,
        [5..] producer_epoch: i16 = -1,
    }
}
