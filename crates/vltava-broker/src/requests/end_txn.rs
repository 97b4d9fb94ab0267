//! EndTxn. The markers are written before the answer, unless the disk refuses them.

use vltava_wire::messages::{END_TXN_THAT_RAISES, EndTxnRequest, EndTxnResponse};

use super::{Call, Handler};
use crate::transactions::{Producer, Protocol};

const FIRST_VERSION_WITH_FENCED: i16 = 2;

impl Handler for EndTxnRequest {
    async fn answer(self, call: &Call<'_>) -> EndTxnResponse {
        let producer = Producer { id: self.producer_id, epoch: self.producer_epoch };
        let protocol = Protocol::of(call.header.version, END_TXN_THAT_RAISES);
        match call.node.ledger().end(&self.transactional_id, producer, self.committed, protocol) {
            Ok(next) => EndTxnResponse { producer_id: next.id, producer_epoch: next.epoch, ..Default::default() },
            Err(code) => {
                EndTxnResponse { error_code: call.fenced_since(FIRST_VERSION_WITH_FENCED, code), ..Default::default() }
            }
        }
    }
}
