//! Confluent's framing: a zero byte, the schema's id in 32 bits, and then the value.

use std::any::type_name;
use std::marker::PhantomData;

use bytes::Bytes;

use super::Error;
use super::error::Cause;
use super::schemas::misfit;
use crate::{Codable, Codec, CodecError, Destination, Dynamic, DynamicType, Format, Input, Part, Schema};

const MAGIC: u8 = 0;

/// A format in Confluent's framing, with its schemas in the registry that `schema.registry.url` names.
///
/// `F` is `Avro`, `Protobuf` or `Json`, for a type that [has a schema](crate::HasSchema). Each record is read by the
/// schema that it was written in, so a type can change while its old values stay in topics and stores.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registered<F>(pub F);

/// The format of [`Dynamic`] values in [`Registered`]: whichever each record's schema has.
#[derive(Clone, Copy, Debug, Default)]
pub struct AnyFormat;

impl Codable for Dynamic {
    type Codec = Registered<AnyFormat>;
}

/// How to read one id as a `T`, or why that cannot be done.
struct Reading<T, F: Format<T>> {
    id: u32,
    reader: Result<F::Reader, String>,
    of: PhantomData<fn() -> T>,
}

/// How to write to one part of one topic.
struct Writing<W> {
    topic: String,
    part: Part,
    field: u32,
    id: u32,
    writer: W,
}

impl<W> Writing<W> {
    #[inline]
    fn is_for(&self, to: &Destination<'_>) -> bool {
        self.part == to.part() && self.field == to.field && self.topic == to.topic()
    }

    #[inline]
    fn begin(&self, out: &mut Vec<u8>) {
        let [a, b, c, d] = self.id.to_be_bytes();
        out.extend_from_slice(&[MAGIC, a, b, c, d]);
    }
}

/// Two types may have writers of the same type.
struct Typed<T, F: Format<T>>(F::Writer, PhantomData<fn() -> T>);

impl<T: 'static, F: Format<T>> Codec<T> for Registered<F> {
    fn encode(&self, value: &T, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        let make = || {
            let (own, record) = own_schema::<T, F>()?;
            let subject = to.schemas.subject(to, record.as_deref())?;
            let (id, schema) = to.schemas.chosen(&subject, &own)?;
            let writer = Typed::<T, F>(F::writer(&schema).map_err(|why| misfit(&subject, why))?, PhantomData);
            Ok(Writing { topic: to.topic().into(), part: to.part(), field: to.field, id, writer })
        };
        let writing = to.schemas.plan((to.topic(), to.part()), |writing: &Writing<_>| writing.is_for(to), make)?;
        writing.begin(out);
        F::write(&writing.writer.0, value, out)
    }

    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        let (id, rest) = unframe(input.bytes())?;
        let make = || {
            own_schema::<T, F>()?;
            let written = input.schemas.written(id)?;
            let reader = match written.kind() {
                kind if kind == F::KIND => F::reader(&written).map_err(|why| why.to_string()),
                kind => Err(format!("it is {kind}, and not {}", F::KIND)),
            };
            Ok(Reading::<T, F> { id, reader, of: PhantomData })
        };
        match &input.schemas.plan(id, |reading: &Reading<T, F>| reading.id == id, make)?.reader {
            Ok(reader) => F::read(reader, &input.with_bytes(rest)),
            Err(why) => Err(CodecError::new(format_args!("schema {id} does not fit `{}`: {why}", type_name::<T>()))),
        }
    }

    fn format(&self) -> String {
        format!("registered({})", F::KIND.name().to_lowercase())
    }

    /// Another schema has another id, and so makes another key.
    fn key_format(&self) -> String {
        let fingerprint = F::own().map_or("invalid".into(), |(own, _)| own.fingerprint());
        format!("registered({}/{fingerprint})", F::KIND.name().to_lowercase())
    }
}

/// A fault in it is the program's, and no record's.
fn own_schema<T, F: Format<T>>() -> Result<(Schema, Option<String>), Error> {
    F::own().map_err(|why| Error::new(Cause::Lasting, format_args!("the schema of `{}`: {why}", type_name::<T>())))
}

/// One of the types of one schema.
struct Selection {
    id: u32,
    selector: Vec<u8>,
    of: DynamicType,
}

impl Codec<Dynamic> for Registered<AnyFormat> {
    fn encode(&self, value: &Dynamic, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        let own = &value.of;
        // The writer is the value's type, and the one that it is written in.
        let make = || {
            let subject = to.schemas.subject(to, own.name())?;
            let (id, schema) = match &own.registered {
                Some((known, id)) if **known == subject => (*id, own.schema.clone()),
                _ => to.schemas.chosen(&subject, &own.schema)?,
            };
            let target = match own.name() {
                _ if schema == own.schema => Ok(own.clone()),
                Some(name) => DynamicType::new(&schema.with_message(name)),
                None => DynamicType::new(&schema),
            };
            let writer = (own.clone(), target.map_err(|why| misfit(&subject, why))?);
            Ok(Writing { topic: to.topic().into(), part: to.part(), field: to.field, id, writer })
        };
        let is_wanted = |writing: &Writing<(DynamicType, DynamicType)>| writing.is_for(to) && writing.writer.0 == *own;
        let key = (to.topic(), to.part(), own.name(), own.schema.text().len());
        let writing = to.schemas.plan(key, is_wanted, make)?;
        writing.begin(out);
        out.extend_from_slice(writing.writer.1.transcoder.selector());
        writing.writer.1.encode(value, out, to)
    }

    fn decode(&self, input: &Input<'_>) -> Result<Dynamic, CodecError> {
        let ((id, rest), schemas) = (unframe(input.bytes())?, input.schemas);
        let (_, schema) = schemas.plan(id, |(known, _): &(u32, _)| *known == id, || Ok((id, schemas.written(id)?)))?;
        // A feature that is off is the program's fault.
        let language = schema.kind().language().map_err(|why| Error::new(Cause::Lasting, why))?;
        let (selector, body) = language.split(rest)?;
        let make = || {
            let of = DynamicType::selected(schema, Some(selector));
            let of = of.map_err(|why| CodecError::new(format_args!("by schema {id}: {why}")))?;
            Ok(Selection { id, selector: selector.into(), of })
        };
        let selection = schemas.plan((id, selector), |it: &Selection| it.id == id && it.selector == selector, make)?;
        selection.of.value_of(Bytes::copy_from_slice(body))
    }

    fn weight(&self, value: &Dynamic) -> Option<usize> {
        Some(value.weight())
    }

    fn format(&self) -> String {
        "registered(any)".into()
    }
}

#[inline]
fn unframe(bytes: &[u8]) -> Result<(u32, &[u8]), CodecError> {
    match *bytes {
        [MAGIC, a, b, c, d, ref rest @ ..] => Ok((u32::from_be_bytes([a, b, c, d]), rest)),
        [MAGIC, ..] | [] => Err(CodecError::new("it ends before its schema's id")),
        [first, ..] => Err(CodecError::new(format_args!(
            "its magic byte is {first:#04x}, and not 0, so it was not written with a schema registry"
        ))),
    }
}
