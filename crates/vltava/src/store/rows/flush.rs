//! The way out of the cache: into the bytes, the changelog and the queue of changes.

use vltava_state::{AHEAD, Key, Place};

use super::Rows;
use super::row::{Before, InBytes};
use crate::store::{AnyStore, Change, Logged, Put};
use crate::{DropReason, Record, Result};

/// The rows that a scan would miss. Only a store that has been scanned keeps track of them.
pub(super) type Unsettled = Option<Vec<(Place, u128)>>;

impl<K: 'static, V: 'static> AnyStore for Rows<K, V> {
    /// After an error the remaining rows are dropped.
    fn flush(&mut self) -> Result<()> {
        if self.cache.is_empty() {
            return Ok(());
        }
        let (mut order, resume) = (std::mem::take(&mut self.order), self.logged.scope.trigger.get());
        self.cache.list(&mut order);
        let outcome = order.chunks(AHEAD).try_for_each(|chunk| {
            let mut places = chunk.iter().map(|&(_, at)| at);
            if chunk.len() > 1 {
                self.cache.foresee_places(places.clone());
                self.logged.foresee(places.clone().map(|at| self.cache.key(at)));
            }
            places.try_for_each(|at| self.release(at))
        });
        self.cache.clear();
        order.shrink_to(2 * order.len());
        (self.order, self.unsettled, self.weights) = (order, None, 0);
        self.account();
        outcome.map(|()| self.logged.scope.trigger.set(resume))
    }

    fn settle(&mut self) -> Result<()> {
        let Self { cache, unsettled, .. } = self;
        let places = match unsettled.replace(Vec::new()) {
            // Rows may have moved since, but not their names.
            Some(rows) => {
                Vec::from_iter(rows.into_iter().filter_map(|(at, suffix)| cache.find(Key { suffix, ..cache.key(at) })))
            }
            None => cache.places().collect(),
        };
        for at in places {
            if self.cache.get(at).is_none_or(|row| row.in_bytes == InBytes::Current) {
                continue;
            }
            self.note_place(at)?;
            let Self { logged, coder, cache, wants_old, scratch, .. } = self;
            let Some((key, row)) = cache.entry(at, scratch) else { continue };
            row.learn(key, logged, *wants_old)?;
            logged.put(key, coder.encode_row(row.value.as_ref())?, row.timestamp)?;
            row.in_bytes = InBytes::Current;
        }
        Ok(())
    }

    fn is_large(&self) -> bool {
        self.cache.is_large() || self.logged.bytes.is_large()
    }

    fn foresee(&self, keys: &[&[u8]]) {
        let cached = if self.cache.is_large() { self.cache.foresee(keys) } else { 0 };
        // A session is looked for in both. Any other row that the cache has needs nothing from below.
        let wanted = if self.logged.definition.layout.has_sessions() { !0 } else { !cached };
        let now = self.logged.latest_suffix();
        let keys = keys.iter().enumerate().filter(|(index, _)| wanted >> index & 1 == 1);
        self.logged.foresee(keys.map(|(_, name)| Key { name, suffix: now }));
    }

    fn logged(&mut self) -> &mut Logged {
        &mut self.logged
    }
}

impl<K: 'static, V: 'static> Rows<K, V> {
    #[inline]
    fn release(&mut self, at: Place) -> Result<()> {
        let Self { logged, coder, cache, cached, observer, wants_old, changes, scratch, .. } = self;
        let Some((key, row)) = cache.entry(at, scratch) else { return Ok(()) };
        let (trigger, timestamp, headers) = (row.trigger, row.timestamp, row.take_headers());
        logged.scope.trigger.set(trigger);
        let verdict = logged.judge(key, timestamp)?;
        if verdict == Put::Refused {
            return logged.scope.dropped(DropReason::Late);
        }
        let is_deleted = *cached && row.value.is_none();
        if is_deleted || *wants_old {
            row.learn(key, logged, *wants_old)?;
        }
        let bytes = coder.encode_row(row.value.as_ref())?;
        if row.in_bytes != InBytes::Current {
            logged.put(key, bytes, timestamp)?;
        }
        // A row that came and went within the cache was never seen, so its deletion need not be.
        if is_deleted && row.before == Before::Nothing {
            return Ok(());
        }
        logged.log(key, bytes, timestamp, &headers)?;
        if let Some(observer) = observer {
            let old = match row.old() {
                Some(old) => Some(coder.decode_stored(&old.value, &old.value)?),
                None => observer.initial.as_ref().map(|initial| initial()),
            };
            let value = Change { new: row.value.take(), old, latest: verdict == Put::Latest };
            changes.push_back((trigger, Record { key: observer.key.decode_copy(key)?, value, timestamp, headers }));
        }
        Ok(())
    }
}
