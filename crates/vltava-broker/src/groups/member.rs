//! One member of a group, and the requests of its that are still to be answered.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;
use vltava_wire::ErrorCode;
use vltava_wire::messages::{JoinGroupProtocol, JoinGroupResponse, SyncGroupResponse};

/// Where an answer goes, now or later.
pub(super) type Reply<T> = oneshot::Sender<T>;

#[derive(Debug)]
pub(super) struct Member {
    pub(super) instance_id: Option<String>,
    pub(super) client_id: String,
    pub(super) client_host: String,
    pub(super) session_timeout: Duration,
    pub(super) rebalance_timeout: Duration,
    /// In the order of its preference.
    pub(super) protocols: Vec<JoinGroupProtocol>,
    pub(super) assignment: Bytes,
    pub(super) last_heard: Instant,
    /// Whether nothing has come from it since the broker started.
    pub(super) is_only_remembered: bool,
    /// Whether it has asked for its assignment in this generation.
    pub(super) has_synced: bool,
    pub(super) joining: Option<Reply<JoinGroupResponse>>,
    pub(super) syncing: Option<Reply<SyncGroupResponse>>,
}

impl Member {
    /// When its session ends. A member that waits for an answer cannot send heartbeats, and needs none.
    pub(super) fn expiry(&self) -> Option<Instant> {
        (self.joining.is_none() && self.syncing.is_none()).then(|| self.last_heard + self.session_timeout)
    }

    /// What it said along with `protocol`, if it offers that.
    pub(super) fn metadata(&self, protocol: &str) -> Option<&Bytes> {
        self.protocols.iter().find(|offer| offer.name == protocol).map(|offer| &offer.metadata)
    }

    pub(super) fn answer_join(&mut self, response: JoinGroupResponse, now: Instant) {
        if let Some(reply) = self.joining.take() {
            let _ = reply.send(response);
            self.last_heard = now;
        }
    }

    pub(super) fn answer_sync(&mut self, response: SyncGroupResponse, now: Instant) {
        if let Some(reply) = self.syncing.take() {
            let _ = reply.send(response);
            self.last_heard = now;
        }
    }

    /// Answers whatever it waits for with an error.
    pub(super) fn turn_away(&mut self, id: &str, error_code: ErrorCode, now: Instant) {
        self.answer_join(JoinGroupResponse { error_code, member_id: id.into(), ..Default::default() }, now);
        self.answer_sync(SyncGroupResponse { error_code, ..Default::default() }, now);
    }
}
