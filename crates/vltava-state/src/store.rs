//! An ordered byte store: entries in memory, over an engine that has the last checkpoint.
//!
//! Any read of an engine costs more than all the rest of a record's work, so the aim is not to reach it. Entries stay in
//! memory after they are saved, until the owner needs the room. While a [shard](crate::shard) has all its keys, a miss
//! needs no read; after that, a filter rules out most.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeInclusive;
use std::{fmt, iter};

use bytes::Bytes;

use crate::shape::{borrow, normalize};
use crate::shard::{Found, Shard};
use crate::slots::same;
use crate::view::Publisher;
use crate::{Bounds, Engine, Entries, Error, Position, Result, Scan, Shape, View};

/// An ordered map of bytes whose writes can be committed, rolled back and checkpointed.
///
/// Reads see every write, committed or not. Dropping a store loses all that is not checkpointed.
pub struct Store {
    shape: Shape,
    /// In the order of their prefixes.
    shards: Vec<Shard>,
    /// Before the engine, so that all reading has ended before anyone else can open the files.
    publisher: Option<Publisher>,
    engine: Option<Box<dyn Engine>>,
    /// Whether the engine may have keys that belong to no shard yet.
    has_inherited: bool,
    position: Option<Position>,
}

impl Store {
    /// The length of the longest key.
    pub const MAX_KEY_BYTES: usize = 65_534;

    /// The length of the longest value.
    pub const MAX_VALUE_BYTES: usize = 1 << 30;

    /// A store over `engine`, starting from the checkpoint that it holds.
    pub fn new(engine: impl Engine) -> Self {
        let position = engine.position();
        Self { engine: Some(Box::new(engine)), has_inherited: position.is_some(), position, ..Self::in_memory() }
    }

    /// An empty store that never touches the disk, and so never evicts.
    pub fn in_memory() -> Self {
        let (shape, shards) = Default::default();
        Self { shape, shards, publisher: None, engine: None, has_inherited: false, position: None }
    }

