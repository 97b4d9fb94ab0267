//! Codecs put to work on one topic.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytes::Bytes;
use vltava_codec::registry::Schemas;
use vltava_codec::{Codable, Codec, CodecError, Destination, Input, Nullable, Part};
use vltava_state::Span;
use vltava_wire::records::RawRecord;

use crate::error::Stage;
use crate::{Error, ErrorKind, Headers, Record, Result};

/// A key's codec and a value's.
pub(crate) struct Codecs<K, V> {
    pub(crate) key: Arc<dyn Codec<K>>,
    pub(crate) value: Arc<dyn Codec<V>>,
}

impl<K: 'static, V: 'static> Codecs<K, V> {
    pub(crate) fn new(key: impl Codec<K>, value: impl Codec<V>) -> Self {
        Self { key: Arc::new(key), value: Arc::new(value) }
    }

    pub(crate) fn of_types() -> Self
    where
        K: Codable,
        V: Codable,
    {
        Self::new(K::Codec::default(), V::Codec::default())
    }

    /// The same codecs, to read a table with: `None` is a missing key or a deletion.
    pub(crate) fn nullable(&self) -> Codecs<Option<K>, Option<V>> {
        Codecs::new(TableKey(self.key.clone()), Nullable(self.value.clone()))
    }

    /// The same codecs, with room for a table's deletions.
    pub(crate) fn with_deletes(&self) -> Codecs<K, Option<V>> {
        Codecs { key: self.key.clone(), value: Arc::new(Nullable(self.value.clone())) }
    }

    pub(crate) fn bind(&self, topic: &Arc<str>, schemas: &Schemas) -> RecordCoder<K, V> {
        RecordCoder {
            key: Coder::new(&self.key, topic, Part::Key, schemas),
            value: Coder::new(&self.value, topic, Part::Value, schemas),
        }
    }
}

impl<K, V> Clone for Codecs<K, V> {
    fn clone(&self) -> Self {
        Self { key: self.key.clone(), value: self.value.clone() }
    }
}

/// Reads a null as a missing key, unless the key is `()`, which is written as a null.
struct TableKey<K>(Arc<dyn Codec<K>>);

impl<K: 'static> Codec<Option<K>> for TableKey<K> {
    fn encode(&self, key: &Option<K>, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        key.as_ref().map_or(Ok(()), |key| self.0.encode(key, out, to))
    }

    fn decode(&self, input: &Input<'_>) -> Result<Option<K>, CodecError> {
        self.0.decode(input).map(Some)
    }

    fn null(&self) -> Option<Option<K>> {
        Some(self.0.null().filter(|key| !is_absent(&*self.0, key)))
    }
}

/// Whether a value is `None`, which operators treat as Java treats a null. `()` is written as a null too, but it is a
/// value like any other: it can be counted, stored and grouped by.
#[inline]
pub(crate) fn is_absent<T: 'static>(codec: &dyn Codec<T>, value: &T) -> bool {
    size_of::<T>() != 0 && codec.is_null(value)
}

/// One codec for one part of one topic's records, with a buffer that it reuses.
pub(crate) struct Coder<T> {
    codec: Arc<dyn Codec<T>>,
    topic: Arc<str>,
    part: Part,
    schemas: Schemas,
    scratch: Vec<u8>,
}

