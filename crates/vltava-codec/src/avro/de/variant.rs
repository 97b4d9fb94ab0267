//! Which variant of a Rust enum a value is. `ser/variant.rs` has the same rules the other way.

use std::ptr;

use serde::de::value::{BorrowedStrDeserializer, U64Deserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, EnumAccess, VariantAccess, Visitor};

use super::Decoder;
use crate::avro::cursor::read_long;
use crate::avro::schema::{Kind, Node};
use crate::fault::{Fault, Result, refuse};

impl<'de> Decoder<'_, 'de> {
    #[inline]
    pub(super) fn variant<V: Visitor<'de>>(self, variants: &'static [&'static str], visitor: V) -> Result<V::Value> {
        let (union, in_option) = (self.option.unwrap_or(self.node), self.option.is_some());
        let this = self.settle()?;
        let is_choice = this.cursor.model.variants(union, in_option).nth(1).is_some();
        let symbol = match &this.node.kind {
            Kind::Enum(_, symbols) if !is_choice || this.is_at_one_of(&symbols.list, variants) => {
                this.cursor.choice(&symbols.list, "symbol")?
            }
            Kind::String if !is_choice => this.cursor.text()?,
            _ => {
                let key = this.key(union, in_option, variants)?;
                return visitor.visit_enum(Variant { key, decoder: Decoder::new(this.cursor, this.node) });
            }
        };
        visitor.visit_enum(BorrowedStrDeserializer::new(symbol))
    }

    /// Whether the symbol that comes next is itself a variant.
    fn is_at_one_of(&self, symbols: &[String], variants: &[&str]) -> bool {
        let symbol =
            read_long(&mut self.cursor.rest()).ok().and_then(|index| symbols.get(usize::try_from(index).ok()?));
        symbol.is_some_and(|symbol| variants.contains(&symbol.as_str()))
    }

    /// The variant that has the branch's name, or else the one at its position.
    fn key(&self, union: &'de Node, in_option: bool, variants: &[&'static str]) -> Result<Key> {
        let branches = self.cursor.model.variants(union, in_option).map(|(_, branch)| branch);
        let position = branches.clone().position(|branch| ptr::eq(branch, self.node)).unwrap_or(0);
        let has_branch =
            |variant: &str| branches.clone().any(|branch| branch.answers_to(variant) || branch.has_symbol(variant));
        let unnamed = variants.get(position).filter(|variant| !has_branch(variant));
        match (variants.iter().find(|variant| self.node.answers_to(variant)), unnamed) {
            // Both would be written in this branch. A record's fields at least tell two variants apart.
            (Some(named), Some(unnamed)) if named != unnamed && self.node.name().is_none() => {
                refuse!("`{}` may be the variant `{named}` by name, or `{unnamed}` by position", self.node);
            }
            (Some(named), _) => Ok(Key::Name(named)),
            (None, Some(_)) => Ok(Key::Position(position)),
            (None, None) => refuse!("the enum has no variant for `{}`", self.node),
        }
    }
}

enum Key {
    Name(&'static str),
    Position(usize),
}

struct Variant<'c, 'de> {
    key: Key,
    decoder: Decoder<'c, 'de>,
}

impl<'c, 'de> EnumAccess<'de> for Variant<'c, 'de> {
    type Error = Fault;
    type Variant = Decoder<'c, 'de>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        let variant = match self.key {
            Key::Name(name) => seed.deserialize(BorrowedStrDeserializer::<Fault>::new(name)),
            Key::Position(position) => seed.deserialize(U64Deserializer::new(position as u64)),
        };
        Ok((variant?, self.decoder))
    }
}

impl<'de> VariantAccess<'de> for Decoder<'_, 'de> {
    type Error = Fault;

    fn unit_variant(self) -> Result<()> {
        <()>::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        // A variant that holds its own enum could otherwise go on for ever without reading a byte.
        self.cursor.nested(0, |cursor| seed.deserialize(Decoder::new(cursor, self.node)))
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
