//! CreatePartitions.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, repeated};
use crate::node::{NODE_ID, Node};
use crate::refusal::Refusal;
use crate::topics::missing;

impl Handler for CreatePartitionsRequest {
    fn items(&self) -> usize {
        self.topics.len()
    }

    async fn answer(self, call: &Call<'_>) -> CreatePartitionsResponse {
        let repeated = repeated(self.topics.iter().map(|topic| &topic.name));
        let topics = self.topics.iter().map(|wanted| {
            let refusal = match repeated.contains(&wanted.name) {
                true => Refusal::new(ErrorCode::INVALID_REQUEST, "the request names this topic twice"),
                false => Refusal::of(grow(call.node, wanted, self.validate_only)),
            };
            GrownTopic { name: wanted.name.clone(), error_code: refusal.code, error_message: refusal.message }
        });
        CreatePartitionsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn grow(node: &Node, wanted: &GrowingTopic, validate_only: bool) -> Result<(), Refusal> {
    let present = node.topics.get(&wanted.name).map_err(|_| missing(&wanted.name))?.partitions.len();
    if let Some(assignments) = &wanted.assignments
        && (usize::try_from(wanted.count) != Ok(present + assignments.len())
            || assignments.iter().any(|replicas| replicas.broker_ids != [NODE_ID]))
    {
        let problem = format!("each new partition must be assigned, and to broker {NODE_ID} alone");
        return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, problem));
    }
    node.topics.grow(&wanted.name, wanted.count, validate_only)
}