impl<T: 'static> Coder<T> {
    pub(crate) fn new(codec: &Arc<dyn Codec<T>>, topic: &Arc<str>, part: Part, schemas: &Schemas) -> Self {
        Self { codec: codec.clone(), topic: topic.clone(), part, schemas: schemas.clone(), scratch: Vec::new() }
    }

    #[inline]
    pub(crate) fn is_absent(&self, value: &T) -> bool {
        is_absent(&*self.codec, value)
    }

    /// The memory that a value points to, or failing that, its encoded size.
    #[inline]
    pub(crate) fn weigh(&mut self, value: &T) -> Result<usize> {
        match self.codec.weight(value) {
            Some(weight) => Ok(weight),
            None => Ok(self.encode(value, &mut Headers::new())?.map_or(0, <[u8]>::len)),
        }
    }

    /// Copies a value by way of its bytes, which asks no `Clone` of the user.
    #[inline]
    pub(crate) fn copy(&self, value: &T, scratch: &mut Vec<u8>) -> Result<T> {
        let mut headers = Headers::new();
        let mut to = Destination::new(&self.topic, self.part, &mut headers).with_schemas(&self.schemas);
        let bytes = encode(&*self.codec, value, scratch, &mut to)?;
        self.decode_copy(bytes.unwrap_or_default())
    }

    #[inline]
    pub(crate) fn encode<'a>(&'a mut self, value: &'a T, headers: &mut Headers) -> Result<Option<&'a [u8]>> {
        let Self { codec, topic, part, schemas, scratch } = self;
        encode(&**codec, value, scratch, &mut Destination::new(topic, *part, headers).with_schemas(schemas))
    }

    /// Encodes for the library's own topics and stores, where only an [absent](is_absent) value is a null.
    #[inline]
    pub(crate) fn encode_internal<'a>(&'a mut self, value: &'a T, headers: &mut Headers) -> Result<Option<&'a [u8]>> {
        Ok(self.encode(value, headers)?.or((size_of::<T>() == 0).then_some(&[])))
    }

    /// Encodes a row's value, which a deleted row lacks.
    #[inline]
    pub(crate) fn encode_row<'a>(&'a mut self, value: Option<&'a T>) -> Result<Option<&'a [u8]>> {
        value.map_or(Ok(None), |value| self.encode_internal(value, &mut Headers::new()))
    }

    /// Encodes a key that a store is asked for.
    #[inline]
    pub(crate) fn encode_key<'a>(&'a mut self, key: &'a T) -> Result<&'a [u8]> {
        self.encode_internal(key, &mut Headers::new())?
            .ok_or_else(|| Error::new(ErrorKind::Codec, "a store's key cannot be null").during(Stage::Processing))
    }

    pub(crate) fn encode_range(&mut self, keys: &impl RangeBounds<T>) -> Result<Span> {
        let mut encode = |bound: Bound<&T>| -> Result<_> {
            Ok(match bound {
                Bound::Included(key) => Bound::Included(self.encode_key(key)?.into()),
                Bound::Excluded(key) => Bound::Excluded(self.encode_key(key)?.into()),
                Bound::Unbounded => Bound::Unbounded,
            })
        };
        Ok((encode(keys.start_bound())?, encode(keys.end_bound())?))
    }

    /// A copy of what [`Coder::encode_internal`] gives, for operators that hold records as bytes.
    pub(crate) fn encode_owned(&mut self, value: &T) -> Result<Option<Bytes>> {
        Ok(self.encode_internal(value, &mut Headers::new())?.map(Bytes::copy_from_slice))
    }

    #[inline]
    pub(crate) fn decode(&self, bytes: Option<&[u8]>, buffer: &Bytes, headers: &Headers) -> Result<T> {
        let input = Input::new(buffer, &self.topic, self.part, headers).with_schemas(&self.schemas);
        Codec::read(&*self.codec, bytes, &input).map_err(|cause| self.undecodable(&cause))
    }

    /// Decodes what a store holds. `bytes` is shared, not copied, if it lies in `buffer`.
    pub(crate) fn decode_stored(&self, bytes: &[u8], buffer: &Bytes) -> Result<T> {
        let headers = Headers::new();
        let input = Input::new(buffer, &self.topic, self.part, &headers).with_schemas(&self.schemas);
        self.codec.read(Some(bytes), &input).map_err(|cause| {
            let Self { part, topic, .. } = self;
            Error::of_codec(ErrorKind::Codec, format_args!("decode a stored {part} (topic `{topic}`)"), &cause)
        })
    }

    /// Decodes what a store holds in bytes that cannot be shared.
    #[inline]
    pub(crate) fn decode_copy(&self, bytes: &[u8]) -> Result<T> {
        static NOTHING: Bytes = Bytes::new();
        self.decode_stored(bytes, &NOTHING)
    }

    #[cold]
    fn undecodable(&self, cause: &CodecError) -> Error {
        Error::of_codec(ErrorKind::BadRecord, format_args!("decode the {}", self.part), cause)
    }
}

#[inline]
fn encode<'a, T: 'static>(
    codec: &dyn Codec<T>,
    value: &'a T,
    scratch: &'a mut Vec<u8>,
    to: &mut Destination<'_>,
) -> Result<Option<&'a [u8]>> {
    #[cold]
    fn unencodable(to: &Destination<'_>, cause: &CodecError) -> Error {
        Error::of_codec(ErrorKind::Codec, format_args!("encode a {} for topic `{}`", to.part(), to.topic()), cause)
            .during(Stage::Processing)
    }
    codec.write(value, scratch, to).map_err(|cause| unencodable(to, &cause))
}

impl<T> Clone for Coder<T> {
    fn clone(&self) -> Self {
        let Self { codec, topic, part, schemas, .. } = self;
        Self { codec: codec.clone(), topic: topic.clone(), part: *part, schemas: schemas.clone(), scratch: Vec::new() }
    }
}

/// Both coders of one topic.
pub(crate) struct RecordCoder<K, V> {
    pub(crate) key: Coder<K>,
    pub(crate) value: Coder<V>,
}

impl<K: 'static, V: 'static> RecordCoder<K, V> {
    /// Decodes a record that lies in `buffer`.
    #[inline(always)]
    pub(crate) fn decode(&self, raw: &RawRecord<'_>, buffer: &Bytes) -> Result<Record<K, V>> {
        let headers = Headers::from_wire(raw.headers, buffer);
        let (key, value) =
            (self.key.decode(raw.key, buffer, &headers)?, self.value.decode(raw.value, buffer, &headers)?);
        Ok(Record { key, value, timestamp: raw.timestamp, headers })
    }

    #[inline]
    pub(crate) fn encode<'a>(&'a mut self, record: &'a mut Record<K, V>) -> Result<RawRecord<'a>> {
        let key = self.key.encode(&record.key, &mut record.headers)?;
        let value = self.value.encode(&record.value, &mut record.headers)?;
        Ok(RawRecord { timestamp: record.timestamp, key, value, headers: record.headers.as_wire() })
    }
}
