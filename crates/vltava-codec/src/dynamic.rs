//! Values whose schema is known only at run time.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::schema::Transcoder;
use crate::{Codec, CodecError, Destination, Input, Schema, Shape};

/// A value in any format, together with its type, seen as plain JSON. It displays as compact JSON.
///
/// It keeps the bytes that it was read from, so it loses nothing on its way through a store or a topic.
#[derive(Clone)]
pub struct Dynamic {
    pub(crate) of: DynamicType,
    pub(crate) body: Bytes,
    /// This has the fields in the schema's order, which `json` may not.
    text: Arc<str>,
    json: Value,
}

/// A schema that is ready for [`Dynamic`] values. It is also their codec where they have no framing. Clones are cheap.
#[derive(Clone)]
pub struct DynamicType {
    pub(crate) schema: Schema,
    pub(crate) transcoder: Arc<dyn Transcoder>,
    /// A subject that is known to have it, and its id.
    #[cfg(feature = "registry")]
    pub(crate) registered: Option<(Arc<str>, u32)>,
}

impl DynamicType {
    /// Fails if the schema is invalid, or its language's feature is off.
    pub fn new(schema: &Schema) -> Result<Self, CodecError> {
        Self::selected(schema, None)
    }

    pub(crate) fn selected(schema: &Schema, selector: Option<&[u8]>) -> Result<Self, CodecError> {
        Ok(Self {
            schema: schema.clone(),
            transcoder: schema.kind().language()?.transcoder(schema, selector)?.into(),
            #[cfg(feature = "registry")]
            registered: None,
        })
    }

    /// Its schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The full name of its record or message, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.transcoder.name()
    }

    /// What its values are, in the same terms for every language.
    #[doc(hidden)]
    pub fn shape(&self) -> Shape {
        self.transcoder.shape()
    }

    /// The value that `json` stands for. If that does not fit the schema, the error names the field.
    pub fn value(&self, json: &Value) -> Result<Dynamic, CodecError> {
        let mut body = Vec::new();
        self.transcoder.write_body(json, &mut body)?;
        self.value_of(body.into())
    }

    pub(crate) fn value_of(&self, body: Bytes) -> Result<Dynamic, CodecError> {
        let mut text = Vec::with_capacity(2 * body.len());
        self.transcoder.write_json(&body, &mut text)?;
        let text = str::from_utf8(&text)?;
        Ok(Dynamic { of: self.clone(), body, json: serde_json::from_str(text)?, text: text.into() })
    }
}

impl Dynamic {
    /// Its fields, as in `order.json()["cents"].as_i64()`.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Its type, which can make a changed copy.
    pub fn dynamic_type(&self) -> &DynamicType {
        &self.of
    }

    /// A tree of JSON takes several times the memory of its text.
    pub(crate) fn weight(&self) -> usize {
        self.body.len() + 8 * self.text.len()
    }
}

impl Codec<Dynamic> for DynamicType {
    fn encode(&self, value: &Dynamic, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        if value.of != *self {
            return self.transcoder.write_body(&value.json, out);
        }
        out.extend_from_slice(&value.body);
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Dynamic, CodecError> {
        self.value_of(Bytes::copy_from_slice(input.bytes()))
    }

    fn weight(&self, value: &Dynamic) -> Option<usize> {
        Some(value.weight())
    }

    /// Of the three, only Avro cannot be read without the schema that it was written in.
    fn format(&self) -> String {
        match self.schema.kind() {
            crate::SchemaKind::Avro => format!("dynamic-avro/{}", self.schema.fingerprint()),
            kind => kind.name().to_lowercase(),
        }
    }
}

impl PartialEq for DynamicType {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.transcoder, &other.transcoder) || self.name() == other.name() && self.schema == other.schema
    }
}

impl Eq for DynamicType {}

impl PartialEq for Dynamic {
    fn eq(&self, other: &Self) -> bool {
        self.body == other.body && self.of == other.of
    }
}

impl Eq for Dynamic {}

/// As its plain JSON, with the fields in the schema's order.
impl Serialize for Dynamic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(&mut serde_json::Deserializer::from_str(&self.text), serializer)
    }
}

impl fmt::Debug for DynamicType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynamicType").field("kind", &self.schema.kind()).field("name", &self.name()).finish()
    }
}

impl fmt::Display for Dynamic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Dynamic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
