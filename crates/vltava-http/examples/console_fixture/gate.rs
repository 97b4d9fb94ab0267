//! Holds an application's threads where a test wants to look at them.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use vltava::Bytes;
use vltava::engine::{self, Bounds, Engine, Entries, Position, Writes};

/// Lets through only as many callers as it has been told to.
#[derive(Default)]
pub(crate) struct Gate {
    allowed: Mutex<u64>,
    changed: Condvar,
}

impl Gate {
    pub(crate) fn allow(&self, count: u64) {
        *self.allowed.lock().unwrap_or_else(PoisonError::into_inner) += count;
        self.changed.notify_all();
    }

    pub(crate) fn pass(&self) {
        let allowed = self.allowed.lock().unwrap_or_else(PoisonError::into_inner);
        *self.changed.wait_while(allowed, |allowed| *allowed == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
    }
}

/// An engine in memory whose every write passes a gate, so that a restore goes on only as far as it is allowed to.
pub(crate) struct GatedEngine {
    gate: Arc<Gate>,
    rows: BTreeMap<Bytes, Bytes>,
    position: Option<Position>,
}

impl GatedEngine {
    pub(crate) fn new(gate: Arc<Gate>) -> Self {
        Self { gate, rows: BTreeMap::new(), position: None }
    }
}

impl Engine for GatedEngine {
    fn get(&self, key: &[u8]) -> engine::Result<Option<Bytes>> {
        Ok(self.rows.get(key).cloned())
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        Box::new(self.rows.range::<[u8], _>(bounds).map(|(key, value)| Ok((key.clone(), value.clone()))))
    }

    fn write(&mut self, writes: Writes<'_>, position: Position) -> engine::Result<()> {
        self.gate.pass();
        for (key, value) in writes {
            match value {
                Some(value) => self.rows.insert(Bytes::copy_from_slice(key), Bytes::copy_from_slice(value)),
                None => self.rows.remove(key),
            };
        }
        self.position = Some(position);
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> engine::Result<()> {
        self.rows = self.rows.split_off(floor);
        Ok(())
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> engine::Result<()> {
        (self.rows, self.position) = (BTreeMap::new(), None);
        Ok(())
    }
}
