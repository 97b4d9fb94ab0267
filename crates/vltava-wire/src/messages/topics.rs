//! Creating, trimming and deleting topics.

use crate::{ErrorCode, Uuid};

request!(19 "CreateTopics": CreateTopicsRequest -> CreateTopicsResponse, versions 2..=7, flexible 5);
request!(20 "DeleteTopics": DeleteTopicsRequest -> DeleteTopicsResponse, versions 1..=5, flexible 4);
request!(21 "DeleteRecords": DeleteRecordsRequest -> DeleteRecordsResponse, versions 0..=2, flexible 2);
request!(37 "CreatePartitions": CreatePartitionsRequest -> CreatePartitionsResponse, versions 0..=3, flexible 2);

structures! {
    CreateTopicsRequest {
        topics: Vec<CreatableTopic>,
        timeout_ms: i32,
        validate_only: bool,
    }
    CreatableTopic {
        name: String,
        num_partitions: i32 = -1,
        replication_factor: i16 = -1,
        assignments: Vec<ReplicaAssignment>,
        configs: Vec<ConfigValue>,
    }
    ReplicaAssignment {
        partition: i32,
        broker_ids: Vec<i32>,
    }
    ConfigValue {
        name: String,
        value: Option<String>,
    }
    CreateTopicsResponse {
        throttle_time_ms: i32,
        topics: Vec<CreatedTopic>,
    }
    CreatedTopic {
        name: String,
        [7..] topic_id: Uuid,
        error_code: ErrorCode,
        error_message: Option<String>,
        [5..] num_partitions: i32 = -1,
        [5..] replication_factor: i16 = -1,
        [5..] configs: Option<Vec<CreatedTopicConfig>>,
    }
    CreatedTopicConfig {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
    }

    CreatePartitionsRequest {
        topics: Vec<GrowingTopic>,
        timeout_ms: i32,
        validate_only: bool,
    }
    GrowingTopic {
        name: String,
        count: i32,
        assignments: Option<Vec<NewReplicas>>,
    }
    NewReplicas {
        broker_ids: Vec<i32>,
    }
    CreatePartitionsResponse {
        throttle_time_ms: i32,
        topics: Vec<GrownTopic>,
    }
    GrownTopic {
        name: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }

    DeleteTopicsRequest {
        names: Vec<String>,
        timeout_ms: i32,
    }
    DeleteTopicsResponse {
        throttle_time_ms: i32,
        topics: Vec<TopicOutcome>,
    }
    TopicOutcome {
        name: String,
        error_code: ErrorCode,
        [5..] error_message: Option<String>,
    }

    DeleteRecordsRequest {
        topics: Vec<DeleteRecordsTopic>,
        timeout_ms: i32,
    }
    DeleteRecordsTopic {
        name: String,
        partitions: Vec<DeleteRecordsPartition>,
    }
    DeleteRecordsPartition {
        partition: i32,
        offset: i64,
    }
    DeleteRecordsResponse {
        throttle_time_ms: i32,
        topics: Vec<TrimmedTopic>,
    }
    TrimmedTopic {
        name: String,
        partitions: Vec<TrimmedPartition>,
    }
    TrimmedPartition {
        partition: i32,
        low_watermark: i64 = -1,
        error_code: ErrorCode,
    }
}
