//! Windows, keys that carry one, and Java's bytes for those.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use vltava_codec::{Codable, Codec, CodecError, Destination, Input};

use crate::time::millis;

/// A stretch of time. A tumbling or hopping window excludes its end; a sliding window or a session includes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    /// Milliseconds since the Unix epoch.
    pub start: i64,
    /// Milliseconds since the Unix epoch.
    pub end: i64,
}

impl Window {
    /// The window with these bounds.
    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    pub(crate) fn of_size(start: i64, size_ms: i64) -> Self {
        Self { start, end: start.saturating_add(size_ms) }
    }
}

/// The key of a windowed aggregation's result. It displays as `key@start/end`.
///
/// Its own codec writes what Java's `SessionWindowedSerde` does, which suits every kind of window. For the bytes of
/// `TimeWindowedSerde`, give the topic a [`TimeWindowed`] codec. Either way, the partition follows from the key alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Windowed<K> {
    /// The records' key.
    pub key: K,
    /// Their window.
    pub window: Window,
}

impl<K> Windowed<K> {
    /// A key in a window.
    pub const fn new(key: K, window: Window) -> Self {
        Self { key, window }
    }
}

impl<K: fmt::Display> fmt::Display for Windowed<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}/{}", self.key, self.window.start, self.window.end)
    }
}

impl<K: Codable> Codable for Windowed<K> {
    type Codec = SessionWindowed<K::Codec>;
}

/// A [`Windowed`] key as the key, the window's end and its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionWindowed<C>(pub C);

impl<K, C: Codec<K>> Codec<Windowed<K>> for SessionWindowed<C> {
    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        self.0.encode(&value.key, out, to)?;
        RowKey::<K>::push_suffix(out, value.window, None);
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Windowed<K>, CodecError> {
        let (key, window) = window_of(input.bytes(), None).ok_or_else(too_short)?;
        Ok(Windowed { key: self.0.decode(&input.with_bytes(key))?, window })
    }

    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[..bytes.len().saturating_sub(16)]
    }

    fn format(&self) -> String {
        format!("windowed({})", self.0.key_format())
    }
}

/// A [`Windowed`] key as the key and the window's start. The end follows from the size.
#[derive(Clone, Copy, Debug)]
pub struct TimeWindowed<C> {
    key: C,
    size_ms: i64,
}

impl<C> TimeWindowed<C> {
    /// For windows of this size, and keys with this codec.
    pub fn new(key: C, size: Duration) -> Self {
        Self { key, size_ms: millis(size) }
    }
}

impl<K, C: Codec<K>> Codec<Windowed<K>> for TimeWindowed<C> {
    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        self.key.encode(&value.key, out, to)?;
        out.extend_from_slice(&value.window.start.to_be_bytes());
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Windowed<K>, CodecError> {
        let (key, start) = input.bytes().split_last_chunk().ok_or_else(too_short)?;
        let window = Window::of_size(i64::from_be_bytes(*start), self.size_ms);
        Ok(Windowed { key: self.key.decode(&input.with_bytes(key))?, window })
    }

    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[..bytes.len().saturating_sub(8)]
    }

    fn format(&self) -> String {
        format!("windowed({},{}ms)", self.key.key_format(), self.size_ms)
    }
}

/// A [`Windowed`] key as a store and its changelog have it. Windows, unlike sessions, end in a sequence number.
pub(crate) struct RowKey<K> {
    key: Arc<dyn Codec<K>>,
    size_ms: Option<i64>,
}

impl<K: 'static> RowKey<K> {
    pub(crate) fn codec(key: &Arc<dyn Codec<K>>, size_ms: Option<i64>) -> Arc<dyn Codec<Windowed<K>>> {
        Arc::new(Self { key: key.clone(), size_ms })
    }
}

impl<K> RowKey<K> {
    /// What follows the key: a window's start and `sequence`, or without one, a session's end and start.
    #[inline]
    pub(crate) fn push_suffix(out: &mut Vec<u8>, window: Window, sequence: Option<i32>) {
        if sequence.is_none() {
            out.extend_from_slice(&window.end.to_be_bytes());
        }
        out.extend_from_slice(&window.start.to_be_bytes());
        if let Some(sequence) = sequence {
            out.extend_from_slice(&sequence.to_be_bytes());
        }
    }
}

impl<K: 'static> Codec<Windowed<K>> for RowKey<K> {
    fn encode(&self, value: &Windowed<K>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        self.key.encode(&value.key, out, to)?;
        Self::push_suffix(out, value.window, self.size_ms.map(|_| 0));
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Windowed<K>, CodecError> {
        let (key, window) = window_of(input.bytes(), self.size_ms).ok_or_else(too_short)?;
        Ok(Windowed { key: self.key.decode(&input.with_bytes(key))?, window })
    }

    fn format(&self) -> String {
        format!("row({})", self.key.key_format())
    }
}

/// Splits a row's key into the user's key and the window. `size_ms` is `None` for a session.
pub(crate) fn window_of(row: &[u8], size_ms: Option<i64>) -> Option<(&[u8], Window)> {
    let row = if size_ms.is_some() { row.split_last_chunk::<4>()?.0 } else { row };
    let (rest, start) = row.split_last_chunk().map(|(rest, start)| (rest, i64::from_be_bytes(*start)))?;
    match size_ms {
        Some(size_ms) => Some((rest, Window::of_size(start, size_ms))),
        None => rest.split_last_chunk().map(|(key, end)| (key, Window::new(start, i64::from_be_bytes(*end)))),
    }
}

fn too_short() -> CodecError {
    CodecError::new("it is too short to end in a window")
}
