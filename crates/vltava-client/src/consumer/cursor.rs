//! A consumer's place in one partition.

use std::sync::Arc;

use vltava_wire::messages::FetchedPartition;
use vltava_wire::{ErrorCode, TopicPartition, Uuid};

use super::{Chunk, Isolation};
use crate::error::check;
use crate::metadata::Route;
use crate::patience::Patience;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Cursor {
    /// The next offset to fetch.
    pub(super) position: i64,
    /// Where the partition ended at the last fetch.
    end: Option<i64>,
    /// The id that the topic had when reading began.
    pub(super) topic_id: Uuid,
    pub(super) route: Option<Route>,
    pub(super) paused: bool,
    pub(super) stopped: bool,
    pub(super) served_at: u64,
    pub(super) patience: Patience,
}

impl Cursor {
    pub(super) fn new(position: i64, patience: Patience) -> Self {
        let topic_id = Uuid::ZERO;
        Self { position, end: None, topic_id, route: None, paused: false, stopped: false, served_at: 0, patience }
    }

    pub(super) fn knows_end(&self) -> bool {
        self.end.is_some()
    }

    /// Takes a new route and gives the leader's address, unless it leads to another topic of the same name.
    pub(super) fn follow(&mut self, partition: &TopicPartition, route: Route) -> Result<Arc<str>> {
        if self.topic_id != Uuid::ZERO && self.topic_id != route.topic_id {
            return Err(Error::TopicRecreated { topic: partition.topic.clone() });
        }
        self.topic_id = route.topic_id;
        Ok(self.route.insert(route).address.clone())
    }

    /// Moves past what was fetched. There is a chunk if the position or the partition's end has moved.
    pub(super) fn advance(
        &mut self,
        partition: &TopicPartition,
        fetched: &FetchedPartition,
        isolation: Isolation,
    ) -> Result<Option<Chunk>> {
        if fetched.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
            return Err(Error::OffsetOutOfRange { partition: partition.clone(), offset: self.position });
        }
        check(format_args!("cannot read {partition} offset {}", self.position), fetched.error_code, None)?;
        let chunk = Chunk::new(partition.clone(), self.position, fetched, isolation)?;
        self.patience.reset();
        let before = (self.position, self.end);
        (self.position, self.end) = (chunk.next_offset(), Some(chunk.end_offset()));
        Ok(((self.position, self.end) != before).then_some(chunk))
    }
}
