//! A record's headers.

use std::fmt;

use bytes::Bytes;

use crate::varint;

/// A record's headers: names with optional values, in order. A name may repeat.
///
/// They stay in their wire form, so headers that only pass through cost no allocation.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Headers(Option<Bytes>);

impl Headers {
    /// No headers.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The headers of a [`RawRecord`](super::RawRecord), sharing `buffer` if they lie in it.
    #[doc(hidden)]
    #[inline]
    pub fn from_wire(wire: &[u8], buffer: &Bytes) -> Self {
        Self((!wire.is_empty()).then(|| super::share(wire, buffer)))
    }

    /// The form that a [`RawRecord`](super::RawRecord) takes.
    #[doc(hidden)]
    #[inline]
    pub fn as_wire(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        let mut wire = self.as_wire();
        let count = varint::read(&mut wire).unwrap_or(0);
        (0..count).map_while(move |_| read_header(&mut wire))
    }

    /// The value of the last header called `name`, unless there is none or it is null.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|(found, _)| *found == name).last()?.1
    }

    /// Adds a header after the others.
    pub fn push(&mut self, name: &str, value: impl AsRef<[u8]>) {
        *self = self.iter().chain([(name, Some(value.as_ref()))]).collect();
    }

    /// Removes every header called `name`.
    pub fn remove(&mut self, name: &str) {
        *self = self.iter().filter(|(found, _)| *found != name).collect();
    }
}

impl<'a> FromIterator<(&'a str, Option<&'a [u8]>)> for Headers {
    fn from_iter<I: IntoIterator<Item = (&'a str, Option<&'a [u8]>)>>(headers: I) -> Self {
        let headers: Vec<_> = headers.into_iter().collect();
        let mut wire = Vec::new();
        varint::write(&mut wire, headers.len() as i64);
        for (name, value) in &headers {
            varint::write_bytes(&mut wire, Some(name.as_bytes()));
            varint::write_bytes(&mut wire, *value);
        }
        Self((!headers.is_empty()).then(|| wire.into()))
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(name, value)| (name, value.map(Bytes::copy_from_slice)))).finish()
    }
}

/// Gives `wire` back if it is exactly a count and that many headers.
pub(super) fn check(wire: &[u8]) -> Option<&[u8]> {
    let mut rest = wire;
    let count = u64::try_from(varint::read(&mut rest)?).ok()?;
    for _ in 0..count {
        varint::read_bytes(&mut rest)??;
        varint::read_bytes(&mut rest)?;
    }
    rest.is_empty().then_some(if count == 0 { &[] } else { wire })
}

fn read_header<'a>(wire: &mut &'a [u8]) -> Option<(&'a str, Option<&'a [u8]>)> {
    // Brokers accept names that are not UTF-8, and such a name must not stop a partition.
    let name = str::from_utf8(varint::read_bytes(wire)??).unwrap_or("\u{fffd}");
    Some((name, varint::read_bytes(wire)?))
}
