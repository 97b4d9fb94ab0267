//! The part of a store that is in memory, for the keys that share a prefix: a log of entries, and an index of the live.
//!
//! ```text
//!  0 ── in the engine ── saved ── committed ── committed_end ── uncommitted ── the end
//! ```
//!
//! A commit and a checkpoint each move one of these marks, and a rollback cuts the log. Copies of what the engine has
//! may lie anywhere, and are flagged as clean.

mod filter;
mod index;
mod log;
mod sweep;

use std::ops::RangeInclusive;

use self::filter::Filter;
use self::index::Index;
use self::log::{At, CLEAN, DEAD, Entry, FRESH, Log, TOMBSTONE};
use self::sweep::Sweep;
use crate::ahead::{AHEAD, LARGE_BYTES, touch};
use crate::{Bounds, Error, Result, Shape};

/// Less garbage than this is not worth collecting.
const LEAST_GARBAGE: usize = 64 << 10;

/// A key, and its value or `None` if it is deleted.
pub(crate) type Change<'a> = (&'a [u8], Option<&'a [u8]>);

pub(crate) struct Shard {
    pub(crate) prefix: Box<[u8]>,
    shape: Shape,
    log: Log,
    index: Index,
    saved: At,
    committed_end: At,
    /// The committed entries that uncommitted writes have replaced.
    undo: Vec<At>,
    uncommitted_bytes: usize,
    garbage: usize,
    has_tombstones: bool,
    elsewhere: Elsewhere,
    /// Whether a rollback would take away some of what a sweep has found.
    has_swept: bool,
}

/// What is known of the keys that the engine has and the index lacks.
enum Elsewhere {
    None,
    Among(Filter),
    Unknown(Sweep),
}

/// What a shard can say of a key.
pub(crate) enum Found<'a> {
    Here(Option<&'a [u8]>),
    AskTheEngine,
}

impl Shard {
    pub(crate) fn new(prefix: &[u8], shape: Shape, engine_has_some: bool) -> Self {
        Self {
            prefix: prefix.into(),
            shape,
            log: Log::default(),
            index: Index::new(shape),
            saved: 0,
            committed_end: 0,
            undo: Vec::new(),
            uncommitted_bytes: 0,
            garbage: 0,
            has_tombstones: false,
            elsewhere: if engine_has_some { Elsewhere::Unknown(Sweep::default()) } else { Elsewhere::None },
            has_swept: false,
        }
    }

