//! Reading and changing settings.

use crate::ErrorCode;

request!(32 "DescribeConfigs": DescribeConfigsRequest -> DescribeConfigsResponse, versions 1..=4, flexible 4);
request!(44 "IncrementalAlterConfigs": AlterConfigsRequest -> AlterConfigsResponse, versions 0..=1, flexible 1);

/// The `resource_type` of a topic.
pub const TOPIC_RESOURCE: i8 = 2;
/// The `resource_type` of a broker.
pub const BROKER_RESOURCE: i8 = 4;

structures! {
    DescribeConfigsRequest {
        resources: Vec<ConfigResource>,
        include_synonyms: bool,
        [3..] include_documentation: bool,
    }
    ConfigResource {
        resource_type: i8,
        name: String,
        keys: Option<Vec<String>>,
    }
    DescribeConfigsResponse {
        throttle_time_ms: i32,
        resources: Vec<DescribedResource>,
    }
    DescribedResource {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        name: String,
        configs: Vec<DescribedConfig>,
    }
    DescribedConfig {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
        synonyms: Vec<ConfigSynonym>,
        [3..] config_type: i8,
        [3..] documentation: Option<String>,
    }
    ConfigSynonym {
        name: String,
        value: Option<String>,
        source: i8,
    }

    AlterConfigsRequest {
        resources: Vec<AlterResource>,
        validate_only: bool,
    }
    AlterResource {
        resource_type: i8,
        name: String,
        configs: Vec<AlterConfig>,
    }
    AlterConfig {
        name: String,
        operation: i8,
        value: Option<String>,
    }
    AlterConfigsResponse {
        throttle_time_ms: i32,
        resources: Vec<AlteredResource>,
    }
    AlteredResource {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        name: String,
    }
}
