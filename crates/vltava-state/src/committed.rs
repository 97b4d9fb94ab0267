//! The committed part of a store: an engine, under the committed writes that it does not have yet.
//!
//! This is all that a query may see. It is `Sync`, and changes only at a commit, a checkpoint or a wipe, so sharing it
//! with other threads puts no lock in the way of a `put`.

use std::iter;

use bytes::Bytes;

use crate::layer::Layer;
use crate::{Bounds, Engine, Position, Result, Scan};

pub(crate) struct Committed {
    layer: Layer,
    /// The position of the last commit, until a checkpoint hands it to the engine.
    pending: Option<Position>,
    engine: Box<dyn Engine>,
}

impl Committed {
    pub(crate) fn new(engine: Box<dyn Engine>) -> Self {
        Self { layer: Layer::default(), pending: None, engine }
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match self.layer.get(key) {
            Some(change) => Ok(change.map(Bytes::copy_from_slice)),
            None if self.engine_is_empty() => Ok(None),
            None => self.engine.get(key),
        }
    }

    pub(crate) fn range(&self, bounds: Bounds<'_>) -> Scan<'_> {
        let older = if self.engine_is_empty() { Box::new(iter::empty()) } else { self.engine.range(bounds) };
        Scan::new(self.layer.range(bounds), older)
    }

    pub(crate) fn commit(&mut self, writes: Layer, position: Position) {
        self.layer.absorb(writes);
        self.pending = Some(position);
    }

    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        let Some(position) = self.pending else { return Ok(()) };
        if !self.layer.is_empty() || self.engine.position() != Some(position) {
            self.engine.write(self.layer.writes(), position)?;
        }
        self.forget_commits();
        Ok(())
    }

    pub(crate) fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.layer.forget_below(floor);
        self.engine.forget_below(floor)
    }

    /// The layer goes first, so that if the engine fails, what remains is its checkpoint or nothing.
    pub(crate) fn clear(&mut self) -> Result<()> {
        self.forget_commits();
        self.engine.clear()
    }

    pub(crate) fn position(&self) -> Option<Position> {
        self.pending.or_else(|| self.engine.position())
    }

    pub(crate) fn uncheckpointed_bytes(&self) -> usize {
        self.layer.bytes()
    }

    fn engine_is_empty(&self) -> bool {
        self.engine.position().is_none()
    }

    fn forget_commits(&mut self) {
        self.layer = Layer::default();
        self.pending = None;
    }
}
