//! Records, arrays and maps, as serde hands over their parts.

use serde::Serialize;
use serde::ser::{
    SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple, SerializeTupleStruct,
    SerializeTupleVariant,
};

use super::{Encoder, Sink, preferring};
use crate::avro::cursor::{key_at, read_long};
use crate::avro::logical::Logical;
use crate::avro::output::{self, Count, Order};
use crate::avro::schema::{Field, Id, KEY, Kind, Model, Node, Record};
use crate::fault::{Fault, Result, refuse};

pub(super) struct Fields<'s, 'm> {
    sink: &'s mut Sink<'m>,
    record: &'m Record,
    order: Order,
}

impl<'s, 'm> Fields<'s, 'm> {
    #[inline(always)]
    pub(super) fn open(encoder: Encoder<'s, 'm>, what: &str) -> Result<Self> {
        let Kind::Record(_, record) = &encoder.node.kind else { return Err(encoder.misfit(what)) };
        encoder.sink.depth.enter()?;
        encoder.sink.values += record.fields.len();
        Ok(Self { sink: encoder.sink, record, order: Order::default() })
    }

    #[inline(always)]
    fn position(&self, name: &str) -> Result<usize> {
        let expected = self.order.expected();
        if self.record.fields.get(expected).is_some_and(|field| field.name == name) {
            Ok(expected)
        } else {
            self.find(name)
        }
    }

    #[inline(never)]
    fn find(&self, name: &str) -> Result<usize> {
        self.record
            .positions
            .get(name)
            .copied()
            .ok_or_else(|| Fault::new("the schema has no such field").in_field(name))
    }

    #[inline(always)]
    fn put<T: Serialize + ?Sized>(&mut self, position: usize, value: &T) -> Result<()> {
        let Some(field) = self.record.fields.get(position) else { refuse!("the record has only {position} fields") };
        let start = self.sink.out.len();
        self.sink.write(&self.sink.model[field.node], value).map_err(|fault| fault.in_field(&field.name))?;
        self.order.note(position, start..self.sink.out.len());
        Ok(())
    }

