//! AddOffsetsToTxn.

use vltava_wire::messages::{AddOffsetsRequest, AddOffsetsResponse};

use super::{Call, Handler};
use crate::groups::check_group_id;
use crate::transactions::{Participant, Producer};

const FIRST_VERSION_WITH_FENCED: i16 = 2;

impl Handler for AddOffsetsRequest {
    async fn answer(self, call: &Call<'_>) -> AddOffsetsResponse {
        let producer = Producer { id: self.producer_id, epoch: self.producer_epoch };
        let outcome = check_group_id(&self.group_id).and_then(|()| {
            call.node.ledger().add(&self.transactional_id, producer, vec![Participant::Group(self.group_id)])
        });
        let error_code = call.fenced_since(FIRST_VERSION_WITH_FENCED, outcome.err().unwrap_or_default());
        AddOffsetsResponse { throttle_time_ms: 0, error_code }
    }
}
