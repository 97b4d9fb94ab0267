//! What producers ask of the coordinator.

use vltava_wire::ErrorCode;

use super::transaction::{Phase, Transaction};
use super::{Ledger, Participant, Producer, Protocol};
use crate::limits;

impl Ledger<'_> {
    /// Gives `id` to a new producer, or a fresh epoch to the one that has `claimed` to hold it.
    ///
    /// An open transaction is aborted first, and the producer is told to ask again.
    pub(crate) fn init(&mut self, id: &str, claimed: Option<Producer>, timeout_ms: i32) -> Result<Producer, ErrorCode> {
        if !(1..=limits::NAME_BYTES).contains(&id.len()) {
            return Err(ErrorCode::INVALID_REQUEST);
        } else if !limits::TRANSACTION_TIMEOUT_MS.contains(&timeout_ms) {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }
        let next = match self.state.by_id.get(id) {
            None if self.state.by_id.len() >= limits::TRANSACTIONAL_IDS => return Err(ErrorCode::POLICY_VIOLATION),
            None => Transaction::new(Producer { id: self.new_id()?, epoch: 0 }, timeout_ms, self.now),
            Some(known) if claimed.is_some_and(|claimed| !known.knows(claimed)) => {
                return Err(ErrorCode::PRODUCER_FENCED);
            }
            Some(known) if known.is_ending() => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            Some(known) if known.phase == Phase::Open => {
                return self.fence(id).and(Err(ErrorCode::CONCURRENT_TRANSACTIONS));
            }
            Some(known) => known.initialized(claimed, timeout_ms, self.now, &|| self.new_id())?,
        };
        let producer = next.producer;
        self.step(id, next).map(|()| producer)
    }

    /// Adds participants ahead of any write to them, and opens the transaction if need be.
    pub(crate) fn add(&mut self, id: &str, producer: Producer, added: Vec<Participant>) -> Result<(), ErrorCode> {
        let transaction = self.admit(id, producer)?;
        let mut next = transaction.opened(self.now);
        next.participants.extend(added);
        if next == *transaction { Ok(()) } else { self.step(id, next) }
    }

    /// Checks that `producer` may write to `participant`, which it must do before it lets go of the ledger.
    pub(crate) fn admit_write(
        &mut self,
        id: &str,
        producer: Producer,
        participant: Participant,
        protocol: Protocol,
    ) -> Result<(), ErrorCode> {
        let transaction = self.admit(id, producer).map_err(|code| match code {
            ErrorCode::PRODUCER_FENCED => ErrorCode::INVALID_PRODUCER_EPOCH,
            other => other,
        })?;
        if transaction.participants.contains(&participant) {
            Ok(())
        } else if protocol == Protocol::First {
            Err(ErrorCode::TRANSACTION_ABORTABLE)
        } else if let Some(open) = self.state.by_id.get_mut(id).filter(|one| one.phase == Phase::Open) {
            // This needs no saving: a start finds the participant by what was written to it.
            open.participants.insert(participant);
            Ok(())
        } else {
            self.add(id, producer, vec![participant])
        }
    }

    /// Commits or aborts, and gives the id and epoch with which the producer goes on.
    pub(crate) fn end(
        &mut self,
        id: &str,
        producer: Producer,
        commit: bool,
        protocol: Protocol,
    ) -> Result<Producer, ErrorCode> {
        if let Some(next) = self.get(id)?.ended(producer, commit, protocol, self.now, &|| self.new_id())? {
            self.step(id, next)?;
        }
        Ok(self.get(id)?.producer)
    }

    fn admit(&self, id: &str, producer: Producer) -> Result<&Transaction, ErrorCode> {
        let transaction = self.get(id)?;
        transaction.admit(producer)?;
        // The marker that a stray is still owed would end the new transaction too.
        let has_strays = self.state.strays.iter().any(|(_, marker)| marker.producer_id == producer.id);
        if has_strays { Err(ErrorCode::CONCURRENT_TRANSACTIONS) } else { Ok(transaction) }
    }
}
