//! ListGroups. After a restart, a group has no protocol type until a member joins.

use std::collections::BTreeSet;

use vltava_wire::messages::{ListGroupsRequest, ListGroupsResponse, ListedGroup};

use super::{Call, Handler};

const GROUP_TYPE: &str = "classic";

impl Handler for ListGroupsRequest {
    fn items(&self) -> usize {
        self.states.len() + self.group_types.len()
    }

    async fn answer(self, call: &Call<'_>) -> ListGroupsResponse {
        let (has_state, has_type) = (filter(&self.states), filter(&self.group_types));
        let registry = call.node.coordinator.lock();
        let wanted = registry.groups.iter().filter(|(_, group)| has_state(group.state()) && has_type(GROUP_TYPE));
        let groups = wanted.map(|(id, group)| ListedGroup {
            group_id: id.clone(),
            protocol_type: group.protocol_type().into(),
            state: group.state().into(),
            group_type: GROUP_TYPE.into(),
        });
        ListGroupsResponse { groups: groups.collect(), ..Default::default() }
    }
}

/// Passes the given words in any case, or all if none is given.
fn filter(words: &[String]) -> impl Fn(&str) -> bool {
    let words: BTreeSet<_> = words.iter().map(|word| word.to_lowercase()).collect();
    move |word| words.is_empty() || words.contains(&word.to_lowercase())
}
