//! Prost types in a registry's framing. Schemas are compared once, so a record costs only a look at its indexes.

use std::any::type_name;
use std::cmp::Reverse;

use prost::Message;
use prost::encoding::WireType;
use prost_reflect::MessageDescriptor;

use super::file::{File, local_name, names};
use super::wire::{self, Raw};
use super::{Protobuf, append, compare, indexes};
use crate::{CodecError, Format, HasSchema, Input, Schema, SchemaKind};

/// The message that stands for a type in one schema.
#[derive(Debug)]
pub struct Counterpart {
    file: File,
    message: MessageDescriptor,
    indexes: Box<[u8]>,
}

impl<T: Message + Default + HasSchema> Format<T> for Protobuf {
    const KIND: SchemaKind = SchemaKind::Protobuf;
    type Reader = Counterpart;
    type Writer = Counterpart;

    fn own() -> Result<(Schema, Option<String>), CodecError> {
        let own = Counterpart::own::<T>()?;
        probe::<T>(&own.message)?;
        Ok((T::schema(), Some(own.message.full_name().into())))
    }

    fn reader(written: &Schema) -> Result<Counterpart, CodecError> {
        let own = Counterpart::own::<T>()?;
        let written = own.find_in(File::new(written)?)?;
        compare::expect_readable(&own.message, &written.message)?;
        Ok(written)
    }

    fn writer(registered: &Schema) -> Result<Counterpart, CodecError> {
        let own = Counterpart::own::<T>()?;
        let registered = own.find_in(File::new(registered)?)?;
        compare::expect_readable(&registered.message, &own.message)?;
        Ok(registered)
    }

    #[inline]
    fn read(reader: &Counterpart, input: &Input<'_>) -> Result<T, CodecError> {
        let body = match (&*reader.indexes, input.bytes()) {
            ([0], [0, body @ ..]) => body,
            (_, framed) => reader.body(framed)?,
        };
        Ok(T::decode(body)?)
    }

    #[inline]
    fn write(writer: &Counterpart, value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        out.extend_from_slice(&writer.indexes);
        append(value, out);
        Ok(())
    }
}

impl Counterpart {
    fn new(file: File, message: MessageDescriptor) -> Self {
        Self { file, indexes: indexes::of(&message), message }
    }

    fn own<T: HasSchema>() -> Result<Self, CodecError> {
        let schema = T::schema();
        let file = File::new(&schema)?;
        let message = match schema.message() {
            Some(name) => file.named(name)?,
            None if file.descriptor.messages().len() > 1 => refuse!(
                "the schema of `{}` has several messages ({}); say which is meant with `Schema::with_message`",
                type_name::<T>(),
                names(file.descriptor.messages())
            ),
            None => file.at(indexes::FIRST)?,
        };
        Ok(Self::new(file, message))
    }

    /// The same message in another version of the file: by its name, whatever the package.
    fn find_in(&self, other: File) -> Result<Self, CodecError> {
        match other.local(local_name(&self.message)).or_else(|| self.renamed_in(&other)) {
            Some(message) => Ok(Self::new(other, message)),
            None => refuse!(
                "the registered schema has no message that stands for `{}`; it has {}",
                self.message.full_name(),
                names(other.messages())
            ),
        }
    }

    /// Of the messages that our own file has no name for, the one that is most like ours, unless two are as alike.
    fn renamed_in(&self, other: &File) -> Option<MessageDescriptor> {
        let likeness = |message: &MessageDescriptor| {
            let shared = message
                .fields()
                .filter(|field| self.message.get_field(field.number()).is_some_and(|own| own.name() == field.name()));
            (message.name() == self.message.name(), shared.count(), message.path() == self.message.path())
        };
        let mut strangers = other.messages();
        strangers.retain(|message| self.file.local(local_name(message)).is_none());
        strangers.sort_by_cached_key(|message| Reverse(likeness(message)));
        match &strangers[..] {
            [best, next, ..] if likeness(best) == likeness(next) => None,
            _ => strangers.into_iter().next(),
        }
    }

    /// What follows the indexes, if they pick this message. They need not be in their shortest form.
    fn body<'a>(&self, framed: &'a [u8]) -> Result<&'a [u8], CodecError> {
        if let Some(body) = framed.strip_prefix(&*self.indexes) {
            return Ok(body);
        }
        let (mut expected, mut same) = (self.message.path().iter().skip(1).step_by(2), true);
        let body =
            indexes::read(framed, |position| same &= expected.next().is_some_and(|&at| at as usize == position))?;
        if !same || expected.next().is_some() {
            refuse!("it holds a `{}`, not a `{}`", self.file.at(framed)?.full_name(), self.message.full_name());
        }
        Ok(body)
    }
}

/// Checks a type against its schema. Prost types do not describe themselves, so each field is tried on it.
fn probe<T: Message + Default>(message: &MessageDescriptor) -> Result<(), CodecError> {
    /// The numbers that are searched for a field that the schema lacks.
    const SEARCHED: u32 = 256;
    let decode = |number, wire_type| {
        let delimited = matches!(wire_type, WireType::LengthDelimited | WireType::StartGroup);
        let mut bytes = Vec::new();
        wire::write(number, wire_type, if delimited { Raw::Bytes(&[]) } else { Raw::Number(1) }, &mut bytes);
        T::decode(bytes.as_slice())
    };
    for field in message.fields() {
        if let Err(error) =
            decode(field.number(), if field.is_group() { WireType::StartGroup } else { field.kind().wire_type() })
        {
            refuse!("`{}` does not fit the field `{}` of its schema: {error}", type_name::<T>(), field.full_name());
        }
    }
    let empty = T::default().encode_to_vec();
    for number in (1..=SEARCHED).filter(|&number| message.get_field(number).is_none()) {
        if !decode(number, WireType::Varint).is_ok_and(|value| value.encode_to_vec() == empty) {
            refuse!("`{}` has a field numbered {number}, which `{}` lacks", type_name::<T>(), message.full_name());
        }
    }
    Ok(())
}
