//! One transactional id, as a state machine that reads no clock and does no I/O.
//!
//! ```text
//!          a participant          EndTxn, a timeout,
//!          is added               or InitProducerId
//! Unused ----------------> Open --------------------> Ended
//!   ^                        ^------------------------+ |
//!   |                         a participant is added    |
//!   +---------------------------------------------------+
//!                      InitProducerId
//! ```
//!
//! A step that must outlast a crash returns the next state, which its caller saves before anything acts on it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use vltava_wire::ErrorCode;

use crate::log::Marker;
use crate::topics::Place;

/// How long an id that is not used is remembered, as Kafka's `transactional.id.expiration.ms`.
const EXPIRY_MS: i64 = 7 * 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Producer {
    pub(crate) id: i64,
    pub(crate) epoch: i16,
}

/// Something that has to learn how a transaction ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Participant {
    Partition(Place),
    Group(String),
}

/// The version of the protocol that a request follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// Participants are added by requests of their own, and an epoch lasts for many transactions.
    First,
    /// Writing adds a participant, and each end raises the epoch.
    Second,
}

impl Protocol {
    /// For a request whose versions follow the second from `first_version` on.
    pub(crate) fn of(version: i16, first_version: i16) -> Self {
        if version < first_version { Self::First } else { Self::Second }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Phase {
    Unused,
    Open,
    Ended(Marker),
}

/// Gives a producer id that has never been used.
pub(super) type NewId<'a> = &'a dyn Fn() -> Result<i64, ErrorCode>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Transaction {
    pub(super) producer: Producer,
    /// Who it was before the last raise of the epoch, if that producer may ask for the same raise again.
    former: Option<Producer>,
    timeout_ms: i32,
    pub(super) phase: Phase,
    /// When the phase began.
    since: i64,
    /// Once it has ended, those that have not been told yet.
    pub(super) participants: BTreeSet<Participant>,
}

impl Transaction {
    pub(super) fn new(producer: Producer, timeout_ms: i32, now: i64) -> Self {
        Self { producer, former: None, timeout_ms, phase: Phase::Unused, since: now, participants: BTreeSet::new() }
    }

    /// When it is aborted if it is open, and forgotten otherwise.
    pub(super) fn deadline(&self) -> i64 {
        self.since.saturating_add(if self.phase == Phase::Open { self.timeout_ms.into() } else { EXPIRY_MS })
    }

    /// Whether it has ended, and some participant does not know yet.
    pub(super) fn is_ending(&self) -> bool {
        self.phase != Phase::Open && !self.participants.is_empty()
    }

    /// The id under which its records are written, while any participant waits for its end.
    pub(super) fn writer_id(&self) -> Option<i64> {
        match self.phase {
            Phase::Open => Some(self.producer.id),
            Phase::Ended(marker) if self.is_ending() => Some(marker.producer_id),
            Phase::Ended(_) | Phase::Unused => None,
        }
    }

    /// Checks that `producer` holds the id, and that it can go on.
    pub(super) fn admit(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer.id != self.producer.id {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        } else if producer.epoch != self.producer.epoch {
            Err(ErrorCode::PRODUCER_FENCED)
        } else if self.is_ending() {
            Err(ErrorCode::CONCURRENT_TRANSACTIONS)
        } else {
            Ok(())
        }
    }

    /// Open, if it was not.
    pub(super) fn opened(&self, now: i64) -> Self {
        let since = if self.phase == Phase::Open { self.since } else { now };
        Self { phase: Phase::Open, since, ..self.clone() }
    }

    /// Whether an InitProducerId that claims to come from `claimed` is worth looking at.
    pub(super) fn knows(&self, claimed: Producer) -> bool {
        claimed.id == self.producer.id || Some(claimed) == self.former
    }

    /// Handed to a new producer, or with a fresh epoch to the one that `claimed` it. It must not be open or ending.
    pub(super) fn initialized(
        &self,
        claimed: Option<Producer>,
        timeout_ms: i32,
        now: i64,
        new_id: NewId<'_>,
    ) -> Result<Self, ErrorCode> {
        let producer = match claimed {
            Some(_) if claimed == self.former => self.producer,
            Some(claimed) if claimed != self.producer => return Err(ErrorCode::PRODUCER_FENCED),
            _ => self.successor(new_id)?,
        };
        Ok(Self { former: claimed, ..Self::new(producer, timeout_ms, now) })
    }

    /// Ended as `producer` asks, or `None` if it has asked before and there is nothing left to do.
    pub(super) fn ended(
        &self,
        producer: Producer,
        commit: bool,
        protocol: Protocol,
        now: i64,
        new_id: NewId<'_>,
    ) -> Result<Option<Self>, ErrorCode> {
        let ended_as = if let Phase::Ended(marker) = self.phase { Some(marker.commit) } else { None };
        let asker_of_the_end = if protocol == Protocol::First { Some(self.producer) } else { self.former };
        if let Some(outcome) = ended_as.filter(|_| Some(producer) == asker_of_the_end) {
            return if outcome == commit { Ok(None) } else { Err(ErrorCode::INVALID_TXN_STATE) };
        }
        self.admit(producer)?;
        // In the second protocol, a producer cannot know whether a write that failed has opened its transaction.
        if self.phase != Phase::Open && (commit || protocol == Protocol::First) {
            return Err(ErrorCode::INVALID_TXN_STATE);
        }
        Ok(Some(match protocol {
            Protocol::First => self.marked(producer.epoch, commit, now),
            Protocol::Second => Self { former: Some(producer), ..self.raised(commit, now, new_id)? },
        }))
    }

    /// Aborted against its producer's will. In the second protocol, the producer can recover from that.
    pub(super) fn fenced(&self, protocol: Protocol, now: i64, new_id: NewId<'_>) -> Result<Self, ErrorCode> {
        let former = (protocol == Protocol::Second).then_some(self.producer);
        Ok(Self { former, ..self.raised(false, now, new_id)? })
    }

    fn raised(&self, commit: bool, now: i64, new_id: NewId<'_>) -> Result<Self, ErrorCode> {
        let marked = self.marked(self.producer.epoch.saturating_add(1), commit, now);
        Ok(Self { producer: self.successor(new_id)?, ..marked })
    }

    fn marked(&self, epoch: i16, commit: bool, now: i64) -> Self {
        let marker = Marker { producer_id: self.producer.id, epoch, commit };
        Self { phase: Phase::Ended(marker), since: now, ..self.clone() }
    }

    /// The highest epoch is kept for the marker that fences the one before it.
    fn successor(&self, new_id: NewId<'_>) -> Result<Producer, ErrorCode> {
        match self.producer.epoch.saturating_add(1) {
            i16::MAX => Ok(Producer { id: new_id()?, epoch: 0 }),
            epoch => Ok(Producer { epoch, ..self.producer }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAST: Producer = Producer { id: 1, epoch: i16::MAX - 1 };
    const NEXT: Producer = Producer { id: 2, epoch: 0 };
    const NEW_ID: NewId<'static> = &|| Ok(NEXT.id);

    #[test]
    fn the_end_that_uses_up_the_epochs_marks_the_old_id_and_goes_on_with_a_new_one() {
        let open = Transaction::new(LAST, 1000, 0).opened(0);
        let ended = open.ended(LAST, true, Protocol::Second, 0, NEW_ID).unwrap().unwrap();
        let marker = Marker { producer_id: LAST.id, epoch: i16::MAX, commit: true };
        assert_eq!((ended.producer, ended.phase), (NEXT, Phase::Ended(marker)));
        assert_eq!(ended.ended(LAST, true, Protocol::Second, 0, NEW_ID), Ok(None));
        assert_eq!(ended.admit(LAST), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
    }

    #[test]
    fn a_producer_that_has_used_up_its_epochs_gets_one_new_id_however_often_it_asks() {
        let renewed = Transaction::new(LAST, 1000, 0).initialized(Some(LAST), 1000, 0, NEW_ID).unwrap();
        assert_eq!((renewed.producer, renewed.knows(LAST)), (NEXT, true));
        assert_eq!(renewed.initialized(Some(LAST), 1000, 0, &|| Ok(3)), Ok(renewed));
    }
}
