//! Feeds a global store from its topic. Like a task, it does no I/O.

use std::sync::Arc;

use bytes::Bytes;
use vltava_client::Chunk;
use vltava_state::Position;
use vltava_wire::BufferPool;
use vltava_wire::records::RawRecord;

use super::{Queue, Shared};
use crate::error::catching;
use crate::store::{StoreDef, Write};
use crate::{Origin, Result};

/// Decodes a record that lies in a buffer, and adds the writes that it causes to a list.
type Fill = Box<dyn FnMut(&RawRecord<'_>, &Bytes, &mut Vec<Write>) -> Result<()>>;

pub(crate) type OpenFill = Box<dyn Fn(&Shared) -> Fill + Send + Sync>;

pub(crate) struct GlobalDef {
    pub(crate) topic: Arc<str>,
    pub(crate) store: Arc<StoreDef>,
    pub(crate) open: OpenFill,
}

impl GlobalDef {
    /// Applies a chunk that begins at `offset`, whole or not at all.
    pub(crate) async fn apply(
        &self,
        shared: &Shared,
        chunk: Chunk,
        offset: i64,
        position: Position,
        buffers: &BufferPool,
    ) -> Result<()> {
        let partition = chunk.partition().clone();
        let (mut queue, mut writes) = (Queue::new(partition.clone(), offset, buffers.clone()), Vec::new());
        queue.push(chunk);
        let mut fill = (self.open)(shared);
        let fill = |offset, record: &RawRecord<'_>, buffer: &Bytes| {
            let filled = catching(|| fill(record, buffer, &mut writes));
            filled.map_err(|error| error.at(Some(Origin::new(partition.clone(), offset))).in_operator(&self.store.name))
        };
        queue.drain(fill).await?;
        shared.replica(&self.store.name)?.commit(writes.into_iter(), partition.partition, queue.position(), position)
    }
}
