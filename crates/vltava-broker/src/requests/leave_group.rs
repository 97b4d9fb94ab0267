//! LeaveGroup.

use vltava_wire::messages::{LeaveGroupRequest, LeaveGroupResponse, LeavingMember, LeftMember};

use super::{Call, Handler};

const FIRST_VERSION_WITH_LISTS: i16 = 3;

impl Handler for LeaveGroupRequest {
    fn items(&self) -> usize {
        self.members.len()
    }

    async fn answer(self, &Call { node, header, .. }: &Call<'_>) -> LeaveGroupResponse {
        let outcome = node.coordinator.change(&self.group_id, |registry| {
            let (group, now) = (registry.group(&self.group_id)?, node.host.now());
            if header.version < FIRST_VERSION_WITH_LISTS {
                group.leave(&self.member_id, None, now)?;
            }
            let left = self.members.into_iter().map(|LeavingMember { member_id, group_instance_id }| {
                let error_code = group.leave(&member_id, group_instance_id.as_deref(), now).err().unwrap_or_default();
                LeftMember { member_id, group_instance_id, error_code }
            });
            Ok(left.collect())
        });
        match outcome {
            Ok(members) => LeaveGroupResponse { members, ..Default::default() },
            Err(error_code) => LeaveGroupResponse { error_code, ..Default::default() },
        }
    }
}
