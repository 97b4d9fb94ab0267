//! What each schema language provides.

use serde_json::Value;

use super::{Schema, SchemaKind, Shape};
use crate::{CodecError, Input};

/// A language that can carry a `T` in a registry's framing. Its methods see the bytes after the schema's id.
///
/// Readers and writers are made once for each schema and kept, so they should do there all the work that they can.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot carry `{T}`",
    note = "the type needs `HasSchema`, and serde's two traits for Avro and JSON, or `prost::Message` for Protobuf"
)]
pub trait Format<T>: Send + Sync + 'static {
    /// The language.
    const KIND: SchemaKind;
    /// How to read what was written in one schema.
    type Reader: Send + Sync + 'static;
    /// How to write in one schema.
    type Writer: Send + Sync + 'static;

    /// The type's own schema, checked, and the full name of its record if it has one.
    fn own() -> Result<(Schema, Option<String>), CodecError>;

    /// Plans the reading of what was written in `written`, which is in this language.
    fn reader(written: &Schema) -> Result<Self::Reader, CodecError>;

    /// Plans the writing of values in `registered`: the type's own schema, or the latest of a subject.
    fn writer(registered: &Schema) -> Result<Self::Writer, CodecError>;

    /// Reads a value.
    fn read(reader: &Self::Reader, input: &Input<'_>) -> Result<T, CodecError>;

    /// Appends a value's bytes.
    fn write(writer: &Self::Writer, value: &T, out: &mut Vec<u8>) -> Result<(), CodecError>;
}

/// What can be done with a schema when no type is known.
pub(crate) trait Language {
    /// See [`Schema::normalized`].
    fn normalize(&self, schema: &Schema) -> Result<String, CodecError>;

    /// See [`Schema::obstacles_to_reading`].
    fn obstacles(&self, reader: &Schema, written: &Schema) -> Result<Vec<String>, CodecError>;

    /// Parts the bytes after a schema's id into a selector, which says which of its types is meant, and the body.
    #[cfg_attr(not(feature = "registry"), allow(dead_code, reason = "only the framing has selectors"))]
    fn split<'a>(&self, framed: &'a [u8]) -> Result<(&'a [u8], &'a [u8]), CodecError> {
        Ok((&[], framed))
    }

    /// For the type that `selector` picks; without one, the schema's message, or else its first.
    fn transcoder(&self, schema: &Schema, selector: Option<&[u8]>) -> Result<Box<dyn Transcoder>, CodecError>;
}

/// Turns the bodies of one type of one schema into plain JSON, and back.
pub(crate) trait Transcoder: Send + Sync {
    /// The full name of the record, if it has one.
    fn name(&self) -> Option<&str>;

    /// See [`DynamicType::shape`](crate::DynamicType::shape).
    fn shape(&self) -> Shape;

    /// What [`Language::split`] would find before a body of this type.
    #[cfg_attr(not(feature = "registry"), allow(dead_code, reason = "only the framing has selectors"))]
    fn selector(&self) -> &[u8] {
        &[]
    }

    /// Appends compact JSON text, with the fields in the schema's order.
    fn write_json(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError>;

    /// Appends a body.
    fn write_body(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), CodecError>;
}

impl SchemaKind {
    pub(crate) fn language(self) -> Result<&'static dyn Language, CodecError> {
        match self {
            #[cfg(feature = "avro")]
            Self::Avro => Ok(&crate::Avro),
            #[cfg(feature = "protobuf")]
            Self::Protobuf => Ok(&crate::Protobuf),
            #[cfg(feature = "json-schema")]
            Self::Json => Ok(&crate::Json),
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            _ => {
                let feature = if self == Self::Json { "json-schema".into() } else { self.name().to_lowercase() };
                Err(CodecError::new(format_args!("{self} needs the cargo feature `{feature}`")))
            }
        }
    }
}
