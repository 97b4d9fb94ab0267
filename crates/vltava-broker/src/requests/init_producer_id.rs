//! InitProducerId. A producer always gets a new id; a transactional one is refused.

use vltava_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Call, Handler};
use crate::refusal::Refusal;

impl Handler for InitProducerIdRequest {
    async fn answer(self, call: &Call<'_>) -> InitProducerIdResponse {
        let id = match self.transactional_id {
            Some(_) => Err(Refusal::no_transactions()),
            None => call.node.identity.new_producer_id(),
        };
        match id {
            Ok(producer_id) => InitProducerIdResponse { producer_id, producer_epoch: 0, ..Default::default() },
            Err(refusal) => InitProducerIdResponse { error_code: refusal.code, ..Default::default() },
        }
    }
}
