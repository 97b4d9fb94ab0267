//! Finding one's way: versions, brokers, leaders and coordinators.

use crate::{ErrorCode, Field, Reader, Result, Uuid, Writer};

request!(18 "ApiVersions": ApiVersionsRequest -> ApiVersionsResponse, versions 0..=3, flexible 3);
request!(3 "Metadata": MetadataRequest -> MetadataResponse, versions 1..=12, flexible 9);
request!(10 "FindCoordinator": FindCoordinatorRequest -> FindCoordinatorResponse, versions 0..=3, flexible 3);

structures! {
    ApiVersionsRequest {
        [3..] client_software_name: String,
        [3..] client_software_version: String,
    }
    Feature {
        name: String,
        max_level: i16,
        min_level: i16,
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

impl ApiVersionsRequest {
    /// With this library's name and version.
    pub fn ours() -> Self {
        Self { client_software_name: "vltava".into(), client_software_version: env!("CARGO_PKG_VERSION").into() }
    }
}

/// Written out by hand, as the one message with tagged fields that matter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiVersionsResponse {
    pub error_code: ErrorCode,
    pub api_keys: Vec<ApiVersion>,
    pub throttle_time_ms: i32,
    /// The features that the whole cluster has agreed on.
    pub features: Vec<Feature>,
}

impl ApiVersionsResponse {
    /// The feature whose level says which protocol transactions may follow.
    pub const TRANSACTION_VERSION: &str = "transaction.version";

    const FEATURES_EPOCH_TAG: usize = 1;
    const FEATURES_TAG: usize = 2;

    /// A feature's level, which is 0 if the cluster does not have it.
    pub fn level(&self, feature: &str) -> i16 {
        self.features.iter().find(|found| found.name == feature).map_or(0, |found| found.max_level)
    }
}

impl Field for ApiVersionsResponse {
    fn read(reader: &mut Reader) -> Result<Self> {
        let (error_code, api_keys, mut features) = (Field::read(reader)?, Field::read(reader)?, Vec::new());
        let throttle_time_ms = if reader.version() >= 1 { Field::read(reader)? } else { 0 };
        reader.end_structure_with(|tag, field| {
            if tag == Self::FEATURES_TAG {
                features = Field::read(field)?;
            }
            Ok(())
        })?;
        Ok(Self { error_code, api_keys, throttle_time_ms, features })
    }

    fn write(&self, writer: &mut Writer) {
        self.error_code.write(writer);
        self.api_keys.write(writer);
        if writer.version() >= 1 {
            self.throttle_time_ms.write(writer);
        }
        // Java's clients overlook features that come without an epoch.
        writer.end_structure_with(&[
            (Self::FEATURES_EPOCH_TAG, &|field| 1i64.write(field)),
            (Self::FEATURES_TAG, &|field| self.features.write(field)),
        ]);
    }
}
