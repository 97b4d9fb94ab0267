//! Batches as they lie in a segment.
//!
//! An *entry* is a checksum of a batch's header, then the batch as Kafka's protocol has it. Kafka's own checksum leaves
//! out the base offset, the length and the leader epoch. With both, every byte is covered, and a length can be trusted
//! before the bytes that it counts are read.

use std::path::PathBuf;

use bytes::{Buf, Bytes};
use vltava_host::File;
use vltava_wire::frame::MAX_FRAME_BYTES;
use vltava_wire::records::{Batch, BatchHeader, Batches};

use super::Location;
use super::segment::{Mark, Segment};
use crate::error::{At, Error, Result};
use crate::files::checksum;
use crate::limits;

const CHECK_SIZE: usize = 4;
const FRONT_SIZE: usize = CHECK_SIZE + BatchHeader::SIZE;
const READ_AHEAD: usize = 64 << 10;

/// Compaction can make a batch larger than it arrived, but not by this much.
const LARGEST_BATCH: usize = 2 * MAX_FRAME_BYTES;

pub(super) fn encode(header: &BatchHeader, body: &[u8]) -> Vec<u8> {
    let header = header.write(body);
    [&checksum(&header)[..], &header, body].concat()
}

/// The front of an entry, checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Front {
    pub(super) header: BatchHeader,
    pub(super) batch_size: usize,
}

impl Front {
    fn read(entry: &[u8]) -> Option<Self> {
        let (stored, header) = entry.get(..FRONT_SIZE)?.split_first_chunk()?;
        let (parsed, batch_size) = BatchHeader::read(header).ok()??;
        (checksum(header) == *stored && batch_size <= LARGEST_BATCH).then_some(Self { header: parsed, batch_size })
    }

    pub(super) fn entry_size(&self) -> usize {
        CHECK_SIZE + self.batch_size
    }
}

/// Walks over a segment's entries, and checks each before it is used.
pub(super) struct Scanner<'a> {
    location: &'a Location,
    path: PathBuf,
    file: Box<dyn File>,
    size: u64,
    position: u64,
    /// The lowest offset that the entry at `position` may have.
    offset: i64,
    /// Bytes of the file from `position` on.
    buffer: Bytes,
}

impl<'a> Scanner<'a> {
    /// Reads `segment` from `mark` to the segment's size.
    pub(super) fn new(location: &'a Location, segment: &Segment, mark: Mark) -> Result<Self> {
        let path = location.segment(segment.base_offset);
        let file = location.files.open(&path)?;
        let Mark { position, offset, .. } = mark;
        Ok(Self { location, path, file, size: segment.size, position, offset, buffer: Bytes::new() })
    }

    /// Reads whatever the file holds after the part that `segment` describes.
    pub(super) fn beyond(location: &'a Location, segment: &Segment) -> Result<Self> {
        let mut scanner = Self::new(location, segment, segment.end_mark())?;
        scanner.size = scanner.file.size().at(&scanner.path)?;
        Ok(scanner)
    }

    /// The front of the next entry, or `None` at the end.
    pub(super) fn peek(&mut self) -> Result<Option<Front>> {
        if self.position >= self.size {
            return Ok(None);
        }
        self.fill(FRONT_SIZE)?;
        match Front::read(&self.buffer) {
            Some(front) if front.header.base_offset >= self.offset => Ok(Some(front)),
            Some(_) => Err(self.damage("a batch's offsets are out of order")),
            None => Err(self.damage("a batch's header fails its checksum")),
        }
    }

    /// Moves past the entry that was peeked at.
    pub(super) fn skip(&mut self, front: Front) {
        self.buffer.advance(front.entry_size().min(self.buffer.len()));
        self.position += front.entry_size() as u64;
        self.offset = front.header.next_offset();
    }

    /// Takes the batch that was peeked at.
    pub(super) fn take(&mut self, front: Front) -> Result<Batch> {
        self.fill(front.entry_size())?;
        let batch = whole_batch(&self.buffer).ok_or_else(|| self.damage("a batch fails its checksum"))?;
        self.skip(front);
        Ok(batch)
    }

    pub(super) fn next(&mut self) -> Result<Option<Batch>> {
        self.peek()?.map(|front| self.take(front)).transpose()
    }

    /// Whether the entry that could not be read is what an interrupted write leaves: nothing after it is whole, and
    /// it is not itself a whole batch with damage at its front.
    pub(super) fn is_torn(&mut self) -> Result<bool> {
        let rest = self.size - self.position;
        if rest > limits::SEGMENT_BYTES + LARGEST_BATCH as u64 {
            return Ok(false);
        }
        self.fill(rest as usize)?;
        let after = match Front::read(&self.buffer) {
            Some(front) if front.header.base_offset < self.offset => return Ok(false),
            Some(front) => front.entry_size(),
            None if has_sound_records(&self.buffer) => return Ok(false),
            None => 1,
        };
        Ok(!self.buffer.windows(FRONT_SIZE).skip(after).any(|window| Front::read(window).is_some()))
    }

    pub(super) fn damage(&self, reason: impl ToString) -> Error {
        self.location.damage(&self.path, self.position, self.offset, reason)
    }

    fn fill(&mut self, wanted: usize) -> Result<()> {
        if self.buffer.len() >= wanted {
            return Ok(());
        }
        let rest = usize::try_from(self.size - self.position).unwrap_or(usize::MAX);
        if wanted > rest {
            return Err(self.damage("a batch is cut short"));
        }
        let mut buffer = vec![0; wanted.max(READ_AHEAD).min(rest)];
        match self.file.read_at(self.position, &mut buffer) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(self.damage("the file has shrunk")),
            outcome => outcome.at(&self.path),
        }?;
        self.buffer = buffer.into();
        Ok(())
    }
}

fn whole_batch(entry: &Bytes) -> Option<Batch> {
    Batches::new(entry.slice(CHECK_SIZE..)).next()?.ok().filter(|batch| batch.verify().is_ok())
}

/// Whether Kafka's checksum, which comes 17 bytes into a batch, holds for all the rest of `entry`.
fn has_sound_records(entry: &[u8]) -> bool {
    let checked = entry.get(CHECK_SIZE + 17..).and_then(<[u8]>::split_first_chunk);
    entry.len() >= FRONT_SIZE && checked.is_some_and(|(stored, rest)| checksum(rest) == *stored)
}
