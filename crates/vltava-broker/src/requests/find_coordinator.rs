//! FindCoordinator. This broker is every group's and every transaction's.

use vltava_wire::ErrorCode;
use vltava_wire::messages::{FindCoordinatorRequest, FindCoordinatorResponse};

use super::{Call, Handler};
use crate::node::NODE_ID;
use crate::refusal::Refusal;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

impl Handler for FindCoordinatorRequest {
    async fn answer(self, &Call { node, .. }: &Call<'_>) -> FindCoordinatorResponse {
        let Refusal { code: error_code, message: error_message } = match self.key_type {
            GROUP | TRANSACTION => {
                let (host, port) = (node.advertised.host.clone(), node.advertised.port);
                return FindCoordinatorResponse { node_id: NODE_ID, host, port, ..Default::default() };
            }
            other => Refusal::new(ErrorCode::INVALID_REQUEST, format!("there is no coordinator of type {other}")),
        };
        FindCoordinatorResponse { error_code, error_message, node_id: -1, port: -1, ..Default::default() }
    }
}
