//! How far one file has been read, and whether a file is still that one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How much of each end of what has been read is compared.
const SAMPLE_BYTES: u64 = 1024;

/// It is stored under the file's identity.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress<L> {
    pub(super) path: String,
    pub(super) offset: u64,
    /// How many lines have been passed, or records if the file is not text.
    pub(super) passed: u64,
    pub(super) layout: L,
    digest: u64,
}

impl<L> Progress<L> {
    pub(super) fn moved_to(self, path: String) -> Self {
        Self { path, ..self }
    }

    /// Whether the file still begins with what has been read.
    pub(super) fn fits(&self, file: &mut File) -> io::Result<bool> {
        Ok(self.offset == 0 || digest(file, self.offset)? == Some(self.digest))
    }

    /// Takes note of what lies before the offset, unless the file has been cut short meanwhile.
    pub(super) fn seal(&mut self, file: &mut File) -> io::Result<bool> {
        Ok(digest(file, self.offset)?.map(|digest| self.digest = digest).is_some())
    }
}

fn digest(file: &mut File, offset: u64) -> io::Result<Option<u64>> {
    let (size, mut ends) = (offset.min(SAMPLE_BYTES), Vec::new());
    read_at(file, 0, size, &mut ends)?;
    read_at(file, offset - size, size, &mut ends)?;
    Ok((ends.len() as u64 == 2 * size).then(|| xxh3_64(&ends)))
}

/// Appends up to so many bytes.
pub(super) fn read_at(file: &mut File, offset: u64, most: u64, into: &mut Vec<u8>) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    into.reserve(most as usize);
    file.take(most).read_to_end(into).map(drop)
}
