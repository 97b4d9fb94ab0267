//! DescribeGroups.

use std::collections::BTreeSet;

use vltava_wire::ErrorCode;
use vltava_wire::messages::{DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup};

use super::{Call, Handler};
use crate::refusal::Refusal;

/// Earlier versions only call a missing group dead.
const FIRST_VERSION_WITH_NOT_FOUND: i16 = 6;

impl Handler for DescribeGroupsRequest {
    fn items(&self) -> usize {
        self.group_ids.len()
    }

    async fn answer(self, call: &Call<'_>) -> DescribeGroupsResponse {
        let (registry, mut seen) = (call.node.coordinator.lock(), BTreeSet::new());
        let groups = self.group_ids.iter().filter(|id| seen.insert(*id)).map(|id| match registry.groups.get(id) {
            Some(group) => group.describe(id.clone()),
            None => {
                let Refusal { code: error_code, message: error_message } = match call.header.version {
                    ..FIRST_VERSION_WITH_NOT_FOUND => Refusal::default(),
                    _ => Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, format!("group `{id}` does not exist")),
                };
                DescribedGroup {
                    error_code,
                    error_message,
                    group_id: id.clone(),
                    state: "Dead".into(),
                    ..Default::default()
                }
            }
        });
        DescribeGroupsResponse { throttle_time_ms: 0, groups: groups.collect() }
    }
}
