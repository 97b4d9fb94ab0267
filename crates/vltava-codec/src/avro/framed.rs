//! Avro in a registry's framing, with a type and without one.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cursor::read_long;
use super::resolve::Plan;
use super::schema::{Kind, Model, Rigor, normalize};
use super::{Avro, append, de, json, output, own, ser};
use crate::fault::Result;
use crate::schema::{Language, Transcoder, Unfolding};
use crate::{CodecError, Format, HasSchema, Input, Schema, SchemaKind, Shape};

/// A type's own schema, one from the registry, and the way from whichever is written to the other.
pub struct Bridge {
    own: &'static Model,
    registered: Model,
    plan: Option<Plan>,
}

impl<T: HasSchema + Serialize + DeserializeOwned + 'static> Format<T> for Avro {
    const KIND: SchemaKind = SchemaKind::Avro;
    type Reader = Bridge;
    type Writer = Bridge;

    fn own() -> Result<(Schema, Option<String>), CodecError> {
        Ok((T::schema(), own::model::<T>()?.record_name().map(String::from)))
    }

    fn reader(written: &Schema) -> Result<Bridge, CodecError> {
        let (own, registered) = (own::model::<T>()?, Model::parse(written, Rigor::Lenient)?);
        Ok(Bridge { plan: Plan::between(&registered, own)?, own, registered })
    }

    fn writer(registered: &Schema) -> Result<Bridge, CodecError> {
        let (own, registered) = (own::model::<T>()?, Model::parse(registered, Rigor::Lenient)?);
        Ok(Bridge { plan: Plan::between(own, &registered)?, own, registered })
    }

    #[inline]
    fn read(Bridge { own, registered, plan }: &Bridge, input: &Input<'_>) -> Result<T, CodecError> {
        let mut bytes = read_body(registered, input.bytes());
        if let Some(plan) = plan {
            let mut translated = Vec::with_capacity(bytes.len() + 64);
            plan.translate(registered, &bytes, &mut translated)?;
            bytes = translated.into();
        }
        Ok(de::read(own, &bytes)?)
    }

    #[inline]
    fn write(Bridge { own, registered, plan }: &Bridge, value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        write_body(registered, out, |out| {
            let start = out.len();
            ser::write(own, value, out)?;
            plan.as_ref().map_or(Ok(()), |plan| plan.translate(own, &out.split_off(start), out))
        })
    }
}

/// Confluent's serializers write a value whose whole schema is `bytes` without its length. This puts it back.
#[inline]
pub(super) fn read_body<'a>(model: &Model, body: &'a [u8]) -> Cow<'a, [u8]> {
    let Kind::Bytes = model.root().kind else { return body.into() };
    let mut bytes = Vec::with_capacity(body.len() + 5);
    output::with_length(body, &mut bytes);
    bytes.into()
}

/// The reverse of [`read_body`].
#[inline]
fn write_body(
    model: &Model,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<(), CodecError> {
    append(out, |out| {
        let start = out.len();
        write(out)?;
        if let Kind::Bytes = model.root().kind {
            let length = read_long(&mut &out[start..])? as usize;
            out.drain(start..out.len() - length);
        }
        Ok(())
    })
}

impl Language for Avro {
    fn normalize(&self, schema: &Schema) -> Result<String, CodecError> {
        Ok(normalize(schema)?)
    }

    fn obstacles(&self, reader: &Schema, written: &Schema) -> Result<Vec<String>, CodecError> {
        let plan = Plan::between(&Model::parse(written, Rigor::Lenient)?, &Model::parse(reader, Rigor::Lenient)?)?;
        Ok(plan.iter().flat_map(Plan::obstacles).map(ToString::to_string).collect())
    }

    fn transcoder(&self, schema: &Schema, _: Option<&[u8]>) -> Result<Box<dyn Transcoder>, CodecError> {
        Ok(Box::new(Model::parse(schema, Rigor::Lenient)?))
    }
}

impl Transcoder for Model {
    fn name(&self) -> Option<&str> {
        self.record_name()
    }

    fn shape(&self) -> Shape {
        self.shape_of(self.root(), &mut Unfolding::default())
    }

    fn write_json(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError> {
        append(out, |out| json::print(self, &read_body(self, body), out))
    }

    fn write_body(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), CodecError> {
        write_body(self, out, |out| json::write(self, value, out))
    }
}
