//! From Avro's bytes to a serde type, led by the schema.

mod access;
mod variant;

use serde::de::value::SeqDeserializer;
use serde::de::{Deserialize, Deserializer, Visitor};
use uuid::Uuid;

use self::access::{Fields, Items};
use super::cursor::{Cursor, utf8};
use super::logical::Logical;
use super::schema::{Kind, Model, Node};
use crate::fault::{Fault, Result, refuse};

#[inline]
pub(super) fn read<'de, T: Deserialize<'de>>(model: &'de Model, bytes: &'de [u8]) -> Result<T> {
    Cursor::read(model, bytes, |cursor| T::deserialize(Decoder::new(cursor, model.root())))
}

/// The next value, which is of the type `node`.
struct Decoder<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    node: &'de Node,
    /// The union that an `Option` has found `node` in.
    option: Option<&'de Node>,
}

impl<'c, 'de> Decoder<'c, 'de> {
    #[inline(always)]
    fn new(cursor: &'c mut Cursor<'de>, node: &'de Node) -> Self {
        Self { cursor, node, option: None }
    }

    /// Goes on to the branch, if this is a union.
    #[inline(always)]
    fn settle(self) -> Result<Self> {
        Ok(Self { node: self.cursor.branch(self.node)?, ..self })
    }

    /// The text that the value is or stands for, if it has any.
    fn text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self { cursor, node, .. } = self.settle()?;
        match (&node.kind, node.logical) {
            (_, Some(Logical::Time(time))) => visitor.visit_string(time.text(cursor.integer(node)?)?),
            (Kind::Bytes | Kind::Fixed(..), None) => visitor.visit_borrowed_str(utf8(cursor.bytes(node)?)?),
            _ => Self::new(cursor, node).deserialize_any(visitor),
        }
    }

    /// For a type that wants a number, which a decimal or a map's key may stand for.
    fn number<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let this = self.settle()?;
        let text = match this.node.logical {
            Some(Logical::Decimal(decimal)) => decimal.text(this.cursor.bytes(this.node)?)?,
            Some(Logical::Key) => this.cursor.text()?.into(),
            _ => return this.deserialize_any(visitor),
        };
        let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        let whole = whole.map_or(text.as_str(), |(whole, _)| whole);
        match (whole.parse(), whole.parse(), text.parse()) {
            (Ok(number), ..) => visitor.visit_i64(number),
            (_, Ok(number), _) => visitor.visit_u64(number),
            (.., Ok(number)) => visitor.visit_f64(number),
            _ => refuse!("`{text}` is not a number"),
        }
    }
}

/// Methods for a Rust type that has an Avro type of its own, which is the case to be quick in.
macro_rules! direct {
    ($($($method:ident)*: $kind:pat => $visit:ident($read:ident) else $otherwise:ident;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.node.kind {
                $kind => visitor.$visit(self.cursor.$read()?),
                _ => self.$otherwise(visitor),
            }
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Decoder<'_, 'de> {
    type Error = Fault;

    direct! {
        deserialize_bool: Kind::Boolean => visit_bool(boolean) else deserialize_any;
        deserialize_i8 deserialize_i16 deserialize_i32: Kind::Int => visit_i32(int) else number;
        deserialize_u8 deserialize_u16 deserialize_u32: Kind::Int => visit_i32(int) else number;
        deserialize_i64 deserialize_u64 deserialize_i128 deserialize_u128: Kind::Long => visit_i64(long) else number;
        deserialize_f32: Kind::Float => visit_f32(float) else number;
        deserialize_f64: Kind::Double => visit_f64(double) else number;
        deserialize_str deserialize_string deserialize_char: Kind::String => visit_borrowed_str(text) else text;
    }

    serde::forward_to_deserialize_any!(map identifier);

    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self { cursor, node, .. } = self.settle()?;
        match (&node.kind, node.logical) {
            (Kind::Null | Kind::Union(_), _) => visitor.visit_unit(),
            (Kind::Boolean, _) => visitor.visit_bool(cursor.boolean()?),
            (Kind::Int, _) => visitor.visit_i32(cursor.int()?),
            (Kind::Long, _) => visitor.visit_i64(cursor.long()?),
            (Kind::Float, _) => visitor.visit_f32(cursor.float()?),
            (Kind::Double, _) => visitor.visit_f64(cursor.double()?),
            (Kind::String, _) => visitor.visit_borrowed_str(cursor.text()?),
            (_, Some(Logical::Decimal(decimal))) => visitor.visit_string(decimal.text(cursor.bytes(node)?)?),
            (_, Some(Logical::Uuid)) => visitor
                .visit_str(Uuid::from_bytes(cursor.array()?).hyphenated().encode_lower(&mut Uuid::encode_buffer())),
            (Kind::Bytes | Kind::Fixed(..), _) => visitor.visit_borrowed_bytes(cursor.bytes(node)?),
            (Kind::Enum(_, symbols), _) => visitor.visit_borrowed_str(cursor.choice(&symbols.list, "symbol")?),
            (Kind::Record(_, record), _) => Fields::visit(cursor, record, |fields| visitor.visit_map(fields)),
            (Kind::Array(item), _) => Items::visit(cursor, *item, |items| visitor.visit_seq(items)),
            (Kind::Map(value), _) => Items::visit(cursor, *value, |entries| visitor.visit_map(entries)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match &self.node.kind {
            Kind::Record(_, record) => Fields::visit(self.cursor, record, |fields| visitor.visit_map(fields)),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let option = Some(self.node);
        let this = self.settle()?;
        if this.node.is_null() { visitor.visit_none() } else { visitor.visit_some(Self { option, ..this }) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let this = self.settle()?;
        match this.node.kind {
            Kind::Bytes | Kind::Fixed(..) => visitor.visit_borrowed_bytes(this.cursor.bytes(this.node)?),
            _ => this.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let this = self.settle()?;
        match this.node.kind {
            Kind::Array(item) => Items::visit(this.cursor, item, |items| visitor.visit_seq(items)),
            Kind::Bytes | Kind::Fixed(..) => {
                SeqDeserializer::new(this.cursor.bytes(this.node)?.iter().copied()).deserialize_any(visitor)
            }
            _ => this.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        let this = self.settle()?;
        match (&this.node.kind, this.node.logical) {
            (Kind::Record(_, record), _) => Fields::visit(this.cursor, record, |fields| visitor.visit_seq(fields)),
            (_, Some(Logical::Duration)) if length == 3 => {
                let bytes: [u8; 12] = this.cursor.array()?;
                SeqDeserializer::new(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
                    .deserialize_any(visitor)
            }
            _ => this.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, length: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let this = self.settle()?;
        match this.node.kind {
            // Like a struct, a unit may leave out fields.
            Kind::Record(..) => this.deserialize_ignored_any(visitor),
            _ => this.deserialize_any(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.variant(variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.cursor.skip(self.node)?;
        visitor.visit_unit()
    }
}
