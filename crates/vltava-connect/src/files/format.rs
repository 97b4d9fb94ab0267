//! What the source asks of a format.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A stretch of a file, from where the last record ended.
pub(super) struct Chunk<'a> {
    pub(super) bytes: &'a [u8],
    /// Whether nothing follows, so that a last record needs no line break.
    pub(super) is_final: bool,
}

/// What a format finds, with where in the chunk it lies.
pub(super) trait Findings<V> {
    fn record(&mut self, value: V);
    fn bad(&mut self, at: std::ops::Range<usize>, why: String);
}

/// Something that stops a whole file from being read, and where in the chunk it begins.
pub(super) struct Unreadable(pub(super) usize, pub(super) String);

pub(super) trait Format: Send + Sync + 'static {
    type Value;
    /// What it has learnt from a file's beginning. It is stored with the position.
    type Layout: Clone + Default + Serialize + DeserializeOwned;

    /// Reads the whole records at the chunk's front, and says how many bytes they took.
    fn parse(
        &self,
        chunk: Chunk<'_>,
        layout: &mut Self::Layout,
        findings: &mut impl Findings<Self::Value>,
    ) -> Result<usize, Unreadable>;
}

/// The line breaks in `bytes`, of any of the three kinds.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

impl Chunk<'_> {
    /// Its bytes, but for a last carriage return that a line feed may yet follow.
    pub(super) fn certain(&self) -> &[u8] {
        self.bytes.strip_suffix(b"\r").filter(|_| !self.is_final).unwrap_or(self.bytes)
    }
}
