//! How the sender of a batch learns what became of it.

use std::time::Instant;

use tokio::sync::{mpsc, oneshot};
use vltava_wire::records::SealedBatch;
use vltava_wire::{TopicPartition, Uuid};

use crate::Result;

/// Where an acknowledged batch ended up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivered {
    /// The offset after its last record. Unknown with `acks=0`, or if the broker said only that it had the batch already.
    pub next_offset: Option<i64>,
    /// The epoch of the leader that took it, as far as the producer knows.
    pub leader_epoch: i32,
    /// The topic's id, as far as the producer knows.
    pub topic_id: Uuid,
}

/// A batch for [`Producer::post`](super::Producer::post).
#[derive(Debug)]
pub struct Parcel {
    /// Where it goes.
    pub partition: TopicPartition,
    /// The records.
    pub batch: SealedBatch,
    /// When it is given up, even if a request with it is still unanswered.
    pub deadline: Instant,
}

/// What became of a partition's oldest posted records: a [`Parcel`], or a piece of one that had to be split.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The partition.
    pub partition: TopicPartition,
    /// How many records it is about.
    pub records: usize,
    /// Where they are, or why they were given up.
    pub result: Result<Delivered>,
}

#[derive(Debug)]
pub(super) enum Receipt {
    /// For a sender that stops at the first failure. Of the pieces of a split batch, only the last has the channel.
    Sent(Option<oneshot::Sender<Result<Delivered>>>),
    /// For a sender whose records each stand alone.
    Posted { outcomes: mpsc::UnboundedSender<Outcome>, deadline: Instant },
}

impl Receipt {
    pub(super) fn for_first_piece(&self) -> Self {
        match self {
            Self::Sent(_) => Self::Sent(None),
            Self::Posted { outcomes, deadline } => Self::Posted { outcomes: outcomes.clone(), deadline: *deadline },
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Sent(_) => None,
            Self::Posted { deadline, .. } => Some(*deadline),
        }
    }

    /// Tells the sender, if it still listens.
    pub(super) fn settle(self, partition: &TopicPartition, batch: &SealedBatch, result: Result<Delivered>) {
        match self {
            Self::Sent(None) => {}
            Self::Sent(Some(outcome)) => drop(outcome.send(result)),
            Self::Posted { outcomes, .. } => {
                drop(outcomes.send(Outcome {
                    partition: partition.clone(),
                    records: batch.header.count as usize,
                    result,
                }));
            }
        }
    }
}
