//! Saving a transaction's steps, telling its participants how it ended, and acting on deadlines.

use std::sync::MutexGuard;

use vltava_wire::{ErrorCode, Uuid};

use super::transaction::{Participant, Phase, Protocol, Transaction};
use super::{LONGEST_PAUSE_MS, State};
use crate::log::Marker;
use crate::node::Node;
use crate::refusal::Refusal;

/// How soon a write that the disk refused is tried again.
const RETRY_MS: i64 = 500;

/// The coordinator's state, locked, at one moment.
pub(crate) struct Ledger<'a> {
    pub(super) node: &'a Node,
    pub(super) state: MutexGuard<'a, State>,
    pub(super) now: i64,
}

impl Ledger<'_> {
    /// Saves the next state of `id`, and only then acts on it.
    pub(super) fn step(&mut self, id: &str, next: Transaction) -> Result<(), ErrorCode> {
        self.save(id, Some(&next))?;
        self.state.by_id.insert(id.into(), next);
        self.finish(id);
        let due = self.state.by_id.get(id).map_or(i64::MAX, |transaction| self.due(transaction));
        if due < self.state.next_look {
            self.state.next_look = due;
            self.node.transactions.deadline_changed.notify_one();
        }
        Ok(())
    }

    /// Aborts the open transaction of `id`, and raises its epoch.
    pub(super) fn fence(&mut self, id: &str) -> Result<(), ErrorCode> {
        let protocol = Protocol::of(self.node.options.transaction_version, 2);
        let next = self.get(id)?.fenced(protocol, self.now, &|| self.new_id())?;
        self.step(id, next)
    }

    pub(super) fn get(&self, id: &str) -> Result<&Transaction, ErrorCode> {
        self.state.by_id.get(id).ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
    }

    pub(super) fn new_id(&self) -> Result<i64, ErrorCode> {
        self.node.identity.new_producer_id().map_err(|refusal| refusal.code)
    }

    /// Acts on the deadlines that have passed, and gives the milliseconds until the next.
    pub(super) fn advance(&mut self) -> i64 {
        let node = self.node;
        self.state.strays.retain(|(participant, marker)| tell(node, participant, *marker).is_err());
        let due = self.state.by_id.iter().filter(|(_, one)| one.is_ending() || one.deadline() <= self.now);
        for id in due.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            // A failure has been logged, and leaves the id due.
            let _ = self.expire(&id);
        }
        let latest = self.now.saturating_add(if self.state.strays.is_empty() { LONGEST_PAUSE_MS } else { RETRY_MS });
        self.state.next_look = self.state.by_id.values().map(|one| self.due(one)).fold(latest, i64::min);
        self.state.next_look - self.now
    }

    fn due(&self, transaction: &Transaction) -> i64 {
        let is_held_up = transaction.is_ending() || transaction.deadline() <= self.now;
        if is_held_up { self.now.saturating_add(RETRY_MS) } else { transaction.deadline() }
    }

    fn expire(&mut self, id: &str) -> Result<(), ErrorCode> {
        let transaction = self.get(id)?;
        if transaction.is_ending() {
            self.finish(id);
        } else if transaction.phase == Phase::Open {
            self.fence(id)?;
            tracing::info!("aborted the transaction of `{id}`, which outlasted its transaction.timeout.ms");
        } else {
            self.save(id, None)?;
            self.state.by_id.remove(id);
        }
        Ok(())
    }

    /// If the transaction has ended, tells as many participants as the disk allows.
    fn finish(&mut self, id: &str) {
        let Some(transaction) = self.state.by_id.get_mut(id).filter(|one| one.is_ending()) else { return };
        let Phase::Ended(marker) = transaction.phase else { return };
        transaction.participants.retain(|participant| tell(self.node, participant, marker).is_err());
        if transaction.participants.is_empty() {
            // Without this, a start writes the markers again, which does no harm.
            let _ = self.save(id, self.state.by_id.get(id));
        }
    }

    fn save(&self, id: &str, transaction: Option<&Transaction>) -> Result<(), ErrorCode> {
        self.node.transactions.journal.write([(id, transaction)]).map_err(|refusal| refusal.code)
    }
}

/// A partition that has been deleted needs no marker.
fn tell(node: &Node, participant: &Participant, marker: Marker) -> Result<(), Refusal> {
    match participant {
        Participant::Group(id) => {
            node.coordinator.lock().offsets.end_transaction(id, marker.producer_id, marker.commit)
        }
        Participant::Partition(place) => {
            let Some(topic) = node.topics.by_id(Uuid(place.topic_id)) else { return Ok(()) };
            let Ok(partition) = topic.partition(place.partition) else { return Ok(()) };
            let batch = marker.to_batch(node.identity.claim_epoch()?, node.host.unix_millis());
            partition.append(&batch, &topic.config.log, false).map(drop)
        }
    }
}
