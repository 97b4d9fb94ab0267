//! Produce. `acks=1` and `acks=all` are the same, and transactional batches are refused.

mod admission;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested};
use crate::refusal::Refusal;
use crate::{limits, lock};
use admission::{Admission, Rejection};

impl Handler for ProduceRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    fn is_awaited(&self) -> bool {
        self.acks != 0
    }

    fn has_failed(response: &ProduceResponse) -> bool {
        response.topics.iter().flat_map(|topic| &topic.partitions).any(|outcome| outcome.error_code != ErrorCode::NONE)
    }

    async fn answer(self, call: &Call<'_>) -> ProduceResponse {
        let mut admission = Admission {
            version: call.header.version,
            now: call.node.host.unix_millis(),
            pool: &call.node.pool,
            allowance: limits::PRODUCE_PLAIN_BYTES,
        };
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|sent| {
                append(call, &self, &topic.name, sent, &mut admission).unwrap_or_else(|rejection| ProducedPartition {
                    partition: sent.partition,
                    error_code: rejection.refusal.code,
                    error_message: rejection.refusal.message,
                    record_errors: rejection.culprit.into_iter().collect(),
                    ..Default::default()
                })
            });
            ProducedTopic { name: topic.name.clone(), partitions: partitions.collect() }
        });
        ProduceResponse { topics: topics.collect(), throttle_time_ms: 0 }
    }
}

fn append(
    &Call { node, .. }: &Call<'_>,
    request: &ProduceRequest,
    topic: &str,
    sent: &ProducePartition,
    admission: &mut Admission<'_>,
) -> Result<ProducedPartition, Rejection> {
    if !(-1..=1).contains(&request.acks) {
        return Err(ErrorCode::INVALID_REQUIRED_ACKS.into());
    } else if request.transactional_id.is_some() {
        return Err(Refusal::no_transactions().into());
    }
    let topic = node.topics.get(topic)?;
    let partition = topic.partition(sent.partition)?;
    let mut batch = admission.admit(sent.records.join(), &topic.config)?;
    batch.header.leader_epoch = node.identity.claim_epoch()?;
    let appended = partition.append(&batch, &topic.config.log)?;
    Ok(ProducedPartition {
        partition: sent.partition,
        base_offset: appended.base_offset,
        log_append_time_ms: if topic.config.log_append_time { appended.max_timestamp } else { -1 },
        log_start_offset: lock(&partition.log).start_offset(),
        ..Default::default()
    })
}