    /// Writes a field that the type leaves out now, if that keeps the next one in order.
    fn pass(&mut self, name: &str) -> Result<()> {
        let (position, start) = (self.order.expected(), self.sink.out.len());
        if let Some(field) = self.record.fields.get(position).filter(|field| field.name == name) {
            absent(self.sink.model, field, self.sink.out)?;
            self.order.note(position, start..self.sink.out.len());
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn close(self) -> Result<()> {
        let (model, fields) = (self.sink.model, &self.record.fields);
        self.sink.depth.leave();
        self.order.finish(fields.len(), self.sink.out, |position, out| absent(model, &fields[position], out))
    }
}

fn absent(model: &Model, field: &Field, out: &mut Vec<u8>) -> Result<()> {
    match (&field.default, model.branches(&model[field.node]).position(Node::is_null)) {
        (Some(default), _) => out.extend_from_slice(default),
        (None, Some(null)) => output::size(null, out),
        (None, None) => {
            return Err(Fault::new("the type does not write it, and it has no default").in_field(&field.name));
        }
    }
    Ok(())
}

macro_rules! structs {
    ($($serialize:ident)*) => {$(
        impl $serialize for Fields<'_, '_> {
            type Ok = ();
            type Error = Fault;

            #[inline(always)]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                self.put(self.position(name)?, value)
            }

            fn skip_field(&mut self, name: &'static str) -> Result<()> {
                self.pass(name)
            }

            #[inline(always)]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

structs!(SerializeStruct SerializeStructVariant);

/// The one block of an array or a map.
pub(super) struct Block<'s, 'm> {
    sink: &'s mut Sink<'m>,
    item: &'m Node,
    count: Count,
}

impl<'s, 'm> Block<'s, 'm> {
    #[inline]
    fn open(sink: &'s mut Sink<'m>, item: Id, length: Option<usize>) -> Result<Self> {
        sink.depth.enter()?;
        Ok(Self { item: &sink.model[item], count: Count::open(length.unwrap_or(0), sink.out), sink })
    }

    #[inline]
    fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.sink.write(self.item, value)?;
        self.count.actual += 1;
        Ok(())
    }

    #[inline]
    fn close(self) -> Result<()> {
        self.sink.depth.leave();
        self.sink.values += self.count.actual;
        self.count.close(self.sink.out);
        Ok(())
    }
}

/// A sequence or a tuple.
pub(super) enum Items<'s, 'm> {
    Array(Block<'s, 'm>),
    Record(Fields<'s, 'm>),
    /// Bytes, or the three numbers of a duration: unsigned integers of `width` bytes each.
    Bytes {
        encoder: Encoder<'s, 'm>,
        width: usize,
        bytes: Vec<u8>,
    },
}

impl<'s, 'm> Items<'s, 'm> {
    #[inline]
    pub(super) fn sequence(encoder: Encoder<'s, 'm>, length: Option<usize>) -> Result<Self> {
        let encoder = encoder.choose(
            "a sequence",
            preferring! {
                (Kind::Array(_), _) => 0,
                (Kind::Bytes, _) => 1,
                (Kind::Fixed(_, size), _) if length.is_none_or(|length| length == *size) => 2,
            },
        )?;
        match encoder.node.kind {
            Kind::Array(item) => Block::open(encoder.sink, item, length).map(Self::Array),
            Kind::Bytes | Kind::Fixed(..) => {
                Ok(Self::Bytes { encoder, width: 1, bytes: Vec::with_capacity(length.unwrap_or(0)) })
            }
            _ => Err(encoder.misfit("a sequence")),
        }
    }

    pub(super) fn tuple(encoder: Encoder<'s, 'm>, name: &str, length: usize) -> Result<Self> {
        let encoder = encoder.choose(
            "a tuple",
            preferring! {
                (Kind::Record(own, _), _) if own.short() == name => 0,
                (Kind::Fixed(_, size), _) if *size == length => 1,
                (_, Some(Logical::Duration)) if length == 3 => 1,
                (Kind::Array(_), _) => 2,
                (Kind::Record(_, record), _) if record.fields.len() == length => 3,
                (Kind::Bytes, _) => 4,
            },
        )?;
        match (&encoder.node.kind, encoder.node.logical) {
            (Kind::Record(..), _) => Fields::open(encoder, "a tuple").map(Self::Record),
            (_, Some(Logical::Duration)) if length == 3 => Ok(Self::Bytes { encoder, width: 4, bytes: Vec::new() }),
            _ => Self::sequence(encoder, Some(length)),
        }
    }

    #[inline]
    fn put<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match self {
            Self::Array(block) => block.put(value).map_err(|fault| fault.in_item(block.count.actual)),
            Self::Record(fields) => fields.put(fields.order.expected(), value),
            Self::Bytes { encoder, width, bytes } => {
                let number =
                    unsigned(encoder.sink, *width, value).map_err(|fault| fault.in_item(bytes.len() / *width))?;
                bytes.extend(number.to_le_bytes().into_iter().take(*width));
                Ok(())
            }
        }
    }

    #[inline]
    fn close(self) -> Result<()> {
        match self {
            Self::Array(block) => block.close(),
            Self::Record(fields) => fields.close(),
            Self::Bytes { encoder, bytes, .. } => output::bytes(encoder.node, &bytes, encoder.sink.out),
        }
    }
}

/// The number that `value` is, found by writing it and taking it back.
fn unsigned<T: Serialize + ?Sized>(sink: &mut Sink<'_>, width: usize, value: &T) -> Result<i64> {
    static LONG: Node = Node { kind: Kind::Long, logical: None };
    let start = sink.out.len();
    sink.write(&LONG, value)?;
    let number = read_long(&mut &sink.out[start..])?;
    sink.out.truncate(start);
    if number >> (8 * width) != 0 {
        refuse!("{number} is out of range for a `u{}`", 8 * width);
    }
    Ok(number)
}

macro_rules! sequences {
    ($($serialize:ident::$method:ident)*) => {$(
        impl $serialize for Items<'_, '_> {
            type Ok = ();
            type Error = Fault;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.put(value)
            }

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

sequences! {
    SerializeSeq::serialize_element SerializeTuple::serialize_element
    SerializeTupleStruct::serialize_field SerializeTupleVariant::serialize_field
}

/// What serde calls a map.
pub(super) enum Entries<'s, 'm> {
    /// With where the latest key starts.
    Map(Block<'s, 'm>, usize),
    /// With the position of the field that the latest key names.
    Record(Fields<'s, 'm>, usize),
}

impl<'s, 'm> Entries<'s, 'm> {
    #[inline]
    pub(super) fn open(encoder: Encoder<'s, 'm>, length: Option<usize>) -> Result<Self> {
        Ok(match encoder.node.kind {
            Kind::Map(value) => Self::Map(Block::open(encoder.sink, value, length)?, 0),
            _ => Self::Record(Fields::open(encoder, "a map")?, 0),
        })
    }
}

impl SerializeMap for Entries<'_, '_> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        match self {
            Self::Map(block, start) => {
                *start = block.sink.out.len();
                block.sink.write(&KEY, key)
            }
            Self::Record(fields, position) => {
                let start = fields.sink.out.len();
                fields.sink.write(&KEY, key)?;
                *position = fields.position(key_at(&fields.sink.out[start..]))?;
                fields.sink.out.truncate(start);
                Ok(())
            }
        }
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match self {
            Self::Map(block, key) => block.put(value).map_err(|fault| fault.in_entry(key_at(&block.sink.out[*key..]))),
            Self::Record(fields, position) => fields.put(*position, value),
        }
    }

    #[inline]
    fn end(self) -> Result<()> {
        match self {
            Self::Map(block, _) => block.close(),
            Self::Record(fields, _) => fields.close(),
        }
    }
}
