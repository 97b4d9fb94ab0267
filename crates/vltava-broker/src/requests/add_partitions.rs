//! AddPartitionsToTxn, which adds all of its partitions or none.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use super::{Call, Handler, count_nested, fail_the_rest};
use crate::transactions::{Participant, Producer};

const FIRST_VERSION_WITH_FENCED: i16 = 2;

impl Handler for AddPartitionsRequest {
    fn items(&self) -> usize {
        count_nested(&self.topics, |topic| topic.partitions.len())
    }

    async fn answer(self, call: &Call<'_>) -> TransactionOutcomes {
        let (mut added, mut are_all_known) = (Vec::new(), true);
        let topics = self.topics.into_iter().map(|TopicPartitions { name, partitions }| {
            let partitions = partitions.into_iter().map(|partition| {
                let place = call.node.topics.place(&name, partition);
                added.extend(place.map(Participant::Partition));
                are_all_known &= place.is_ok();
                PartitionOutcome { partition, error_code: place.err().unwrap_or_default() }
            });
            TopicOutcomes { partitions: partitions.collect(), name }
        });
        let mut topics: Vec<_> = topics.collect();
        let producer = Producer { id: self.producer_id, epoch: self.producer_epoch };
        let outcome = match are_all_known {
            true => call.node.ledger().add(&self.transactional_id, producer, added),
            false => Err(ErrorCode::OPERATION_NOT_ATTEMPTED),
        };
        if let Err(code) = outcome {
            fail_the_rest(&mut topics, call.fenced_since(FIRST_VERSION_WITH_FENCED, code));
        }
        TransactionOutcomes { throttle_time_ms: 0, topics }
    }
}
