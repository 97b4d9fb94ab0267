//! Records, read where they lie.

use bytes::Bytes;

use super::BatchHeader;
use crate::{Error, Result, varint};

/// A record whose key, value and headers are borrowed bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RawRecord<'a> {
    /// Milliseconds since the Unix epoch.
    pub timestamp: i64,
    /// The key, or `None` for a null.
    pub key: Option<&'a [u8]>,
    /// The value, or `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// The headers as [`Headers::as_wire`](super::Headers::as_wire) gives them: empty if there are none.
    pub headers: &'a [u8],
}

/// The uncompressed records of one batch, and a place among them.
#[derive(Clone, Debug)]
pub struct Records {
    header: BatchHeader,
    body: Bytes,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    read_bytes: usize,
    unread_records: i32,
}

impl Records {
    pub(super) fn new(header: BatchHeader, body: Bytes) -> Self {
        Self { header, body, place: Place { read_bytes: 0, unread_records: header.count } }
    }

    /// The batch's header.
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// The size of the uncompressed body.
    pub fn size(&self) -> usize {
        self.body.len()
    }

    /// Copies the body out of the response that it arrived in, so that the response can be freed.
    pub fn detach(&mut self) {
        self.body = Bytes::copy_from_slice(&self.body);
    }

    /// Reads on from where the last reader stopped.
    #[inline]
    pub fn reader(&mut self) -> RecordReader<'_> {
        let rest = self.body.get(self.place.read_bytes..).unwrap_or_default();
        RecordReader { header: &self.header, body: &self.body, place: &mut self.place, rest }
    }

    /// The keys of the records that have yet to be read, as far as those are well formed.
    #[inline]
    pub fn coming_keys(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let mut rest = self.body.get(self.place.read_bytes..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (_attributes, mut fields) = varint::read_bytes(&mut rest)??.split_first()?;
            let (_timestamp, _offset) = (varint::read(&mut fields)?, varint::read(&mut fields)?);
            varint::read_bytes(&mut fields)
        })
    }

    /// Goes back, so that the record at `offset` is the next one again.
    pub fn rewind_to(&mut self, offset: i64) -> Result<()> {
        *self = Self::new(self.header, self.body.clone());
        self.skip_to(offset)
    }

    /// Passes over the records below `offset`. A fetch returns whole batches, wherever in one it asked to start.
    pub fn skip_to(&mut self, offset: i64) -> Result<()> {
        if offset > self.header.base_offset {
            let mut reader = self.reader();
            while reader.next_if(|found, _| found < offset)?.is_some() {}
        }
        Ok(())
    }
}

/// Yields each record of a batch with its offset.
#[derive(Debug)]
pub struct RecordReader<'a> {
    header: &'a BatchHeader,
    body: &'a Bytes,
    place: &'a mut Place,
    rest: &'a [u8],
}

impl<'a> RecordReader<'a> {
    /// The buffer that the records lie in, for [`Bytes::slice_ref`].
    pub fn buffer(&self) -> &'a Bytes {
        self.body
    }

    /// Whether every record has been taken.
    pub fn is_done(&self) -> bool {
        self.place.unread_records == 0
    }

    /// Takes the next record and its offset, if there is one and `wanted` says so.
    #[inline(always)]
    pub fn next_if(
        &mut self,
        wanted: impl FnOnce(i64, &RawRecord<'a>) -> bool,
    ) -> Result<Option<(i64, RawRecord<'a>)>> {
        if self.is_done() {
            return if self.rest.is_empty() { Ok(None) } else { Err(malformed("a batch has bytes after its records")) };
        }
        let mut rest = self.rest;
        let Some((offset, record)) = parse(self.header, &mut rest) else {
            return Err(malformed("a record's lengths do not fit its batch"));
        };
        if !wanted(offset, &record) {
            return Ok(None);
        }
        self.rest = rest;
        *self.place = Place { read_bytes: self.body.len() - rest.len(), unread_records: self.place.unread_records - 1 };
        Ok(Some((offset, record)))
    }

    /// Takes the next record and its offset, if there is one.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(i64, RawRecord<'a>)>> {
        self.next_if(|_, _| true)
    }
}

#[cold]
fn malformed(problem: &'static str) -> Error {
    Error::Malformed(problem)
}

#[inline(always)]
fn parse<'a>(header: &BatchHeader, input: &mut &'a [u8]) -> Option<(i64, RawRecord<'a>)> {
    let (_attributes, mut fields) = varint::read_bytes(input)??.split_first()?;
    let created = header.base_timestamp.wrapping_add(varint::read(&mut fields)?);
    let offset_delta =
        varint::read(&mut fields).filter(|delta| (0..=header.last_offset_delta.into()).contains(delta))?;
    let (key, value) = (varint::read_bytes(&mut fields)?, varint::read_bytes(&mut fields)?);
    let headers = if let [0] = fields { &[] } else { super::headers::check(fields)? };
    let timestamp = if header.is(BatchHeader::LOG_APPEND_TIME) { header.max_timestamp } else { created };
    Some((header.base_offset.saturating_add(offset_delta), RawRecord { timestamp, key, value, headers }))
}
