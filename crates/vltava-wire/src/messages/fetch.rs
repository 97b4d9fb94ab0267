//! Reading from logs, and finding places in them.

use crate::{ErrorCode, Pieces, Uuid};

request!(1 "Fetch": FetchRequest -> FetchResponse, versions 4..=13, flexible 12);
request!(2 "ListOffsets": ListOffsetsRequest -> ListOffsetsResponse, versions 1..=7, flexible 6);
request!(23 "OffsetForLeaderEpoch": EpochEndRequest -> EpochEndResponse, versions 2..=4, flexible 4);

impl ListOffsetsPartition {
    /// In place of a timestamp: asks for the offset that the next record will get.
    pub const LATEST: i64 = -1;
    /// In place of a timestamp: asks for the log's start.
    pub const EARLIEST: i64 = -2;
    /// In place of a timestamp: asks for the record with the highest one.
    pub const MAX_TIMESTAMP: i64 = -3;
}

structures! {
    FetchRequest {
        replica_id: i32 = -1,
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 = i32::MAX,
        isolation_level: i8,
        [7..] session_id: i32,
        [7..] session_epoch: i32 = -1,
        topics: Vec<FetchTopic>,
        [7..] forgotten_topics: Vec<ForgottenTopic>,
        [11..] rack_id: String,
    }
    FetchTopic {
        [0..=12] name: String,
        [13..] topic_id: Uuid,
        partitions: Vec<FetchPartition>,
    }
    FetchPartition {
        partition: i32,
        [9..] current_leader_epoch: i32 = -1,
        fetch_offset: i64,
        [12..] last_fetched_epoch: i32 = -1,
        [5..] log_start_offset: i64 = -1,
        partition_max_bytes: i32,
    }
    ForgottenTopic {
        [0..=12] name: String,
        [13..] topic_id: Uuid,
        partitions: Vec<i32>,
    }
    FetchResponse {
        throttle_time_ms: i32,
        [7..] error_code: ErrorCode,
        [7..] session_id: i32,
        topics: Vec<FetchedTopic>,
    }
    FetchedTopic {
        [0..=12] name: String,
        [13..] topic_id: Uuid,
        partitions: Vec<FetchedPartition>,
    }
    FetchedPartition {
        partition: i32,
        error_code: ErrorCode,
        high_watermark: i64 = -1,
        last_stable_offset: i64 = -1,
        [5..] log_start_offset: i64 = -1,
        aborted_transactions: Vec<AbortedTransaction>,
        [11..] preferred_read_replica: i32 = -1,
        records: Pieces,
    }
    AbortedTransaction {
        producer_id: i64,
        first_offset: i64,
    }

    ListOffsetsRequest {
        replica_id: i32 = -1,
        [2..] isolation_level: i8,
        topics: Vec<ListOffsetsTopic>,
    }
    ListOffsetsTopic {
        name: String,
        partitions: Vec<ListOffsetsPartition>,
    }
    ListOffsetsPartition {
        partition: i32,
        [4..] current_leader_epoch: i32 = -1,
        timestamp: i64,
    }
    ListOffsetsResponse {
        [2..] throttle_time_ms: i32,
        topics: Vec<ListedTopic>,
    }
    ListedTopic {
        name: String,
        partitions: Vec<ListedOffset>,
    }
    ListedOffset {
        partition: i32,
        error_code: ErrorCode,
        timestamp: i64 = -1,
        offset: i64 = -1,
        [4..] leader_epoch: i32 = -1,
    }

    EpochEndRequest {
        [3..] replica_id: i32 = -1,
        topics: Vec<EpochEndRequestTopic>,
    }
    EpochEndRequestTopic {
        name: String,
        partitions: Vec<EpochEndRequestPartition>,
    }
    EpochEndRequestPartition {
        partition: i32,
        current_leader_epoch: i32 = -1,
        leader_epoch: i32,
    }
    EpochEndResponse {
        throttle_time_ms: i32,
        topics: Vec<EpochEndTopic>,
    }
    EpochEndTopic {
        name: String,
        partitions: Vec<EpochEnd>,
    }
    EpochEnd {
        error_code: ErrorCode,
        partition: i32,
        leader_epoch: i32 = -1,
        end_offset: i64 = -1,
    }
}
