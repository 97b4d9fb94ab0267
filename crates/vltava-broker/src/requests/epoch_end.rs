//! OffsetForLeaderEpoch, by which a client learns whether the log lost records that it has read.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::lock;
use crate::node::Node;

impl Handler for EpochEndRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(self, call: &Call<'_>) -> EpochEndResponse {
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let partition = wanted.partition;
                match end_of_epoch(call.node, &topic.name, wanted) {
                    Ok((leader_epoch, end_offset)) => {
                        EpochEnd { partition, leader_epoch, end_offset, ..Default::default() }
                    }
                    Err(error_code) => EpochEnd { partition, error_code, ..Default::default() },
                }
            });
            EpochEndTopic { partitions: partitions.collect(), name: topic.name }
        });
        EpochEndResponse { throttle_time_ms: 0, topics: topics.collect() }
    }
}

fn end_of_epoch(node: &Node, topic: &str, wanted: &EpochEndRequestPartition) -> Result<(i32, i64), ErrorCode> {
    let topic = node.topics.get(topic)?;
    let log = lock(&topic.partition(wanted.partition)?.log);
    node.identity.check_epoch(wanted.current_leader_epoch)?;
    Ok(match wanted.leader_epoch {
        present if present == node.identity.epoch => (present, log.end_offset()),
        past if (0..node.identity.epoch).contains(&past) => {
            let (epoch, end_offset) = log.epochs().end_of(past);
            (epoch, end_offset.unwrap_or(log.end_offset()))
        }
        _ => (-1, -1),
    })
}
