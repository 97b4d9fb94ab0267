//! The order in which the entries of a `suppress` buffer leave: by time, and then by key.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;

use crate::task::Scope;

type Place = (i64, Bytes);

/// It follows the store when a failed record is undone.
#[derive(Default)]
pub(super) struct Order(Rc<RefCell<Sizes>>);

#[derive(Default)]
struct Sizes {
    each: BTreeMap<Place, usize>,
    total: usize,
}

impl Sizes {
    /// Gives the size that the entry had.
    fn set(&mut self, place: Place, size: Option<usize>) -> Option<usize> {
        let before = match size {
            Some(size) => self.each.insert(place, size),
            None => self.each.remove(&place),
        };
        self.total = self.total + size.unwrap_or(0) - before.unwrap_or(0);
        before
    }
}

impl Order {
    pub(super) fn put(&self, since: i64, key: Bytes, entry: &Bytes, scope: &Scope) {
        let size = key.len() + entry.len();
        self.set((since, key), Some(size), scope);
    }

    /// Takes out the first entry, and gives its key.
    pub(super) fn pop(&self, scope: &Scope) -> Option<Bytes> {
        let first = self.0.borrow().each.first_key_value()?.0.clone();
        self.set(first.clone(), None, scope);
        Some(first.1)
    }

    /// The time from which the first entry has waited.
    pub(super) fn earliest(&self) -> Option<i64> {
        self.0.borrow().each.first_key_value().map(|((since, _), _)| *since)
    }

    /// The number of entries, and their bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        let sizes = self.0.borrow();
        (sizes.each.len(), sizes.total)
    }

    fn set(&self, place: Place, size: Option<usize>, scope: &Scope) {
        let noted = scope.journal.is_open().then(|| (self.0.clone(), place.clone()));
        let before = self.0.borrow_mut().set(place, size);
        if let Some((sizes, place)) = noted {
            scope.journal.note(move || {
                sizes.borrow_mut().set(place, before);
                Ok(())
            });
        }
    }
}
