//! The two traits, and what a codec is told.

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use vltava_wire::records::{Headers, share};

use crate::CodecError;
#[cfg(feature = "registry")]
use crate::registry::Schemas;

/// A type with a codec of its own, which topics and stores use unless they are given another.
///
/// With the `json` feature, a serde type opts in with one line:
/// `impl Codable for Order { type Codec = Json; }`
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no codec, so it cannot be written to a topic or a store",
    label = "needs a codec",
    note = "for a serde type, add `impl Codable for {Self} {{ type Codec = Json; }}`",
    note = "or give this topic or store its codecs with `with_codecs`"
)]
pub trait Codable: Sized + 'static {
    /// The codec.
    type Codec: Codec<Self> + Default;
}

/// Turns a `T` into bytes and back. Only [`Codec::encode`] and [`Codec::decode`] need writing.
///
/// ```
/// use vltava_codec::{Codec, CodecError, Destination, Input};
///
/// /// Numbers as decimal text.
/// struct Decimal;
///
/// impl Codec<i64> for Decimal {
///     fn encode(&self, value: &i64, out: &mut Vec<u8>, _: &mut Destination) -> Result<(), CodecError> {
///         Ok(out.extend(value.to_string().bytes()))
///     }
///
///     fn decode(&self, input: &Input) -> Result<i64, CodecError> {
///         Ok(str::from_utf8(input.bytes())?.parse()?)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(message = "`{Self}` is not a codec for `{T}`")]
pub trait Codec<T>: Send + Sync + 'static {
    /// Appends the value's bytes to `out`. Equal keys must give equal bytes.
    fn encode(&self, value: &T, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError>;

    /// Reads a value.
    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError>;

    /// The value that a null stands for, if the type has one.
    fn null(&self) -> Option<T> {
        None
    }

    /// Whether the value is written as a null.
    fn is_null(&self, _value: &T) -> bool {
        false
    }

    /// The value's bytes, if it holds them as they are. This spares a copy.
    fn as_bytes<'a>(&self, _value: &'a T) -> Option<&'a [u8]> {
        None
    }

    /// The memory that the value points to, if that is cheap to tell. A cache otherwise goes by its encoded size.
    fn weight(&self, value: &T) -> Option<usize> {
        self.as_bytes(value).map(<[u8]>::len)
    }

    /// The part of a key's bytes that decides its partition in a user's topic.
    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        bytes
    }

    /// A name for the way that it writes values. State that was written under one name is not read under another.
    ///
    /// By default it is the name of the codec's type, so a codec that is renamed should keep its old name here.
    fn format(&self) -> String {
        let paths = type_name::<Self>().split_inclusive(['<', '>', '(', ')', ',', ' ']);
        paths.filter_map(|path| path.rsplit("::").next()).collect()
    }

    /// As [`Codec::format`], for keys. A key is found by its bytes, so it can change in fewer ways than a value.
    fn key_format(&self) -> String {
        self.format()
    }

    /// The value's bytes or a null, by way of `scratch` if need be.
    #[doc(hidden)]
    #[inline]
    fn write<'a>(
        &self,
        value: &'a T,
        scratch: &'a mut Vec<u8>,
        to: &mut Destination<'_>,
    ) -> Result<Option<&'a [u8]>, CodecError> {
        if self.is_null(value) {
            return Ok(None);
        }
        if let Some(bytes) = self.as_bytes(value) {
            return Ok(Some(bytes));
        }
        scratch.clear();
        self.encode(value, scratch, to)?;
        Ok(Some(scratch))
    }

    /// The value of some bytes or of a null.
    #[doc(hidden)]
    #[inline]
    fn read(&self, bytes: Option<&[u8]>, from: &Input<'_>) -> Result<T, CodecError> {
        match bytes {
            Some(bytes) => self.decode(&from.with_bytes(bytes)),
            None => self.null().ok_or_else(|| unexpected_null(from.part, type_name::<T>())),
        }
    }
}

