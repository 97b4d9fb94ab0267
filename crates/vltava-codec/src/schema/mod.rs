//! Schemas as text, and what can be asked of one in any language.

mod language;
mod shape;

use std::fmt;
use std::sync::Arc;

pub use language::Format;
#[cfg(any(feature = "avro", feature = "json-schema", feature = "protobuf"))]
pub(crate) use language::Language;
pub(crate) use language::Transcoder;
pub use shape::Shape;
#[cfg(any(feature = "avro", feature = "json-schema", feature = "protobuf"))]
pub(crate) use shape::Unfolding;

use crate::CodecError;

/// The language that a [`Schema`] is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SchemaKind {
    /// Apache Avro.
    Avro,
    /// Protocol Buffers, `proto2` or `proto3`.
    Protobuf,
    /// JSON Schema.
    Json,
}

impl SchemaKind {
    /// Its name in a registry's API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::Json => "JSON",
        }
    }

    /// The kind that a registry's API calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Avro, Self::Protobuf, Self::Json].into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for SchemaKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON Schema",
        })
    }
}

/// A schema's text, with the schemas that it refers to. It is parsed when it is used. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Schema {
    kind: SchemaKind,
    text: Arc<str>,
    references: Arc<[(String, Schema)]>,
    message: Option<Arc<str>>,
}

/// A type whose values have a schema.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no schema, which this codec needs",
    note = "add `impl HasSchema for {Self} {{ fn schema() -> Schema {{ Schema::avro(include_str!(\"…\")) }} }}`"
)]
pub trait HasSchema {
    /// The schema that values are written in, and read into.
    fn schema() -> Schema;
}

impl Schema {
    /// A schema in any language.
    pub fn new(kind: SchemaKind, text: &str) -> Self {
        Self { kind, text: text.trim_start_matches('\u{feff}').into(), references: [].into(), message: None }
    }

    /// The text of an `.avsc` file.
    pub fn avro(text: &str) -> Self {
        Self::new(SchemaKind::Avro, text)
    }

    /// The text of a `.proto` file, or its descriptor in Base64.
    pub fn protobuf(text: &str) -> Self {
        Self::new(SchemaKind::Protobuf, text)
    }

    /// The text of a JSON Schema.
    pub fn json(text: &str) -> Self {
        Self::new(SchemaKind::Json, text)
    }

    /// Adds a schema that this one refers to: by its full name in Avro, by the path of an `import` in Protobuf, and by
    /// the target of a `$ref` in JSON Schema.
    #[must_use]
    pub fn with_reference(self, name: &str, schema: Schema) -> Self {
        Self { references: self.references.iter().cloned().chain([(name.into(), schema)]).collect(), ..self }
    }

    /// Says which message of a Protobuf file is meant, such as `Order` or `shop.Order.Line`.
    #[must_use]
    pub fn with_message(self, name: &str) -> Self {
        Self { message: Some(name.into()), ..self }
    }

    /// Its language.
    pub fn kind(&self) -> SchemaKind {
        self.kind
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The schemas that it refers to directly, with their names.
    pub fn references(&self) -> impl Iterator<Item = (&str, &Schema)> {
        self.references.iter().map(|(name, schema)| (name.as_str(), schema))
    }

    /// The message that [`Schema::with_message`] chose.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// Checks the schema, and gives a text for it that does not depend on how it was laid out.
    pub fn normalized(&self) -> Result<String, CodecError> {
        self.kind.language()?.normalize(self)
    }

    /// A short name for all that it says, which is the same in every release.
    pub(crate) fn fingerprint(&self) -> String {
        let text = self.normalized().unwrap_or_else(|_| self.text.to_string());
        let references = self.references().map(|(_, schema)| schema.fingerprint());
        let all = String::from_iter([text].into_iter().chain(references));
        format!("{:08x}", vltava_wire::murmur2(all.as_bytes()))
    }

    /// Why data that was written in `written` might not be readable in this schema. Each reason names a field.
    pub fn obstacles_to_reading(&self, written: &Schema) -> Result<Vec<String>, CodecError> {
        if self.kind != written.kind {
            return Ok(vec![format!("one schema is {}, and the other {}", self.kind, written.kind)]);
        }
        self.kind.language()?.obstacles(self, written)
    }
}
