//! Formats of text: read in chunks, with their lines counted.

pub(super) mod csv;
pub(super) mod lines;
mod parser;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::parser::{Chunk, Parsed, Parser, Unreadable, count_lines, past_break};
use super::format::{Findings, Format, Input, Place, Step, Trouble};
use super::progress::{Progress, read_at};

const CHUNK_BYTES: u64 = 128 << 10;

/// Kafka would by default refuse a longer one anyway.
const LONGEST_RECORD: u64 = 1 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Textual<P>(pub(super) P);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Layout<H> {
    header: H,
    /// Whether the offset lies within a line that was too long.
    is_skipping: bool,
    /// Whether the last record was taken before its line break had come.
    is_unterminated: bool,
}

impl<P: Parser> Format for Textual<P> {
    type Value = P::Value;
    type Layout = Layout<P::Header>;
    type Reader = Vec<u8>;

    fn step(
        &self,
        bytes: &mut Vec<u8>,
        input: &mut Input,
        progress: &mut Progress<Self::Layout>,
        findings: &mut impl Findings<P::Value>,
    ) -> Result<Step, Trouble> {
        let (left, mut wanted) = (input.length.saturating_sub(progress.offset), CHUNK_BYTES);
        loop {
            bytes.clear();
            read_at(&mut input.file, progress.offset, wanted.min(left), bytes)?;
            let is_whole = bytes.len() as u64 == left;
            let is_final = is_whole && input.is_settled;
            match self.parse(Chunk { bytes, is_final }, progress, findings)? {
                0 if left == 0 || is_final => return Ok(Step::Finished),
                0 if is_whole || (bytes.len() as u64) < wanted => return Ok(Step::Incomplete),
                0 => wanted *= 2,
                taken => {
                    progress.offset += taken as u64;
                    progress.passed += count_lines(&bytes[..taken]);
                    return Ok(Step::Took);
                }
            }
        }
    }
}

impl<P: Parser> Textual<P> {
    /// Passes on the whole records at the chunk's front, and says how many bytes they took.
    fn parse(
        &self,
        chunk: Chunk<'_>,
        Progress { path, offset, passed, layout, .. }: &mut Progress<Layout<P::Header>>,
        findings: &mut impl Findings<P::Value>,
    ) -> Result<usize, Trouble> {
        let bytes = chunk.bytes;
        if *offset == 0 && (bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff")) {
            return Err(Trouble::unreadable("it is in UTF-16; save it as UTF-8"));
        }
        if *offset == 0 && bytes.starts_with(BYTE_ORDER_MARK) {
            return Ok(BYTE_ORDER_MARK.len());
        }
        if layout.is_skipping {
            let end = memchr::memchr2(b'\n', b'\r', chunk.certain());
            layout.is_skipping = end.is_none();
            return Ok(end.map_or(chunk.certain().len(), |end| past_break(bytes, end)));
        }
        if let (true, [first, ..]) = (layout.is_unterminated, chunk.certain()) {
            layout.is_unterminated = false;
            if b"\r\n".contains(first) {
                return Ok(past_break(bytes, 0));
            }
            tracing::warn!("{path} line {} has grown since it was read, so its rest is a line of its own", *passed + 1);
        }
        let is_final = chunk.is_final;
        let mut numbered = Numbered { findings, bytes, counted: (0, *passed) };
        match self.0.parse(chunk, &mut layout.header, &mut numbered) {
            Err(Unreadable(at, why)) => Err(Trouble::Unreadable(numbered.line_at(at), why)),
            Ok(0) if bytes.len() as u64 >= LONGEST_RECORD => {
                numbered.bad(0..bytes.len(), format!("it is longer than {LONGEST_RECORD} bytes"));
                layout.is_skipping = true;
                Ok(bytes.len() - usize::from(bytes.ends_with(b"\r")))
            }
            Ok(taken) => {
                layout.is_unterminated |= is_final && taken > 0 && !b"\r\n".contains(&bytes[taken - 1]);
                Ok(taken)
            }
        }
    }
}

/// Turns places in a chunk into the numbers of lines.
struct Numbered<'a, F> {
    findings: &'a mut F,
    bytes: &'a [u8],
    /// A place in the bytes, and how many lines of the file lie before it.
    counted: (usize, u64),
}

impl<F> Numbered<'_, F> {
    fn line_at(&mut self, at: usize) -> Place {
        self.counted = (at, self.counted.1 + count_lines(&self.bytes[self.counted.0..at]));
        Place::Line(self.counted.1 + 1)
    }
}

impl<V, F: Findings<V>> Parsed<V> for Numbered<'_, F> {
    fn record(&mut self, value: V) {
        self.findings.record(value);
    }

    fn bad(&mut self, at: Range<usize>, why: String) {
        let line = self.line_at(at.start);
        self.findings.bad(line, &self.bytes[at], why);
    }
}
