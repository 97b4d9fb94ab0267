//! A record on its way into a topic.
//!
//! Its key is found and its schema applied while the source deserializes it. So the source hears of a misfit, and reports
//! it with its file and line.

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use vltava::codec::{Codec, CodecError, Destination, DynamicType, Input, Json};
use vltava::{Codable, Stream, Text, Topic};

use crate::failure::{Exit, Failure, Result};
use crate::records::encode::Datum;
use crate::records::json;

/// Serde has no way to hand a type anything at run time, and a process has only one run.
static RECIPE: OnceLock<Recipe> = OnceLock::new();

/// How a source's JSON makes a key and a value.
#[derive(Default)]
pub(super) struct Recipe {
    /// The field that has the key.
    pub(super) key: Option<String>,
    pub(super) schema: Option<DynamicType>,
}

/// `F` is the form that the source has it in, and chooses how it is deserialized.
pub(super) struct Entry<F = Json> {
    key: Option<Text>,
    value: Datum,
    form: PhantomData<fn() -> F>,
}

impl Recipe {
    /// Has all entries made by this from now on.
    pub(super) fn adopt(self) {
        RECIPE.get_or_init(|| self);
    }

    pub(super) fn adopted() -> &'static Self {
        RECIPE.get_or_init(Self::default)
    }

    pub(super) fn entry<F>(&self, json: Box<str>) -> Result<Entry<F>> {
        let key = self.key.as_deref().map(|field| key_in(&json, field)).transpose()?;
        let value = match &self.schema {
            Some(schema) => Datum::Typed(schema.value(&json::parse_exactly(&json)?)?.into()),
            None => Datum::Bytes(json.into_boxed_bytes().into()),
        };
        Ok(Entry::new(key, value))
    }
}

impl<F> Entry<F> {
    pub(super) fn new(key: Option<Text>, value: Datum) -> Self {
        Self { key, value, form: PhantomData }
    }

    pub(super) fn into_parts(self) -> (Option<Text>, Datum) {
        (self.key, self.value)
    }
}

/// Ends a source's stream in a topic.
pub(super) fn send<K: 'static, F: 'static>(entries: Stream<K, Entry<F>>, topic: &str) {
    entries.map(|_, entry| entry.into_parts()).to(&Topic::new(topic));
}

fn key_in(object: &str, field: &str) -> Result<Text> {
    let found = serde_json::Deserializer::from_str(object).deserialize_map(Member(field)).ok().flatten();
    match found.ok_or_else(|| lacks_key(field))?.get() {
        "null" => key_of("", field),
        json => key_of(&as_key(json)?, field),
    }
}

/// A string loses its quotes.
pub(super) fn as_key(json: &str) -> Result<Text> {
    match json.as_bytes().first() {
        Some(b'"') => json::parse(json),
        Some(b'{' | b'[') => Ok(json::compact(json).into()),
        _ => Ok(json.into()),
    }
}

/// Records that have nothing there would all share one key, and replace each other in a table.
pub(super) fn key_of(text: &str, field: &str) -> Result<Text> {
    match text.trim() {
        "" => Err(Exit::BadData.because(format_args!("the key's field, `{field}`, is empty"))),
        _ => Ok(text.into()),
    }
}

pub(super) fn lacks_key(field: &str) -> Failure {
    Exit::BadData.because(format_args!("it lacks the key's field, `{field}`"))
}

/// Finds one member of an object, and builds none of the others.
struct Member<'a>(&'a str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(name) = members.next_key::<Text>()? {
            match name == self.0 {
                true => found = Some(members.next_value()?),
                false => drop(members.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        Recipe::adopted().entry(Box::<RawValue>::deserialize(json)?.into()).map_err(de::Error::custom)
    }
}

/// For the dead letter of an entry that its topic will not take.
#[derive(Default)]
pub(super) struct EntryCodec;

impl<F: 'static> Codable for Entry<F> {
    type Codec = EntryCodec;
}

impl<F> Codec<Entry<F>> for EntryCodec {
    fn encode(&self, entry: &Entry<F>, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        match &entry.value {
            Datum::Bytes(json) => out.extend_from_slice(json),
            Datum::Typed(value) => out.extend(value.to_string().bytes()),
        }
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Entry<F>, CodecError> {
        Recipe::adopted().entry(str::from_utf8(input.bytes())?.into()).map_err(CodecError::new)
    }
}