    /// Tells a store that has not been used yet how its keys are built.
    #[must_use]
    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape: if self.shards.is_empty() { shape } else { self.shape }, ..self }
    }

    /// A copy of the value of `key`.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.read(key)?.map(|value| value.into_owned().into()))
    }

    /// The value of `key`.
    #[inline]
    pub fn read(&self, key: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
        match self.find(key).map(|index| self.shards[index].get(key)) {
            Ok(Found::Here(value)) => Ok(value.map(Cow::Borrowed)),
            Err(_) if !self.has_inherited => Ok(None),
            _ => Ok(ask(&self.engine, key)?.map(|value| Cow::Owned(value.into()))),
        }
    }

    /// As [`Store::read`], but what has to come from the engine then stays in memory.
    #[inline]
    pub fn fetch(&mut self, key: &[u8]) -> Result<Option<&[u8]>> {
        let Some(index) = self.find_to_read(key)? else { return Ok(None) };
        self.shards[index].fetch(key, || ask(&self.engine, key))
    }

    /// Whether all of it is in memory, so that [`Store::fetch`] has nothing to gain.
    #[inline]
    pub fn is_in_memory(&self) -> bool {
        match &self.shards[..] {
            [only] if self.shape.prefix == 0 => only.is_whole(),
            shards => !self.has_inherited && shards.iter().all(Shard::is_whole),
        }
    }

    /// Whether [`Store::foresee`] has anything to gain.
    pub fn is_large(&self) -> bool {
        self.shards.iter().any(Shard::is_large)
    }

    /// Says that these keys, or with a [suffix](Shape::suffix) these groups, are about to be read or written, which is
    /// then several times quicker. There should be [`AHEAD`](crate::AHEAD) at most, with equal prefixes together.
    pub fn foresee(&self, names: &[&[u8]]) {
        for names in names.chunk_by(|a, b| same(self.shape.prefix_of(a), self.shape.prefix_of(b))) {
            if let Some(shard) = self.find(names[0]).ok().map(|index| &self.shards[index]).filter(|it| it.is_large()) {
                shard.foresee(names);
            }
        }
    }

    /// Sets the value of `key`, or with `None` deletes it.
    #[inline]
    pub fn put(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if key.len() > Self::MAX_KEY_BYTES {
            return Err(Error::KeyTooLong { length: key.len(), limit: Self::MAX_KEY_BYTES });
        }
        if let Some(value) = value
            && value.len() > Self::MAX_VALUE_BYTES
        {
            return Err(Error::ValueTooLong { length: value.len(), limit: Self::MAX_VALUE_BYTES });
        }
        let index = self.find(key).or_else(|index| self.add_shard(index, key))?;
        self.shards[index].put(key, value)
    }

    /// The entries within `bounds`, read as the scan advances. Inverted bounds hold none.
    pub fn range(&self, bounds: Bounds<'_>) -> Scan<'_> {
        let Some(bounds) = normalize(bounds) else { return Scan::empty() };
        let [lower, upper] = [bounds.0, bounds.1].map(|bound| match bound {
            Included(key) | Excluded(key) => Some(self.shape.prefix_of(key)),
            Unbounded => None,
        });
        let first = self.shards.partition_point(|shard| lower.is_some_and(|lower| *shard.prefix < *lower));
        let end = self.shards.partition_point(|shard| upper.is_none_or(|upper| *shard.prefix <= *upper));
        let shards = &self.shards[first..end];
        let has_all =
            !self.has_inherited || shards.len() == 1 && (self.shape.prefix == 0 || lower.is_some() && lower == upper);
        let older = match has_all && shards.iter().all(Shard::is_whole) {
            true => Box::new(iter::empty()),
            false => self.engine_range(bounds),
        };
        let newer: Vec<_> = shards.iter().map(|shard| shard.range(bounds)).collect();
        Scan::new(Box::new(newer.into_iter().flatten()), older)
    }

    /// Shows `visit` the suffix and the value of each key in a [group](Shape::suffix) whose time is among `times`, in
    /// order. The group's name must be as long as a prefix at least.
    #[inline]
    pub fn visit<E: From<Error>>(
        &mut self,
        group: &[u8],
        times: RangeInclusive<u64>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(shard) = self.find_to_read(group)?.map(|index| &self.shards[index]) else { return Ok(()) };
        if !shard.may_lack(group) {
            let mut rows = shard.group(group, times).filter_map(|(key, value)| Some((key, value?)));
            return rows.try_for_each(|(key, value)| visit(&key[group.len()..], value));
        }
        let first = [group, &times.start().to_be_bytes()].concat();
        let last = [group, &times.end().to_be_bytes(), &vec![u8::MAX; self.shape.suffix.saturating_sub(8)]].concat();
        let Some(bounds) = normalize((Included(&first), Included(&last))) else { return Ok(()) };
        let newer = Vec::from_iter(shard.group(group, times));
        for entry in Scan::new(Box::new(newer.into_iter()), self.engine_range(bounds)) {
            let (key, value) = entry?;
            if self.shape.group_of(&key) == group {
                visit(&key[group.len()..], &value)?;
            }
        }
        Ok(())
    }

    /// The [prefixes](Shape::prefix) that its keys have, and perhaps some that they had. It takes one seek for each.
    pub fn prefixes(&self) -> Result<BTreeSet<Vec<u8>>> {
        let mut prefixes: BTreeSet<_> = self.shards.iter().map(|shard| shard.prefix.to_vec()).collect();
        let mut rest = Some(Unbounded);
        while let Some(lower) = rest.take()
            && let Some((key, _)) = self.engine_range(borrow(&(lower, Unbounded))).next().transpose()?
        {
            let prefix = self.shape.prefix_of(&key);
            rest = match self.shape.span_of(prefix).1 {
                Included(last) => Some(Excluded(last)),
                Excluded(next) => Some(Included(next)),
                Unbounded => None,
            };
            prefixes.insert(prefix.into());
        }
        Ok(prefixes)
    }

    /// Lets other threads read what is committed. From then on, each commit copies its writes.
    pub fn view(&mut self) -> Result<View> {
        if let Some(publisher) = &self.publisher {
            return Ok(publisher.view.clone());
        }
        let publisher = self.publisher.insert(Publisher::new(self.engine.as_deref())?);
        publisher.publish(self.shards.iter().flat_map(Shard::unsaved));
        Ok(publisher.view.clone())
    }

    /// Makes the writes since the last commit final, as of `position`. Does no I/O.
    pub fn commit(&mut self, position: Position) {
        self.publisher.iter_mut().for_each(|it| it.publish(self.shards.iter().flat_map(Shard::uncommitted)));
        self.shards.iter_mut().for_each(Shard::commit);
        self.position = Some(position);
    }

    /// Notes that its position was still the log's end at this time.
    pub fn vouch(&mut self, time_ms: i64) {
        self.position.iter_mut().for_each(|position| position.time_ms = time_ms);
    }

    /// Discards the writes since the last commit.
    pub fn rollback(&mut self) {
        self.shards.iter_mut().for_each(Shard::rollback);
    }

    /// Saves the committed writes and their position in one atomic step, unless nothing has changed.
    ///
    /// After a failure the store reads as before, the engine still holds a whole checkpoint, and the call can be
    /// repeated.
    pub fn checkpoint(&mut self) -> Result<()> {
        let (Some(engine), Some(position)) = (&mut self.engine, self.position) else { return Ok(()) };
        let mut writes = self.shards.iter().filter(|shard| !shard.is_saved()).flat_map(Shard::unsaved).peekable();
        if writes.peek().is_some() || engine.position() != Some(position) {
            engine.write(Box::new(writes), position)?;
        } else {
            drop(writes);
        }
        self.shards.iter_mut().filter(|shard| !shard.is_saved()).for_each(Shard::note_saved);
        self.publisher.iter_mut().for_each(Publisher::note_saved);
        Ok(())
    }

    /// Frees some memory, after a checkpoint if need be, and says whether there was any to free.
    pub fn evict(&mut self) -> Result<bool> {
        let oldest = self.shards.iter().position(|shard| shard.evictable_bytes() > 0);
        let Some(index) = oldest.filter(|_| self.engine.is_some()) else { return Ok(false) };
        if !self.shards[index].is_saved() {
            self.checkpoint()?;
        }
        self.shards[index].evict();
        Ok(true)
    }

    /// Frees the [filters](Store::filter_bytes) for good. Every miss then goes to the engine.
    pub fn drop_filters(&mut self) {
        self.shards.iter_mut().for_each(Shard::drop_filter);
    }

    /// Declares that no key below `floor` is wanted any more, and frees their space as far as that is cheap. Until it
    /// is freed, a read below the floor may find any of a key's past values. A rollback does not undo this.
    pub fn forget_below(&mut self, floor: &[u8]) -> Result<()> {
        let shape = self.shape;
        self.shards.retain(|shard| *shard.prefix >= *shape.prefix_of(floor));
        self.publisher.iter_mut().for_each(|publisher| publisher.forget_below(floor));
        self.engine.as_mut().map_or(Ok(()), |engine| engine.forget_below(floor))
    }

    /// Wipes the data and the position. A failure or a crash leaves either the last checkpoint or nothing.
    pub fn clear(&mut self) -> Result<()> {
        (self.shards, self.publisher) = Default::default();
        let cleared = self.engine.as_mut().map_or(Ok(()), |engine| engine.clear());
        self.position = self.engine.as_ref().and_then(|engine| engine.position());
        self.has_inherited = self.position.is_some();
        cleared
    }

    /// The position of the last commit, or before the first, of the checkpoint that the store was opened from.
    pub fn position(&self) -> Option<Position> {
        self.position
    }

    /// The memory that the writes since the last commit take.
    pub fn uncommitted_bytes(&self) -> usize {
        self.shards.iter().map(Shard::uncommitted_bytes).sum()
    }

    /// An estimate of the memory that its entries take.
    pub fn resident_bytes(&self) -> usize {
        self.shards.iter().map(Shard::memory_bytes).sum::<usize>() + self.publisher.as_ref().map_or(0, |it| it.bytes)
    }

    /// The space that its engine takes.
    pub fn disk_bytes(&self) -> u64 {
        self.engine.as_ref().map_or(0, |engine| engine.disk_bytes())
    }

    /// The part of that which is there to spare reads of its engine, or until its next checkpoint.
    pub fn memory_bytes(&self) -> usize {
        self.shards.iter().filter(|_| self.engine.is_some()).map(Shard::memory_bytes).sum::<usize>()
            + self.published_bytes()
    }

    /// The part of that which [`Store::evict`] can free.
    pub fn evictable_bytes(&self) -> usize {
        self.shards.iter().filter(|_| self.engine.is_some()).map(Shard::evictable_bytes).sum::<usize>()
            + self.published_bytes()
    }

    /// The part which says what keys the engine has, and which eviction makes larger.
    pub fn filter_bytes(&self) -> usize {
        self.shards.iter().map(Shard::filter_bytes).sum()
    }

    fn published_bytes(&self) -> usize {
        self.publisher.as_ref().map_or(0, Publisher::unsaved_bytes)
    }

    /// The place of a key's shard, or where that would go.
    #[inline]
    fn find(&self, key: &[u8]) -> Result<usize, usize> {
        match self.shards.last() {
            Some(last) if self.shape.prefix == 0 || same(&last.prefix, self.shape.prefix_of(key)) => {
                Ok(self.shards.len() - 1)
            }
            _ => self.shards.binary_search_by(|shard| (*shard.prefix).cmp(self.shape.prefix_of(key))),
        }
    }

    /// The place of a key's shard, unless there is surely nothing in it.
    #[inline]
    fn find_to_read(&mut self, key: &[u8]) -> Result<Option<usize>> {
        let index = match self.find(key) {
            Err(_) if !self.has_inherited => return Ok(None),
            found => found.or_else(|index| self.add_shard(index, key))?,
        };
        if let Some(engine) = &self.engine {
            self.shards[index].sweep(&**engine)?;
        }
        Ok(Some(index))
    }

    #[cold]
    fn add_shard(&mut self, index: usize, key: &[u8]) -> Result<usize> {
        let prefix = self.shape.prefix_of(key);
        let has_some = self.has_inherited
            && (prefix.is_empty()
                || self.engine_range(borrow(&self.shape.span_of(prefix))).next().transpose()?.is_some());
        self.shards.insert(index, Shard::new(prefix, self.shape, has_some));
        Ok(index)
    }

    fn engine_range(&self, bounds: Bounds<'_>) -> Entries<'_> {
        match self.engine.as_ref().filter(|engine| engine.position().is_some()) {
            Some(engine) => engine.range(bounds),
            None => Box::new(iter::empty()),
        }
    }
}

fn ask(engine: &Option<Box<dyn Engine>>, key: &[u8]) -> Result<Option<Bytes>> {
    let engine = engine.as_ref().filter(|engine| engine.position().is_some() && key.len() <= Store::MAX_KEY_BYTES);
    engine.map_or(Ok(None), |engine| engine.get(key))
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("position", &self.position()).finish_non_exhaustive()
    }
}
