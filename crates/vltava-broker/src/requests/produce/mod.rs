//! Produce. `acks=1` and `acks=all` are the same.

mod admission;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;
use vltava_wire::records::BatchHeader;

use super::{Call, Handler, count_nested};
use crate::refusal::Refusal;
use crate::topics::Place;
use crate::transactions::{Ledger, Participant, Producer, Protocol};
use crate::{limits, lock};
use admission::{Admission, Rejection};

const FIRST_VERSION_WITH_ABORTABLE: i16 = 11;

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
    &Call { node, header, .. }: &Call<'_>,
    request: &ProduceRequest,
    topic: &str,
    sent: &ProducePartition,
    admission: &mut Admission<'_>,
) -> Result<ProducedPartition, Rejection> {
    if !(-1..=1).contains(&request.acks) {
        return Err(ErrorCode::INVALID_REQUIRED_ACKS.into());
    }
    let topic = node.topics.get(topic)?;
    let partition = topic.partition(sent.partition)?;
    let mut batch = admission.admit(sent.records.join(), &topic.config)?;
    batch.header.leader_epoch = node.identity.claim_epoch()?;
    let appended = if batch.header.is(BatchHeader::TRANSACTIONAL) {
        let (mut ledger, place) = (node.ledger(), Place { topic_id: topic.id.0, partition: sent.partition });
        let protocol = enter_transaction(&mut ledger, request, header.version, &batch.header, place)?;
        partition.append(&batch, &topic.config.log, protocol == Protocol::Second)?
    } else {
        partition.append(&batch, &topic.config.log, false)?
    };
    Ok(ProducedPartition {
        partition: sent.partition,
        base_offset: appended.base_offset,
        log_append_time_ms: if topic.config.log_append_time { appended.max_timestamp } else { -1 },
        log_start_offset: lock(&partition.log).start_offset(),
        ..Default::default()
    })
}

/// Checks a batch against its producer's transaction, and says which protocol that follows.
fn enter_transaction(
    ledger: &mut Ledger<'_>,
    request: &ProduceRequest,
    version: i16,
    batch: &BatchHeader,
    place: Place,
) -> Result<Protocol, Refusal> {
    let Some(id) = &request.transactional_id else {
        let problem = "a transactional batch must come with its transactional id";
        return Err(Refusal::new(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, problem));
    };
    let producer = Producer { id: batch.producer.id, epoch: batch.producer.epoch };
    let protocol = Protocol::of(version, PRODUCE_THAT_ADDS);
    let not_added = |code| Refusal::new(code, "the partition has not been added to an open transaction");
    match ledger.admit_write(id, producer, Participant::Partition(place), protocol) {
        Ok(()) => Ok(protocol),
        Err(code @ ErrorCode::TRANSACTION_ABORTABLE) if version >= FIRST_VERSION_WITH_ABORTABLE => Err(not_added(code)),
        Err(ErrorCode::TRANSACTION_ABORTABLE) => Err(not_added(ErrorCode::INVALID_TXN_STATE)),
        // Older producers know of no better reason to send a batch again.
        Err(code @ ErrorCode::CONCURRENT_TRANSACTIONS) if protocol == Protocol::First => {
            Err(Refusal::new(ErrorCode::NOT_ENOUGH_REPLICAS, code.to_string()))
        }
        Err(code) => Err(code.into()),
    }
}
