//! ListOffsets.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested, repeated};
use crate::lock;
use crate::log::{Found, Isolation};
use crate::node::Node;
use crate::refusal::Refusal;

impl Handler for ListOffsetsRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(self, call: &Call<'_>) -> ListOffsetsResponse {
        let named =
            self.topics.iter().flat_map(|topic| topic.partitions.iter().map(|one| (&topic.name, one.partition)));
        let repeated = repeated(named);
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let partition = wanted.partition;
                let found = match repeated.contains(&(&topic.name, partition)) {
                    true => Err(ErrorCode::INVALID_REQUEST.into()),
                    false => find(call.node, &topic.name, wanted, Isolation::of(self.isolation_level)),
                };
                match found {
                    Ok(Some(Found { offset, timestamp, leader_epoch })) => {
                        ListedOffset { partition, error_code: ErrorCode::NONE, timestamp, offset, leader_epoch }
                    }
                    nothing => ListedOffset { partition, error_code: Refusal::of(nothing).code, ..Default::default() },
                }
            });
            ListedTopic { name: topic.name.clone(), partitions: partitions.collect() }
        });
        ListOffsetsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn find(
    node: &Node,
    topic: &str,
    wanted: &ListOffsetsPartition,
    isolation: Isolation,
) -> Result<Option<Found>, Refusal> {
    let topic = node.topics.get(topic)?;
    let log = lock(&topic.partition(wanted.partition)?.log);
    node.identity.check_epoch(wanted.current_leader_epoch)?;
    let edge = |offset| {
        let written_in = log.epochs().at(offset).filter(|_| offset < log.end_offset());
        Some(Found { offset, timestamp: -1, leader_epoch: written_in.unwrap_or(node.identity.epoch) })
    };
    let end = log.readable_end(isolation);
    let is_readable = |found: &Found| found.offset < end;
    match wanted.timestamp {
        ListOffsetsPartition::EARLIEST => Ok(edge(log.start_offset())),
        ListOffsetsPartition::LATEST => Ok(edge(end)),
        ListOffsetsPartition::MAX_TIMESTAMP => Ok(log.find_latest_time(&node.pool)?.filter(is_readable)),
        ..0 => Err(ErrorCode::UNSUPPORTED_VERSION.into()),
        timestamp => Ok(log.find_time(timestamp, &node.pool)?.filter(is_readable)),
    }
}
