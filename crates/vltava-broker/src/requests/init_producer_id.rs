//! InitProducerId. A producer without a transactional id always gets a new id.

use vltava_wire::ErrorCode;
use vltava_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Call, Handler};
use crate::node::Node;
use crate::transactions::Producer;

const FIRST_VERSION_WITH_FENCED: i16 = 4;

impl Handler for InitProducerIdRequest {
    async fn answer(self, call: &Call<'_>) -> InitProducerIdResponse {
        match init(call.node, &self) {
            Ok(Producer { id, epoch }) => {
                InitProducerIdResponse { producer_id: id, producer_epoch: epoch, ..Default::default() }
            }
            Err(code) => InitProducerIdResponse {
                error_code: call.fenced_since(FIRST_VERSION_WITH_FENCED, code),
                ..Default::default()
            },
        }
    }
}

fn init(node: &Node, request: &InitProducerIdRequest) -> Result<Producer, ErrorCode> {
    let claimed = match (request.producer_id, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ErrorCode::INVALID_REQUEST),
        (id, epoch) => Some(Producer { id, epoch }),
    };
    match &request.transactional_id {
        Some(id) => node.ledger().init(id, claimed, request.transaction_timeout_ms),
        None => Ok(Producer { id: node.identity.new_producer_id().map_err(|refusal| refusal.code)?, epoch: 0 }),
    }
}
