//! Finding one's way: versions, brokers, leaders and coordinators.

use crate::{ErrorCode, Uuid};

request!(18 "ApiVersions": ApiVersionsRequest -> ApiVersionsResponse, versions 0..=3, flexible 3);
request!(3 "Metadata": MetadataRequest -> MetadataResponse, versions 1..=12, flexible 9);
request!(10 "FindCoordinator": FindCoordinatorRequest -> FindCoordinatorResponse, versions 0..=3, flexible 3);

structures! {
    ApiVersionsRequest {
        [3..] client_software_name: String,
        [3..] client_software_version: String,
    }
    ApiVersionsResponse {
        error_code: ErrorCode,
        api_keys: Vec<ApiVersion>,
        [1..] throttle_time_ms: i32,
    }
    ApiVersion {
        api_key: i16,
        min_version: i16,
        max_version: i16,
    }

    MetadataRequest {
        topics: Option<Vec<MetadataRequestTopic>>,
        [4..] allow_auto_topic_creation: bool = true,
        [8..=10] include_cluster_authorized_operations: bool,
        [8..] include_topic_authorized_operations: bool,
    }
    MetadataRequestTopic {
        [10..] topic_id: Uuid,
        name: Option<String>,
    }
    MetadataResponse {
        [3..] throttle_time_ms: i32,
        brokers: Vec<MetadataBroker>,
        [2..] cluster_id: Option<String>,
        controller_id: i32 = -1,
        topics: Vec<MetadataTopic>,
        [8..=10] cluster_authorized_operations: i32 = i32::MIN,
    }
    MetadataBroker {
        node_id: i32,
        host: String,
        port: i32,
        rack: Option<String>,
    }
    MetadataTopic {
        error_code: ErrorCode,
        name: String,
        [10..] topic_id: Uuid,
        is_internal: bool,
        partitions: Vec<MetadataPartition>,
        [8..] topic_authorized_operations: i32 = i32::MIN,
    }
    MetadataPartition {
        error_code: ErrorCode,
        partition: i32,
        leader_id: i32,
        [7..] leader_epoch: i32 = -1,
        replica_nodes: Vec<i32>,
        isr_nodes: Vec<i32>,
        [5..] offline_replicas: Vec<i32>,
    }

    FindCoordinatorRequest {
        key: String,
        [1..] key_type: i8,
    }
    FindCoordinatorResponse {
        [1..] throttle_time_ms: i32,
        error_code: ErrorCode,
        [1..] error_message: Option<String>,
        node_id: i32,
        host: String,
        port: i32,
    }
}
