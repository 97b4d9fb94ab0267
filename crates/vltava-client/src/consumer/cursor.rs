//! A consumer's place in one partition.

use std::sync::Arc;
use std::time::{Duration, Instant};

use vltava_host::Host;
use vltava_wire::messages::{EpochEnd, FetchedPartition};
use vltava_wire::{ErrorCode, TopicPartition, Uuid};

use super::{Chunk, Isolation};
use crate::error::check;
use crate::metadata::Route;
use crate::patience::Patience;
use crate::{Error, Result};

/// A pause that is shorter than this is taken for flow control, and expected to end at any moment.
const BRIEF_PAUSE: Duration = Duration::from_secs(1);

/// How long a follower is read before the leader is asked again. A follower does not say when it has fallen behind.
const FOLLOWER_TERM: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub(super) struct Cursor {
    /// The next offset to fetch.
    pub(super) position: i64,
    /// The epoch in which the last batch before the position was written, or -1.
    pub(super) epoch: i32,
    /// The latest leader epoch in which the log is known to reach the position.
    verified_in: i32,
    /// Where the partition ended at the last fetch.
    end: Option<i64>,
    /// The id that the topic had when reading began.
    pub(super) topic_id: Uuid,
    route: Option<Route>,
    /// The replica that the leader prefers, and until when.
    follower: Option<(Arc<str>, Instant)>,
    pub(super) paused_at: Option<Instant>,
    pub(super) stopped: bool,
    /// Whether a request in flight names it.
    pub(super) is_asked_for: bool,
    pub(super) served_at: u64,
    pub(super) patience: Patience,
}

impl Cursor {
    pub(super) fn new(position: i64, epoch: i32, patience: Patience) -> Self {
        Self {
            position,
            epoch,
            verified_in: epoch,
            end: None,
            topic_id: Uuid::ZERO,
            route: None,
            follower: None,
            paused_at: None,
            stopped: false,
            is_asked_for: false,
            served_at: 0,
            patience,
        }
    }

    pub(super) fn knows_end(&self) -> bool {
        self.end.is_some()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused_at.is_some()
    }

    pub(super) fn may_resume_soon(&self, now: Instant) -> bool {
        self.paused_at.is_some_and(|at| now - at < BRIEF_PAUSE)
    }

    /// The broker to ask, if it is known.
    pub(super) fn source(&self) -> Option<&Arc<str>> {
        self.follower.as_ref().map(|(address, _)| address).or(self.route.as_ref().map(|route| &route.address))
    }

    pub(super) fn leader_epoch(&self) -> i32 {
        self.route.as_ref().map_or(-1, |route| route.leader_epoch)
    }

    /// Whether the leader has changed since the position was reached.
    pub(super) fn needs_verifying(&self) -> bool {
        self.epoch >= 0 && self.leader_epoch() > self.verified_in
    }

    /// Takes a new route, unless it leads to another topic of the same name.
    pub(super) fn follow(&mut self, partition: &TopicPartition, route: Route) -> Result<()> {
        if self.topic_id != Uuid::ZERO && self.topic_id != route.topic_id {
            return Err(Error::TopicRecreated { topic: partition.topic.clone() });
        }
        (self.topic_id, self.route) = (route.topic_id, Some(route));
        Ok(())
    }

    pub(super) fn forget_route(&mut self) {
        (self.route, self.follower) = (None, None);
    }

    /// Takes the leader's word on where the last batch's epoch ends. If it cannot tell, the next fetch decides.
    pub(super) fn verify(&mut self, partition: &TopicPartition, end: &EpochEnd) -> Result<()> {
        check(format_args!("cannot read {partition} offset {}", self.position), end.error_code, None)?;
        if (0..self.position).contains(&end.end_offset) {
            return Err(Error::Truncated { partition: partition.clone(), offset: self.position, end: end.end_offset });
        }
        self.verified_in = self.leader_epoch();
        Ok(())
    }

    /// Turns to the follower that the leader prefers. One that is unknown, or that points further on, is a failure.
    pub(super) fn redirect(
        &mut self,
        partition: &TopicPartition,
        follower: Option<&Arc<str>>,
        now: Instant,
    ) -> Result<()> {
        let follower = follower.filter(|_| self.follower.is_none());
        let follower = follower.ok_or_else(|| Error::refused(partition, ErrorCode::REPLICA_NOT_AVAILABLE))?;
        self.follower = Some((follower.clone(), now + FOLLOWER_TERM));
        Ok(())
    }

    pub(super) fn reconsider_follower(&mut self, host: &Host) {
        self.follower.take_if(|(_, until)| *until <= host.now());
    }

    /// Moves past what was fetched. There is a chunk if the position or the partition's end has moved.
    pub(super) fn advance(
        &mut self,
        partition: &TopicPartition,
        fetched: &FetchedPartition,
        isolation: Isolation,
    ) -> Result<Option<Chunk>> {
        let code = match fetched.error_code {
            // A follower may only be behind. It is for the leader to say that an offset is gone.
            ErrorCode::OFFSET_OUT_OF_RANGE if self.follower.is_some() => ErrorCode::REPLICA_NOT_AVAILABLE,
            ErrorCode::OFFSET_OUT_OF_RANGE => {
                return Err(Error::OffsetOutOfRange { partition: partition.clone(), offset: self.position });
            }
            code => code,
        };
        check(format_args!("cannot read {partition} offset {}", self.position), code, None)?;
        let chunk = Chunk::new(partition.clone(), self.position, fetched, isolation)?;
        self.patience.reset();
        if chunk.next_offset() > self.position {
            (self.epoch, self.verified_in) = (chunk.leader_epoch(), self.leader_epoch());
        }
        let before = (self.position, self.end);
        (self.position, self.end) = (chunk.next_offset(), Some(chunk.end_offset()));
        Ok(((self.position, self.end) != before).then_some(chunk))
    }
}
