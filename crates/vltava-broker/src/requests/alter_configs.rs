//! IncrementalAlterConfigs, for topics only.

use std::collections::BTreeSet;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested, repeated};
use crate::limits;
use crate::refusal::Refusal;
use crate::topics::{Key, Kind, Overrides, TopicConfig, list_items};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

impl Handler for AlterConfigsRequest {
    fn items(&self) -> usize {
        count_nested(&self.resources, |resource| resource.configs.len())
    }

    async fn answer(self, call: &Call<'_>) -> AlterConfigsResponse {
        let resources = self.resources.into_iter().map(|AlterResource { resource_type, name, configs }| {
            let refusal = Refusal::of(match resource_type {
                TOPIC_RESOURCE => call.node.topics.configure(&name, self.validate_only, |old| alter(old, &configs)),
                _ => Err(Refusal::new(ErrorCode::INVALID_REQUEST, "only a topic's settings can be changed")),
            });
            AlteredResource { error_code: refusal.code, error_message: refusal.message, resource_type, name }
        });
        AlterConfigsResponse { throttle_time_ms: 0, resources: resources.collect() }
    }
}

fn alter(old: &TopicConfig, changes: &[AlterConfig]) -> Result<TopicConfig, Refusal> {
    if let Some(name) = repeated(changes.iter().map(|change| &change.name)).first() {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, format!("the request changes {name} twice")));
    }
    let mut overrides = old.overrides.clone();
    for AlterConfig { name, operation, value } in changes {
        match (*operation, value) {
            (DELETE, _) => overrides.remove(name),
            (SET, Some(value)) => overrides.insert(name.clone(), value.clone()),
            (APPEND | SUBTRACT, Some(items)) if items.len() <= limits::NAME_BYTES => {
                overrides.insert(name.clone(), edit_list(&overrides, name, *operation, items)?)
            }
            _ => return Err(Refusal::new(ErrorCode::INVALID_REQUEST, format!("the change to {name} is malformed"))),
        };
    }
    TopicConfig::new(overrides)
}

fn edit_list(overrides: &Overrides, name: &str, operation: i8, items: &str) -> Result<String, Refusal> {
    let key = Key::named(name).filter(|key| matches!(key.kind, Kind::ListOf(_) | Kind::Replicas));
    let key = key.ok_or_else(|| Refusal::new(ErrorCode::INVALID_CONFIG, format!("{name} is not a list")))?;
    let old = list_items(overrides.get(name).map_or(key.default, String::as_str));
    let mut unwanted: BTreeSet<_> = list_items(items).filter(|_| operation == SUBTRACT).collect();
    Ok(old.chain(list_items(items)).filter(|item| unwanted.insert(item)).collect::<Vec<_>>().join(","))
}
