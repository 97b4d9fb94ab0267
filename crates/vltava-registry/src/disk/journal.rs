//! Every change ever made, in order: one line each, after its CRC-32C.
//!
//! The first line gives the length of what has been acknowledged. An entry reaches the device first, and that line
//! after it, so recovery never has to guess: any fault within that length is damage, and whatever lies beyond is a torn
//! write. Guessing wrong would drop a schema and give its id to another. The price is a second sync, and the assumption
//! that a device writes the start of one sector whole or not at all.

use std::io;
use std::path::{Path, PathBuf};

use vltava_host::{Disk, File};

use super::{DirectoryLock, claim, open, read_start, write_through};
use crate::error::{At, Error};
use crate::limits;

/// A checksum, a space, twenty digits and a newline.
const HEADER_BYTES: u64 = 30;

pub(crate) struct Journal {
    path: PathBuf,
    file: Box<dyn File>,
    /// The bytes that have been acknowledged.
    length: u64,
    /// Whether a failed write may have left a greater length in the header.
    header_in_doubt: bool,
    _lock: DirectoryLock,
}

impl Journal {
    /// Takes the directory, and gives each entry to `replay`, which may say what is wrong with it.
    pub(crate) fn open(
        disk: &dyn Disk,
        dir: &Path,
        mut replay: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<Self, Error> {
        let path = dir.join("journal");
        let lock = claim(disk, dir, &path, &header(HEADER_BYTES))?;
        let damaged = |reason: &str| Error::damaged_file(&path, reason);
        let mut file = open(disk, &path)?.ok_or_else(|| damaged("it is missing"))?;
        let bytes = read_start(&mut *file, limits::JOURNAL_BYTES).at(&path)?;

        let length = bytes.get(..HEADER_BYTES as usize).and_then(checked).and_then(|digits| digits.parse().ok());
        let length: u64 = length.ok_or_else(|| damaged("line 1 fails its checksum"))?;
        let entries = bytes.get(HEADER_BYTES as usize..length as usize);
        let entries = entries.ok_or_else(|| damaged(&format!("it has only {} of its {length} bytes", bytes.len())))?;
        for (number, line) in (2..).zip(entries.split_inclusive(|&byte| byte == b'\n')) {
            let entry = checked(line).ok_or_else(|| damaged(&format!("line {number} fails its checksum")))?;
            replay(entry).map_err(|reason| damaged(&format!("line {number} makes no sense: {reason}")))?;
        }

        if bytes.len() as u64 > length {
            tracing::warn!("cutting a torn write off {} at byte {length}", path.display());
            file.truncate(length).at(&path)?;
        }
        // A process that was killed before its last sync leaves an entry that is about to be served.
        file.sync().at(&path)?;
        Ok(Self { path, file, length, header_in_doubt: false, _lock: lock })
    }

    /// Adds an entry, which has no newline, for good. After a failure the journal is as it was.
    pub(crate) fn append(&mut self, entry: &str) -> Result<(), Error> {
        let outcome = self.write(&line(entry));
        if outcome.is_err() && self.settle_header().is_ok() {
            let _ = self.file.truncate(self.length);
        }
        outcome.at(&self.path)
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        let length = self.length + line.len() as u64;
        if length > limits::JOURNAL_BYTES {
            return Err(io::Error::other(format!("it would pass its limit of {} bytes", limits::JOURNAL_BYTES)));
        }
        self.settle_header()?;
        write_through(&mut *self.file, self.length, line)?;
        self.header_in_doubt = true;
        write_through(&mut *self.file, 0, &header(length))?;
        (self.length, self.header_in_doubt) = (length, false);
        Ok(())
    }

    /// Takes back a header that failed. Until then, the entry that it may cover has to stay whole.
    fn settle_header(&mut self) -> io::Result<()> {
        if self.header_in_doubt {
            write_through(&mut *self.file, 0, &header(self.length))?;
            self.header_in_doubt = false;
        }
        Ok(())
    }
}

fn header(length: u64) -> String {
    line(&format!("{length:020}"))
}

fn line(text: &str) -> String {
    format!("{} {text}\n", checksum(text))
}

/// The text of a line that is as it was written.
fn checked(line: &[u8]) -> Option<&str> {
    let (stored, text) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    (stored == checksum(text)).then_some(text)
}

fn checksum(text: &str) -> String {
    format!("{:08x}", crc_fast::crc32_iscsi(text.as_bytes()))
}