impl<T: 'static> Codec<T> for Arc<dyn Codec<T>> {
    fn encode(&self, value: &T, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        (**self).encode(value, out, to)
    }

    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        (**self).decode(input)
    }

    fn null(&self) -> Option<T> {
        (**self).null()
    }

    fn is_null(&self, value: &T) -> bool {
        (**self).is_null(value)
    }

    fn as_bytes<'a>(&self, value: &'a T) -> Option<&'a [u8]> {
        (**self).as_bytes(value)
    }

    fn weight(&self, value: &T) -> Option<usize> {
        (**self).weight(value)
    }

    fn placed_by<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        (**self).placed_by(bytes)
    }

    fn format(&self) -> String {
        (**self).format()
    }

    fn key_format(&self) -> String {
        (**self).key_format()
    }
}

#[cold]
fn unexpected_null(part: Part, type_name: &str) -> CodecError {
    let name =
        if type_name.contains(['<', '(']) { type_name } else { type_name.rsplit("::").next().unwrap_or(type_name) };
    CodecError::new(format_args!(
        "it is null; declare the {part} as `Option<{name}>` to allow that, or as `()` to ignore it"
    ))
}

/// Which half of a record is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// The key.
    Key,
    /// The value.
    Value,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Key { "key" } else { "value" })
    }
}

/// Bytes to decode, and where they came from.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    bytes: &'a [u8],
    buffer: &'a Bytes,
    topic: &'a str,
    part: Part,
    headers: &'a Headers,
    #[cfg(feature = "registry")]
    pub(crate) schemas: &'a Schemas,
}

impl<'a> Input<'a> {
    /// All of `buffer`, as one part of a record of `topic`.
    #[inline]
    pub fn new(buffer: &'a Bytes, topic: &'a str, part: Part, headers: &'a Headers) -> Self {
        Self {
            bytes: buffer,
            buffer,
            topic,
            part,
            headers,
            #[cfg(feature = "registry")]
            schemas: Schemas::none(),
        }
    }

    /// Gives codecs a registry to ask.
    #[cfg(feature = "registry")]
    #[doc(hidden)]
    #[inline]
    pub fn with_schemas(self, schemas: &'a Schemas) -> Self {
        Self { schemas, ..self }
    }

    /// Other bytes from the same place, such as one field of these.
    #[inline]
    pub fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Input<'b>
    where
        'a: 'b,
    {
        Input { bytes, ..*self }
    }

    /// The bytes.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The bytes, without copying them. They keep the whole fetched buffer alive.
    #[inline]
    pub fn share(&self) -> Bytes {
        share(self.bytes, self.buffer)
    }

    /// The topic; for a store, its changelog.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Whether these are a key's bytes or a value's.
    pub fn part(&self) -> Part {
        self.part
    }

    /// The record's headers. A store keeps none.
    pub fn headers(&self) -> &'a Headers {
        self.headers
    }
}

/// Where encoded bytes will go.
#[derive(Debug)]
pub struct Destination<'a> {
    topic: &'a str,
    part: Part,
    headers: &'a mut Headers,
    /// Where in tuples: a decimal digit from 1 for each that is being written, outermost first.
    pub(crate) field: u32,
    #[cfg(feature = "registry")]
    pub(crate) schemas: &'a Schemas,
}

impl<'a> Destination<'a> {
    /// One part of a record for `topic`.
    #[inline]
    pub fn new(topic: &'a str, part: Part, headers: &'a mut Headers) -> Self {
        Self {
            topic,
            part,
            headers,
            field: 0,
            #[cfg(feature = "registry")]
            schemas: Schemas::none(),
        }
    }

    /// Gives codecs a registry to ask.
    #[cfg(feature = "registry")]
    #[doc(hidden)]
    #[inline]
    pub fn with_schemas(self, schemas: &'a Schemas) -> Self {
        Self { schemas, ..self }
    }

    /// The topic; for a store, its changelog.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Whether a key is being written or a value.
    pub fn part(&self) -> Part {
        self.part
    }

    /// The record's headers, which the codec may add to. A store keeps none.
    pub fn headers(&mut self) -> &mut Headers {
        self.headers
    }
}
