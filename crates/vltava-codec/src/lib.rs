//! Turns keys and values into bytes and back.
//!
//! A [`Codec`] does it for one type, and [`Codable`] names a type's own codec. Numbers, text and UUIDs have the bytes
//! of Java's serializers. Codecs never see a null: one becomes `None` where the type is an `Option`, and is an error
//! elsewhere.

#[cfg(feature = "avro")]
mod avro;
mod builtin;
mod codec;
#[cfg(feature = "schema")]
mod dynamic;
mod error;
#[cfg(any(feature = "avro", feature = "protobuf"))]
mod fault;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json-schema")]
mod json_schema;
mod nullable;
#[cfg(feature = "protobuf")]
mod protobuf;
#[cfg(feature = "registry")]
pub mod registry;
#[cfg(feature = "schema")]
mod schema;
mod text;
mod tuple;

#[cfg(feature = "avro")]
pub use avro::{Avro, AvroBlocks};
pub use builtin::Builtin;
pub use codec::{Codable, Codec, Destination, Input, Part};
#[cfg(feature = "schema")]
pub use dynamic::{Dynamic, DynamicType};
pub use error::CodecError;
#[cfg(feature = "json")]
pub use json::Json;
pub use nullable::Nullable;
#[cfg(feature = "protobuf")]
pub use protobuf::Protobuf;
#[cfg(feature = "registry")]
pub use registry::framing::{AnyFormat, Registered};
#[cfg(feature = "schema")]
pub use schema::{Format, HasSchema, Schema, SchemaKind, Shape};
pub use text::{Separator, Split, Text};
pub use tuple::Tuple;
pub use vltava_wire::records::Headers;
