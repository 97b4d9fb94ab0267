//! Takes back what a failed record did to a cache.

use vltava_state::{Key, Place};

use super::Rows;
use super::row::Row;
use crate::Result;

impl<K: 'static, V: 'static> Rows<K, V> {
    /// Notes how to put a key's row back as it is now, or to take it out if there is none.
    #[inline]
    pub(super) fn note_if_attempting(&mut self, key: Key<'_>) -> Result<()> {
        if self.logged.scope.journal.is_open() { self.note_row(key) } else { Ok(()) }
    }

    #[inline(never)]
    fn note_row(&mut self, key: Key<'_>) -> Result<()> {
        let found = self.cache.find(key);
        let (changed_at, row) =
            (found.and_then(|at| self.cache.changed_at(at).copied()), found.and_then(|at| self.cache.get(at)));
        let before =
            row.map(|row| row.copy(|value| self.coder.copy(value, &mut self.scratch))).transpose()?.zip(changed_at);
        let (this, name, suffix) = (self.this.clone(), key.name.to_vec(), key.suffix);
        self.logged.scope.journal.note(move || {
            if let Some(rows) = this.upgrade() {
                rows.borrow_mut().put_back(Key { name: &name, suffix }, before);
            }
            Ok(())
        });
        Ok(())
    }

    /// The same for a row that a scan is about to write down.
    pub(super) fn note_place(&mut self, at: Place) -> Result<()> {
        if !self.logged.scope.journal.is_open() {
            return Ok(());
        }
        let Key { name, suffix } = self.cache.key(at);
        self.note_row(Key { name: &Vec::from(name), suffix })
    }

    fn put_back(&mut self, key: Key<'_>, before: Option<(Row<V>, u64)>) {
        if let Some(at) = self.cache.find(key) {
            self.weights -= self.cache.get(at).map_or(0, |row| row.weight as usize) + self.queued_bytes();
            self.cache.remove(at);
        }
        if let Some((row, changed_at)) = before {
            self.weights += row.weight as usize + self.queued_bytes();
            let at = self.cache.insert(key, row);
            self.cache.changed_at(at).into_iter().for_each(|time| *time = changed_at);
        }
        if !self.cached {
            self.changes.clear();
        }
        self.unsettled = None;
        self.account();
    }
}
