//! A user's own engine under a store.

use bytes::Bytes;
use vltava_state::{Bounds, Engine, Entries, Error, Position, Result, Store, Writes};

use crate::{contents, save};

/// Takes writes and fails every read, which shows when it is read.
struct WriteOnly(Option<Position>);

fn unreadable<T>() -> Result<T> {
    Err(Error::Engine("write-only".into()))
}

impl Engine for WriteOnly {
    fn get(&self, _: &[u8]) -> Result<Option<Bytes>> {
        unreadable()
    }

    fn range(&self, _: Bounds<'_>) -> Entries<'_> {
        Box::new(std::iter::once(unreadable()))
    }

    fn write(&mut self, _: Writes<'_>, position: Position) -> Result<()> {
        self.0 = Some(position);
        Ok(())
    }

    fn forget_below(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn position(&self) -> Option<Position> {
        self.0
    }

    fn clear(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

#[test]
fn an_engine_is_read_only_for_what_has_been_evicted() {
    let mut store = Store::new(WriteOnly(None));
    assert_eq!(store.get(b"absent").unwrap(), None);
    assert_eq!(contents(&store).unwrap(), []);

    save(&mut store, 1, 1).unwrap();
    assert_eq!(contents(&store).unwrap().len(), 1);
    store.evict().unwrap();
    assert_eq!(store.get(&[0; 4]).unwrap_err().to_string(), "the storage engine failed: write-only");
    assert!(matches!(contents(&store), Err(Error::Engine(_))));
}

#[test]
fn the_view_of_an_engine_with_no_reader_keeps_its_own_copy() {
    let mut store = Store::new(WriteOnly(None));
    let view = store.view().unwrap();
    save(&mut store, 1, 1).unwrap();
    store.evict().unwrap();
    assert!(view.read(|committed| committed.get(&[0; 4]).unwrap()).unwrap().is_some());
}
