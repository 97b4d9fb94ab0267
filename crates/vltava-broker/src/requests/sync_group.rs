//! SyncGroup.

use vltava_wire::ErrorCode;
use vltava_wire::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{Call, Handler};

impl Handler for SyncGroupRequest {
    fn items(&self) -> usize {
        self.assignments.len()
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> SyncGroupResponse {
        let id = self.group_id.clone();
        let pending = node.coordinator.change(&id, |registry| registry.group(&id)?.sync(self, node.host.now()));
        let outcome = async { pending?.await.map_err(|_| ErrorCode::REBALANCE_IN_PROGRESS) };
        outcome.await.unwrap_or_else(|error_code| SyncGroupResponse { error_code, ..Default::default() })
    }
}
