//! ApiVersions.

use vltava_wire::messages::{ApiVersionsRequest, ApiVersionsResponse, Feature, ProduceRequest, Request};
use vltava_wire::{ErrorCode, Pieces, frame};

use super::{Call, Handler, served_versions};
use crate::node::Node;

impl Handler for ApiVersionsRequest {
    async fn answer(self, call: &Call<'_>) -> ApiVersionsResponse {
        response(call.node, ErrorCode::NONE)
    }
}

/// Answers a client that is newer than the broker in version 0, from which it learns what to ask in.
pub(super) fn refuse(node: &Node, correlation_id: i32) -> vltava_wire::Result<Pieces> {
    frame::write_response::<ApiVersionsRequest>(&response(node, ErrorCode::UNSUPPORTED_VERSION), 0, correlation_id)
}

fn response(node: &Node, error_code: ErrorCode) -> ApiVersionsResponse {
    let mut api_keys = served_versions();
    // librdkafka compresses only if Produce starts at version 0. Kafka 4 claims the same, and serves it no more.
    api_keys.iter_mut().filter(|api| api.api_key == ProduceRequest::KEY).for_each(|api| api.min_version = 0);
    let (name, level) = (ApiVersionsResponse::TRANSACTION_VERSION.into(), node.options.transaction_version);
    let features = vec![Feature { name, max_level: level, min_level: level }];
    ApiVersionsResponse { error_code, api_keys, throttle_time_ms: 0, features }
}
