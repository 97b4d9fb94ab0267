//! What finds the records in a stretch of text.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A stretch of a file, from where the last record ended.
pub(in crate::files) struct Chunk<'a> {
    pub(in crate::files) bytes: &'a [u8],
    /// Whether nothing follows, so that a last record needs no line break.
    pub(in crate::files) is_final: bool,
}

/// What a parser finds, with where in the chunk it lies.
pub(in crate::files) trait Parsed<V> {
    fn record(&mut self, value: V);
    fn bad(&mut self, at: std::ops::Range<usize>, why: String);
}

/// Something that stops a whole file from being read, and where in the chunk it begins.
pub(in crate::files) struct Unreadable(pub(in crate::files) usize, pub(in crate::files) String);

pub(in crate::files) trait Parser: Send + Sync + 'static {
    type Value;
    /// What it has learnt from a file's beginning. It is stored with the position.
    type Header: Clone + Default + Serialize + DeserializeOwned;

    /// Reads the whole records at the chunk's front, and says how many bytes they took.
    fn parse(
        &self,
        chunk: Chunk<'_>,
        header: &mut Self::Header,
        parsed: &mut impl Parsed<Self::Value>,
    ) -> Result<usize, Unreadable>;
}

/// The line breaks in `bytes`, of any of the three kinds.
pub(in crate::files) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// Where the next line begins, after one that ends at `end`.
pub(in crate::files) fn past_break(bytes: &[u8], end: usize) -> usize {
    bytes.len().min(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

impl Chunk<'_> {
    /// Its bytes, but for a last carriage return that a line feed may yet follow.
    pub(in crate::files) fn certain(&self) -> &[u8] {
        self.bytes.strip_suffix(b"\r").filter(|_| !self.is_final).unwrap_or(self.bytes)
    }

    /// Its bytes, but for a last line that may yet grow.
    pub(in crate::files) fn whole_lines(&self) -> &[u8] {
        let bytes = self.certain();
        if self.is_final { bytes } else { &bytes[..memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)] }
    }
}
