//! Walks several runs as one, in either direction.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use super::block::Block;
use super::run::Run;
use crate::Result;
use crate::scan::End;
use crate::shard::Change;

/// Each key's newest value or deletion.
pub(super) struct Merged {
    from: End,
    /// By the key that each is at, and then from the newest run. Those that have ended are gone.
    cursors: Vec<Cursor>,
}

impl Merged {
    /// Starts at the key nearest to `from` that `bound` allows. The runs go from the oldest to the newest.
    pub(super) fn seek(runs: &[Arc<Run>], from: End, bound: Bound<&[u8]>) -> Result<Self> {
        let mut merged = Self { from, cursors: Vec::with_capacity(runs.len()) };
        for (age, run) in runs.iter().rev().enumerate() {
            if let Some(cursor) = Cursor::seek(run, age, from, bound)? {
                merged.cursors.insert(0, cursor);
                merged.sink(0);
            }
        }
        Ok(merged)
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<Change<'_>> {
        self.cursors.first().map(Cursor::entry)
    }

    #[inline]
    pub(super) fn advance(&mut self) -> Result<()> {
        while matches!(&self.cursors[..], [newer, older, ..] if newer.entry().0 == older.entry().0) {
            self.step(1)?;
        }
        if self.cursors.is_empty() { Ok(()) } else { self.step(0) }
    }

    #[inline]
    fn step(&mut self, index: usize) -> Result<()> {
        match self.cursors[index].step(self.from)? {
            true => self.sink(index),
            false => drop(self.cursors.remove(index)),
        }
        Ok(())
    }

    /// Moves a cursor back to its place in the order.
    #[inline]
    fn sink(&mut self, index: usize) {
        let [cursor, others @ ..] = &self.cursors[index..] else { return };
        let (key, age) = (cursor.entry().0, cursor.age);
        let goes_first =
            |other: &&Cursor| self.from.order(other.entry().0, key).then(other.age.cmp(&age)) == Ordering::Less;
        let passed = others.iter().take_while(goes_first).count();
        (index..index + passed).for_each(|at| self.cursors.swap(at, at + 1));
    }
}

/// A place in one run.
struct Cursor {
    run: Arc<Run>,
    age: usize,
    /// From the root to the leaf: each block, and the entry that leads on.
    path: Vec<(Block, usize)>,
}

impl Cursor {
    fn seek(run: &Arc<Run>, age: usize, from: End, bound: Bound<&[u8]>) -> Result<Option<Self>> {
        // The place sought is the first that is not too low, or going backwards, the one before that.
        let too_low = |key: &[u8]| match (from, bound) {
            (End::Front, Included(bound)) | (End::Back, Excluded(bound)) => key < bound,
            (End::Front, Excluded(bound)) | (End::Back, Included(bound)) => key <= bound,
            (from, Unbounded) => from == End::Back,
        };
        let mut cursor = Self { run: run.clone(), age, path: Vec::new() };
        let (mut handle, height) = (run.listing.root, run.listing.height);
        loop {
            let is_leaf = cursor.path.len() == height.into();
            let block = if is_leaf { run.read(handle)? } else { run.index(handle)? };
            let (rank, last) = (block.rank(too_low), block.count() - 1);
            if rank > last && from == End::Front {
                return Ok(None);
            }
            if !is_leaf {
                handle = run.child(&block, rank.min(last))?.0;
            }
            cursor.path.push((block, rank.min(last)));
            if is_leaf {
                return Ok((from == End::Front || rank > last || cursor.step(from)?).then_some(cursor));
            }
        }
    }

    #[inline]
    fn entry(&self) -> Change<'_> {
        self.path.last().map(|(leaf, rank)| leaf.entry(*rank)).unwrap_or_default()
    }

    /// Moves one entry away from `from`, and says whether there is one.
    #[inline]
    fn step(&mut self, from: End) -> Result<bool> {
        let depth = self.path.len();
        loop {
            let Some((block, rank)) = self.path.last_mut() else { return Ok(false) };
            let next = if from == End::Front { Some(*rank + 1) } else { rank.checked_sub(1) };
            if let Some(next) = next.filter(|&next| next < block.count()) {
                *rank = next;
                break;
            }
            self.path.pop();
        }
        // Past the cache, which a long walk would otherwise empty.
        while let Some((index, rank)) = self.path.last().filter(|_| self.path.len() < depth) {
            let block = self.run.read(self.run.child(index, *rank)?.0)?;
            let rank = if from == End::Front { 0 } else { block.count() - 1 };
            self.path.push((block, rank));
        }
        Ok(true)
    }
}
