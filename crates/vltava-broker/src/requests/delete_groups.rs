//! DeleteGroups.

use vltava_wire::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupOutcome};

use super::{Call, Handler};

impl Handler for DeleteGroupsRequest {
    fn items(&self) -> usize {
        self.group_ids.len()
    }

    async fn answer(self, call: &Call<'_>) -> DeleteGroupsResponse {
        let mut registry = call.node.coordinator.lock();
        let groups = self.group_ids.into_iter().map(|group_id| GroupOutcome {
            error_code: registry.delete(&group_id).err().unwrap_or_default(),
            group_id,
        });
        DeleteGroupsResponse { throttle_time_ms: 0, groups: groups.collect() }
    }
}
