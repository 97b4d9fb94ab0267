//! DeleteRecords. The records are unreadable at once, and whole segments of them go at the next cleanup.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::lock;
use crate::node::Node;
use crate::refusal::Refusal;

/// In place of an offset: all that the log holds.
const END: i64 = -1;

impl Handler for DeleteRecordsRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(self, call: &Call<'_>) -> DeleteRecordsResponse {
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let outcome = trim(call.node, &topic.name, wanted);
                let low_watermark = *outcome.as_ref().unwrap_or(&-1);
                TrimmedPartition { partition: wanted.partition, low_watermark, error_code: Refusal::of(outcome).code }
            });
            TrimmedTopic { partitions: partitions.collect(), name: topic.name }
        });
        DeleteRecordsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn trim(node: &Node, topic: &str, wanted: &DeleteRecordsPartition) -> Result<i64, Refusal> {
    let topic = node.topics.get(topic)?;
    let mut log = lock(&topic.partition(wanted.partition)?.log);
    if topic.config.log.compact && !topic.config.log.delete {
        return Err(ErrorCode::POLICY_VIOLATION.into());
    }
    let offset = if wanted.offset == END { log.end_offset() } else { wanted.offset };
    if !(0..=log.end_offset()).contains(&offset) {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE.into());
    }
    log.advance_start(offset)?;
    Ok(log.start_offset())
}
