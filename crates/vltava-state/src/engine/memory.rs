//! The engine of in-memory stores: a B-tree, gone when the store is dropped.

use std::collections::BTreeMap;

use bytes::Bytes;
use byteview::ByteView;

use crate::{Bounds, Engine, Entries, Position, Result, Writes};

#[derive(Default)]
pub(crate) struct Memory {
    entries: BTreeMap<ByteView, ByteView>,
    position: Option<Position>,
}

impl Engine for Memory {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.entries.get(key).map(|value| Bytes::copy_from_slice(value)))
    }

    fn range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        let entries = self.entries.range::<[u8], _>(bounds);
        Box::new(entries.map(|(key, value)| Ok((Bytes::copy_from_slice(key), Bytes::copy_from_slice(value)))))
    }

    fn write(&mut self, writes: Writes<'_>, position: Position) -> Result<()> {
        for (key, value) in writes {
            match value {
                Some(value) => self.entries.insert(key.into(), value.into()),
                None => self.entries.remove(key),
            };
        }
        self.position = Some(position);
        Ok(())
    }

    fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        self.entries = self.entries.split_off(floor);
        Ok(())
    }

    fn position(&self) -> Option<Position> {
        self.position
    }

    fn clear(&mut self) -> Result<()> {
        *self = Self::default();
        Ok(())
    }
}
