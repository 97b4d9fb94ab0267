//! Writes a [run](super::run) in one pass, with one open block for each level.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::block::BlockBuilder;
use super::entry::{self, Handle};
use super::manifest::Listing;
use crate::shard::Change;
use crate::{Error, Result};

pub(super) struct Writer<'a> {
    path: &'a Path,
    /// Created with the first block, since most checkpoints of a quiet store have none.
    file: Option<BufWriter<File>>,
    offset: u64,
    /// From the leaf upwards.
    levels: Vec<BlockBuilder>,
    /// Of the open leaf's keys.
    hashes: Vec<u64>,
    entries: u64,
    deletions: u64,
}

impl<'a> Writer<'a> {
    pub(super) fn new(path: &'a Path) -> Self {
        Self {
            path,
            file: None,
            offset: 0,
            levels: vec![BlockBuilder::default()],
            hashes: Vec::new(),
            entries: 0,
            deletions: 0,
        }
    }

    /// Keys must strictly ascend.
    #[inline]
    pub(super) fn push(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        self.add(0, (key, value)).map_err(Error::io(self.path))?;
        self.hashes.push(entry::hash(key));
        self.entries += 1;
        self.deletions += u64::from(value.is_none());
        Ok(())
    }

    /// Makes the file durable, as the run with this number. Without entries there is none.
    pub(super) fn finish(mut self, number: u64) -> io::Result<Option<Listing>> {
        if self.entries == 0 {
            return Ok(None);
        }
        let mut level = 0;
        while level == 0 || level + 1 < self.levels.len() {
            self.close(level)?;
            level += 1;
        }
        let (root, _) = self.emit(level)?;
        if let Some(file) = self.file {
            file.into_inner()?.sync_data()?;
        }
        Ok(Some(Listing { number, height: level as u8, root, entries: self.entries, deletions: self.deletions }))
    }

    /// An index takes two entries however long their keys are, or the levels would never end.
    #[inline]
    fn add(&mut self, level: usize, change: Change<'_>) -> io::Result<()> {
        if !self.levels[level].has_room(change) && self.levels[level].count() > level.min(1) {
            self.close(level)?;
        }
        self.levels[level].push(change);
        Ok(())
    }

    fn close(&mut self, level: usize) -> io::Result<()> {
        let ((handle, last_key), mut value) = (self.emit(level)?, Vec::new());
        handle.put(&mut value);
        if level == 0 {
            entry::put_filter(&mut value, &self.hashes);
            self.hashes.clear();
        }
        if level + 1 == self.levels.len() {
            self.levels.push(BlockBuilder::default());
        }
        self.add(level + 1, (&last_key, Some(&value)))
    }

    /// Writes a level's open block, and gives its handle and its last key.
    fn emit(&mut self, level: usize) -> io::Result<(Handle, Vec<u8>)> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(256 << 10, File::create(self.path)?)),
        };
        self.levels[level].finish(|block, last_key| {
            let handle = Handle::of(block, self.offset);
            self.offset = handle.end();
            file.write_all(block).map(|()| (handle, last_key.to_vec()))
        })
    }
}
