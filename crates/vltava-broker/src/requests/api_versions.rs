//! ApiVersions.

use vltava_wire::messages::{ApiVersionsRequest, ApiVersionsResponse, ProduceRequest, Request};
use vltava_wire::{ErrorCode, Pieces, frame};

use super::{Call, Handler, served_versions};

impl Handler for ApiVersionsRequest {
    async fn answer(self, _: &Call<'_>) -> ApiVersionsResponse {
        response(ErrorCode::NONE)
    }
}

/// Answers a client that is newer than the broker in version 0, from which it learns what to ask in.
pub(super) fn refuse(correlation_id: i32) -> vltava_wire::Result<Pieces> {
    frame::write_response::<ApiVersionsRequest>(&response(ErrorCode::UNSUPPORTED_VERSION), 0, correlation_id)
}

fn response(error_code: ErrorCode) -> ApiVersionsResponse {
    let mut api_keys = served_versions();
    // librdkafka compresses only if Produce starts at version 0. Kafka 4 claims the same, and serves it no more.
    api_keys.iter_mut().filter(|api| api.api_key == ProduceRequest::KEY).for_each(|api| api.min_version = 0);
    ApiVersionsResponse { error_code, api_keys, ..Default::default() }
}
