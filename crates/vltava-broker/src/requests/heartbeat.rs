//! Heartbeat.

use vltava_wire::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{Call, Handler};
use crate::groups::Caller;

impl Handler for HeartbeatRequest {
    async fn answer(self, &Call { node, .. }: &Call<'_>) -> HeartbeatResponse {
        let instance_id = self.group_instance_id.as_deref();
        let caller = Caller { member_id: &self.member_id, instance_id, generation: self.generation_id };
        let mut registry = node.coordinator.lock();
        let outcome = registry.group(&self.group_id).and_then(|group| group.heartbeat(caller, node.host.now()));
        HeartbeatResponse { throttle_time_ms: 0, error_code: outcome.err().unwrap_or_default() }
    }
}
