//! DeleteGroups.

use vltava_wire::ErrorCode;
use vltava_wire::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupOutcome};

use super::{Call, Handler};
use crate::groups::Registry;

impl Handler for DeleteGroupsRequest {
    fn items(&self) -> usize {
        self.group_ids.len()
    }

    async fn answer(self, call: &Call<'_>) -> DeleteGroupsResponse {
        let mut registry = call.node.coordinator.lock();
        let groups = self.group_ids.into_iter().map(|group_id| GroupOutcome {
            error_code: delete(&mut registry, &group_id).err().unwrap_or_default(),
            group_id,
        });
        DeleteGroupsResponse { throttle_time_ms: 0, groups: groups.collect() }
    }
}

fn delete(registry: &mut Registry, id: &str) -> Result<(), ErrorCode> {
    if !registry.groups.get(id).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?.is_empty() {
        return Err(ErrorCode::NON_EMPTY_GROUP);
    }
    registry.offsets.delete_group(id).map_err(|refusal| refusal.code)?;
    registry.groups.remove(id);
    Ok(())
}
