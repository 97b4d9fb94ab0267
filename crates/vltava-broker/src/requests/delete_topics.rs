//! DeleteTopics, which also deletes every group's offsets in them.

use vltava_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicOutcome};

use super::{Call, Handler};
use crate::refusal::Refusal;

impl Handler for DeleteTopicsRequest {
    fn items(&self) -> usize {
        self.names.len()
    }

    async fn answer(self, &Call { node, .. }: &Call<'_>) -> DeleteTopicsResponse {
        let topics = self.names.into_iter().map(|name| {
            let refusal = Refusal::of(node.topics.delete(&name));
            TopicOutcome { name, error_code: refusal.code, error_message: refusal.message }
        });
        let response = DeleteTopicsResponse { throttle_time_ms: 0, topics: topics.collect() };
        node.coordinator.lock().offsets.retain_topics(|id| node.topics.by_id(id).is_some());
        response
    }
}
