//! JoinGroup. A new group does not wait for more members, and a session may be as short as a second.

use tokio::sync::oneshot;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{JoinGroupRequest, JoinGroupResponse};

use super::{Call, Handler};
use crate::groups::Applicant;
use crate::limits;

const FIRST_VERSION_WITH_INVITATIONS: i16 = 4;

/// How much of a client's name goes into its member id.
const ID_PREFIX_CHARS: usize = 255;

impl Handler for JoinGroupRequest {
    async fn answer(self, call: &Call<'_>) -> JoinGroupResponse {
        let member_id = self.member_id.clone();
        let outcome = async { apply(self, call)?.await.map_err(|_| ErrorCode::REBALANCE_IN_PROGRESS) };
        outcome.await.unwrap_or_else(|error_code| JoinGroupResponse { error_code, member_id, ..Default::default() })
    }
}

fn apply(
    request: JoinGroupRequest,
    &Call { node, header, peer }: &Call<'_>,
) -> Result<oneshot::Receiver<JoinGroupResponse>, ErrorCode> {
    if !limits::SESSION_TIMEOUT_MS.contains(&request.session_timeout_ms) {
        return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
    }
    // These names are repeated to other members, whose responses they must not make unwritable.
    let offers = request.protocols.iter().map(|offer| &offer.name);
    let mut names = offers.chain(&request.group_instance_id).chain(Some(&request.protocol_type));
    if request.protocols.len() > limits::MEMBER_PROTOCOLS || names.any(|name| name.len() > limits::NAME_BYTES) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let client_id = header.client_id.clone().unwrap_or_default();
    let prefix: String =
        request.group_instance_id.as_ref().unwrap_or(&client_id).chars().take(ID_PREFIX_CHARS).collect();
    let applicant = Applicant {
        client_id,
        client_host: format!("/{}", peer.rsplit_once(':').map_or(peer, |(host, _)| host)),
        fresh_id: format!("{prefix}-{:016x}{:016x}", node.host.random(), node.host.random()),
        accepts_invitation: header.version >= FIRST_VERSION_WITH_INVITATIONS,
        request,
    };
    let group_id = applicant.request.group_id.clone();
    node.coordinator.change(&group_id, |registry| {
        let now = node.host.now();
        let group = match applicant.request.member_id.as_str() {
            "" => registry.group_or_new(&group_id, now)?,
            _ => registry.group(&group_id)?,
        };
        group.join(applicant, now)
    })
}