    /// Whether it has all that the engine has.
    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        matches!(self.elsewhere, Elsewhere::None)
    }

    /// Whether the engine may have keys of this group that it lacks.
    #[inline]
    pub(crate) fn may_lack(&self, group: &[u8]) -> bool {
        match &self.elsewhere {
            Elsewhere::None => false,
            Elsewhere::Among(filter) => filter.may_have(group),
            Elsewhere::Unknown(_) => true,
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &[u8]) -> Found<'_> {
        match self.index.find(&self.log, key) {
            Some(at) => Found::Here(self.log.get(at).value()),
            None if self.may_lack(self.shape.group_of(key)) => Found::AskTheEngine,
            None => Found::Here(None),
        }
    }

    /// As [`Shard::get`], but what `ask` gets from the engine is kept for the next time.
    #[inline]
    pub(crate) fn fetch<T: AsRef<[u8]>>(
        &mut self,
        key: &[u8],
        ask: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<Option<&[u8]>> {
        let at = match self.index.find(&self.log, key) {
            Some(at) => at,
            None if self.may_lack(self.shape.group_of(key)) => self.copy(key, ask()?.as_ref().map(T::as_ref))?,
            None => return Ok(None),
        };
        Ok(self.log.get(at).value())
    }

    #[inline]
    pub(crate) fn put(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let old = self.index.find(&self.log, key).map(|at| self.log.get(at));
        let is_fresh = old.map_or(self.is_whole(), |old| self.is_fresh(old));
        let Some(old) = old else {
            if value.is_some() || !is_fresh {
                let at = self.write(is_fresh, key, value)?;
                self.index.insert(&self.log, key, at);
            }
            return Ok(());
        };
        let (old_at, is_committed, size) = (old.at, old.at < self.committed_end, old.size());
        if let (Some(value), Some(before)) = (value, old.value())
            && value.len() == before.len()
            && !(is_committed || old.is(CLEAN))
        {
            self.log.overwrite(old_at, value);
            return Ok(());
        }
        // A key that never reached the engine needs no tombstone.
        let at = (value.is_some() || !is_fresh).then(|| self.write(is_fresh, key, value)).transpose()?;
        self.index.replace(&self.log, key, at);
        self.log.set(old_at, DEAD, true);
        self.garbage += size;
        self.undo.extend(is_committed.then_some(old_at));
        Ok(())
    }

    pub(crate) fn is_large(&self) -> bool {
        self.log.size() > LARGE_BYTES || !self.is_whole()
    }

    /// Brings what it has for up to [`AHEAD`] groups near.
    pub(crate) fn foresee(&self, names: &[&[u8]]) {
        let mut hashes = [0; AHEAD];
        hashes.iter_mut().zip(names).for_each(|(hash, name)| *hash = self.index.hash(name));
        if let Elsewhere::Among(filter) = &self.elsewhere {
            filter.foresee(names);
        }
        for step in 0..3 + usize::from(self.shape.suffix > 0) {
            touch(hashes.iter().take(names.len()).map(|&hash| self.index.touch(&self.log, hash, step)));
        }
    }

    /// One group's changes whose suffixes begin with these times, in order.
    #[inline]
    pub(crate) fn group(&self, name: &[u8], times: RangeInclusive<u64>) -> impl Iterator<Item = Change<'_>> {
        self.index.group(&self.log, name, times).map(|at| self.change(at))
    }

    pub(crate) fn range<'a>(&'a self, bounds: Bounds<'_>) -> impl DoubleEndedIterator<Item = Change<'a>> + use<'a> {
        self.index.range(&self.log, bounds).map(|at| self.change(at))
    }

    /// The changes since the last commit, in no order.
    pub(crate) fn uncommitted(&self) -> impl Iterator<Item = Change<'_>> {
        let is_gone = |key: &&[u8]| self.index.find(&self.log, key).is_none_or(|at| self.log.get(at).is(CLEAN));
        let vanished = self.undo.iter().map(|&at| self.log.get(at).key).filter(is_gone).map(|key| (key, None));
        let written = self.log.iter(self.committed_end).filter(|entry| !entry.is(DEAD | CLEAN));
        vanished.chain(written.map(|entry| (entry.key, entry.value())))
    }

    pub(crate) fn commit(&mut self) {
        self.undo.clear();
        if self.garbage > LEAST_GARBAGE.max(self.log.size() / 2) {
            self.retain(0, |entry| !entry.is(DEAD));
        }
        (self.committed_end, self.uncommitted_bytes, self.has_swept) = (self.log.end(), 0, false);
    }

    pub(crate) fn rollback(&mut self) {
        if self.log.end() == self.committed_end && self.undo.is_empty() {
            return;
        }
        self.log.truncate(self.committed_end);
        self.undo.drain(..).for_each(|at| self.log.set(at, DEAD, false));
        self.retain(0, |entry| !entry.is(DEAD));
        if self.has_swept {
            self.elsewhere = Elsewhere::Unknown(Sweep::default());
        }
        self.commit();
    }

    pub(crate) fn is_saved(&self) -> bool {
        self.saved == self.committed_end
    }

    /// The committed changes that the engine lacks, in order.
    pub(crate) fn unsaved(&self) -> impl Iterator<Item = Change<'_>> {
        let committed = self.log.iter(self.saved).take_while(|entry| entry.at < self.committed_end);
        let replaced = self.undo.iter().filter(|&&at| at >= self.saved).map(|&at| self.log.get(at));
        let entries = committed.filter(|entry| !entry.is(DEAD)).chain(replaced).filter(|entry| !entry.is(CLEAN));
        // With the front of each key beside its place, the sort seldom has to read the log.
        let front = |key: &[u8]| {
            let (rest, mut front) = (&key[self.prefix.len()..], [0; 12]);
            front.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
            front
        };
        let sortable = |entry: Entry<'_>| {
            let mut bytes = [0; 16];
            bytes[..12].copy_from_slice(&front(entry.key));
            u128::from_be_bytes(bytes) | u128::from(entry.at)
        };
        let mut sorted: Vec<u128> = entries.map(sortable).collect();
        sorted.sort_unstable();
        for alike in sorted.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|alike| alike.len() > 1) {
            alike.sort_by_cached_key(|&packed| self.log.get(packed as At).key);
        }
        (0..sorted.len()).map(move |index| {
            if index % AHEAD == 0 {
                let coming = sorted[index..].iter().take(AHEAD).map(|&packed| packed as At);
                touch(coming.clone().map(|at| self.log.touch_start(at)));
                touch(coming.map(|at| self.log.touch_rest(at)));
            }
            self.change(sorted[index] as At)
        })
    }

    /// Notes that the engine has taken what [`Shard::unsaved`] gave.
    pub(crate) fn note_saved(&mut self) {
        let from = if self.has_tombstones { self.saved } else { self.committed_end };
        let committed = self.log.iter(from).take_while(|entry| entry.at < self.committed_end);
        let tombstones: Vec<_> = committed.filter(|it| it.is(TOMBSTONE) && !it.is(DEAD)).map(|it| it.at).collect();
        for at in tombstones {
            let entry = self.log.get(at);
            self.index.replace(&self.log, entry.key, None);
            self.garbage += entry.size();
            self.log.set(at, DEAD, true);
        }
        // What has replaced those entries since the commit counted on the engine's not having them.
        for index in 0..self.undo.len() {
            let key = self.log.get(self.undo[index]).key.to_vec();
            match self.index.find(&self.log, &key) {
                Some(at) => self.log.set(at, FRESH | CLEAN, false),
                None => {
                    self.has_tombstones = true;
                    let at = self.log.push(0, &key, None);
                    self.index.insert(&self.log, &key, at);
                }
            }
        }
        self.saved = self.committed_end;
    }

    /// Drops all but the uncommitted writes. The rest must be saved.
    pub(crate) fn evict(&mut self) {
        if self.is_whole() {
            self.elsewhere = Elsewhere::Among(Filter::default());
        }
        let filter = match &mut self.elsewhere {
            Elsewhere::Unknown(sweep) => sweep.give_up_loading(),
            Elsewhere::Among(filter) => Some(filter),
            Elsewhere::None => None,
        };
        if let Some(filter) = filter {
            // Even the dead, since a rollback would have them read from the engine.
            let coming = self.index.count().max(1);
            filter.extend(self.log.iter(0).map(|entry| self.shape.group_of(entry.key)), coming);
        }
        self.undo.clear();
        self.retain(self.committed_end, |entry| !entry.is(DEAD | CLEAN));
        (self.saved, self.committed_end, self.uncommitted_bytes) = (0, 0, self.log.size());
    }

    /// Forgets which keys the engine has, for when even that takes too much memory.
    pub(crate) fn drop_filter(&mut self) {
        if !self.is_whole() {
            self.elsewhere = Elsewhere::Unknown(Sweep::abandoned());
        }
    }

    pub(crate) fn uncommitted_bytes(&self) -> usize {
        self.uncommitted_bytes
    }

    /// The memory that eviction would free.
    pub(crate) fn evictable_bytes(&self) -> usize {
        if self.log.size() > self.uncommitted_bytes {
            self.log.size() - self.uncommitted_bytes + self.index.size()
        } else {
            0
        }
    }

    pub(crate) fn filter_bytes(&self) -> usize {
        match &self.elsewhere {
            Elsewhere::None => 0,
            Elsewhere::Among(filter) => filter.size(),
            Elsewhere::Unknown(sweep) => sweep.size(),
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.log.size() + self.index.size() + size_of_val(&self.undo[..]) + self.filter_bytes()
    }

    /// Whether the engine is known to lack an entry's key.
    #[inline]
    fn is_fresh(&self, entry: Entry<'_>) -> bool {
        entry.is(FRESH) && entry.at >= self.saved
    }

    #[inline]
    fn write(&mut self, is_fresh: bool, key: &[u8], value: Option<&[u8]>) -> Result<At> {
        let before = self.log.size();
        let at = self.push(if is_fresh { FRESH } else { 0 }, key, value)?;
        self.uncommitted_bytes += self.log.size() - before;
        Ok(at)
    }

    /// Keeps what the engine has for a key that is not in the index.
    fn copy(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<At> {
        let at = self.push(if value.is_some() { CLEAN } else { CLEAN | FRESH }, key, value)?;
        self.index.insert(&self.log, key, at);
        Ok(at)
    }

    #[inline]
    fn push(&mut self, flags: u8, key: &[u8], value: Option<&[u8]>) -> Result<At> {
        self.has_tombstones |= value.is_none();
        match self.log.size() < Log::LIMIT {
            true => Ok(self.log.push(flags, key, value)),
            false => Err(Error::TooLarge { limit: Log::LIMIT }),
        }
    }

    #[inline]
    fn change(&self, at: At) -> Change<'_> {
        let entry = self.log.get(at);
        (entry.key, entry.value())
    }

    fn retain(&mut self, from: At, kept: impl Fn(Entry<'_>) -> bool) {
        self.saved = self.log.retain(from, self.saved, kept);
        self.index.rebuild(&self.log);
        self.garbage = 0;
    }
}
