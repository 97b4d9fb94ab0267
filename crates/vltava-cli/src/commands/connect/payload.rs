//! A key or a value on its way out of a topic. Sinks see it as JSON.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use vltava::codec::{AnyFormat, Codec, CodecError, Destination, Dynamic, Input, Part, Registered};
use vltava::{Bytes, Codable, Text, Topic};

use crate::records::json;

pub(super) struct Payload {
    /// For its dead letter.
    bytes: Bytes,
    content: Content,
}

enum Content {
    Text(Text),
    /// With the value that it shows, if that has a schema.
    Json(Box<RawValue>, Option<Box<Dynamic>>),
}

#[derive(Clone, Copy)]
pub(super) struct PayloadCodec {
    pub(super) has_registry: bool,
    /// Whether plain JSON too is taken as text.
    pub(super) is_verbatim: bool,
}

impl Payload {
    pub(super) fn typed(&self) -> Option<&Dynamic> {
        if let Content::Json(_, typed) = &self.content { typed.as_deref() } else { None }
    }
}

impl AsRef<str> for Payload {
    fn as_ref(&self) -> &str {
        match &self.content {
            Content::Text(text) => text,
            Content::Json(json, _) => json.get(),
        }
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Text(text) => text.serialize(serializer),
            Content::Json(json, _) => json.serialize(serializer),
        }
    }
}

impl PayloadCodec {
    /// For a sink that writes no keys, and so must not fail on one.
    pub(super) fn values_of(self, topic: &str) -> Topic<Option<Bytes>, Payload> {
        Topic::with_codecs(topic, <Option<Bytes> as Codable>::Codec::default(), self)
    }

    pub(super) fn changes_of(self, topic: &str) -> Topic<Payload, Option<Payload>> {
        Topic::with_codecs(topic, self, self).with_deletes()
    }

    fn content(&self, input: &Input<'_>) -> Result<Content, CodecError> {
        if input.bytes().starts_with(&[0]) {
            if !self.has_registry {
                return Err(CodecError::new("it begins with a zero byte, as one with a schema does; give --registry"));
            }
            let typed: Dynamic = Registered(AnyFormat).decode(input)?;
            return Ok(Content::Json(RawValue::from_string(typed.to_string())?, Some(typed.into())));
        }
        let text = str::from_utf8(input.bytes()).map_err(|_| CodecError::new("it is neither JSON nor text"))?;
        // A key such as `null` is that very word.
        let may_be_json = !self.is_verbatim && (input.part() == Part::Value || json::is_compound(text));
        let json = may_be_json.then(|| serde_json::from_str(text).ok()).flatten();
        Ok(json.map_or_else(|| Content::Text(text.into()), |json| Content::Json(json, None)))
    }
}

impl Codec<Payload> for PayloadCodec {
    fn encode(&self, payload: &Payload, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        out.extend_from_slice(&payload.bytes);
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Payload, CodecError> {
        Ok(Payload { bytes: input.share(), content: self.content(input)? })
    }

    /// The usual complaint of a null is for someone who can change the type.
    fn read(&self, bytes: Option<&[u8]>, from: &Input<'_>) -> Result<Payload, CodecError> {
        match (bytes, from.part()) {
            (Some(bytes), _) => self.decode(&from.with_bytes(bytes)),
            (None, Part::Key) => Err(CodecError::new("it is null, and --mirror finds a row by its key")),
            (None, Part::Value) => Err(CodecError::new("it is a tombstone, which only PostgreSQL's --mirror acts on")),
        }
    }
}
