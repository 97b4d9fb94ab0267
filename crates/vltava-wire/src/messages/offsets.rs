//! A group's committed offsets.

use super::TopicPartitions;
use crate::ErrorCode;

request!(8 "OffsetCommit": OffsetCommitRequest -> OffsetCommitResponse, versions 2..=8, flexible 8);
request!(9 "OffsetFetch": OffsetFetchRequest -> OffsetFetchResponse, versions 1..=7, flexible 6);

structures! {
    OffsetCommitRequest {
        group_id: String,
        generation_id: i32 = -1,
        member_id: String,
        [7..] group_instance_id: Option<String>,
        [0..=4] retention_time_ms: i64 = -1,
        topics: Vec<OffsetCommitTopic>,
    }
    OffsetCommitTopic {
        name: String,
        partitions: Vec<OffsetCommitPartition>,
    }
    OffsetCommitPartition {
        partition: i32,
        offset: i64,
        [6..] leader_epoch: i32 = -1,
        metadata: String,
    }
    OffsetCommitResponse {
        [3..] throttle_time_ms: i32,
        topics: Vec<TopicOutcomes>,
    }
    TopicOutcomes {
        name: String,
        partitions: Vec<PartitionOutcome>,
    }
    PartitionOutcome {
        partition: i32,
        error_code: ErrorCode,
    }

    OffsetFetchRequest {
        group_id: String,
        topics: Option<Vec<TopicPartitions>>,
        [7..] require_stable: bool,
    }
    OffsetFetchResponse {
        [3..] throttle_time_ms: i32,
        topics: Vec<CommittedTopic>,
        [2..] error_code: ErrorCode,
    }
    CommittedTopic {
        name: String,
        partitions: Vec<CommittedPartition>,
    }
    CommittedPartition {
        partition: i32,
        offset: i64 = -1,
        [5..] leader_epoch: i32 = -1,
        metadata: String,
        error_code: ErrorCode,
    }
}
