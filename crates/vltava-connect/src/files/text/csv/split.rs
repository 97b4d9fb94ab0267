//! Cuts a chunk into rows, and leaves alone a last one that may not be whole.

use std::iter::{once, repeat_n};
use std::ops::Range;

use csv::ByteRecord;
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::files::text::parser::{Chunk, Unreadable, past_break};

pub(super) struct Row {
    pub(super) cells: ByteRecord,
    /// Where it lies in the chunk, without its line break.
    pub(super) at: Range<usize>,
}

pub(super) struct Splitter<'a> {
    bytes: &'a [u8],
    is_final: bool,
    reader: Reader,
    taken: usize,
    /// The row's cells end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(chunk: &'a Chunk<'_>, delimiter: u8) -> Self {
        let (bytes, reader) = (chunk.certain(), ReaderBuilder::new().delimiter(delimiter).build());
        Self { bytes, is_final: chunk.is_final, reader, taken: 0, text: vec![0; bytes.len() + 2], ends: vec![0; 64] }
    }

    /// How many bytes lie before the next row.
    pub(super) fn taken(&self) -> usize {
        self.taken
    }

    /// The next row that has anything in it.
    pub(super) fn next(&mut self) -> Result<Option<Row>, Unreadable> {
        loop {
            self.taken += self.bytes[self.taken..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let Some((end, count)) = self.read()? else { return Ok(None) };
            let starts = [0].into_iter().chain(self.ends.iter().copied());
            let cells =
                ByteRecord::from_iter(starts.zip(&self.ends[..count]).map(|(start, &end)| &self.text[start..end]));
            let at = self.taken..end;
            if has_swallowed_rows(&self.bytes[at.clone()], &cells) {
                return Err(Unreadable(at.start, "a quote is left open, and takes in the lines after it".into()));
            }
            self.taken = past_break(self.bytes, end);
            if cells.iter().any(|cell| !cell.trim_ascii().is_empty()) {
                return Ok(Some(Row { cells, at }));
            }
        }
    }

    /// Where the next row ends, and how many cells it has.
    fn read(&mut self) -> Result<Option<(usize, usize)>, Unreadable> {
        let (mut at, mut written, mut count) = (self.taken, 0, 0);
        while self.taken < self.bytes.len() {
            // At the very end, a line break shows whether a quote is still open.
            let input = match &self.bytes[at.min(self.bytes.len())..] {
                [] if at > self.bytes.len() => return Err(Unreadable(self.taken, "a quote is never closed".into())),
                [] if self.is_final => b"\n",
                [] => break,
                rest => rest,
            };
            let (outcome, read, wrote, ended) =
                self.reader.read_record(input, &mut self.text[written..], &mut self.ends[count..]);
            (at, written, count) = (at + read, written + wrote, count + ended);
            match outcome {
                ReadRecordResult::Record => return Ok(Some((at - 1, count))),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::OutputFull | ReadRecordResult::End => {}
            }
        }
        Ok(None)
    }
}

/// Whether a cell has several lines only because a stray quote has met another, which is not where a cell ends.
fn has_swallowed_rows(text: &[u8], cells: &ByteRecord) -> bool {
    let has_break = |bytes: &[u8]| memchr::memchr2(b'\n', b'\r', bytes).is_some();
    let is_quoted_whole = |cell: &[u8]| {
        let doubled = cell.iter().flat_map(|&byte| repeat_n(byte, 1 + usize::from(byte == b'"')));
        memchr::memmem::find(text, &Vec::from_iter(once(b'"').chain(doubled).chain(once(b'"')))).is_some()
    };
    has_break(text) && !cells.iter().filter(|cell| has_break(cell)).all(is_quoted_whole)
}
