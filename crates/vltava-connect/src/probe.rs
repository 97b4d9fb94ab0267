//! Asks a Rust type what it is made of, through its `Deserialize`.
//!
//! One question follows one path into the type and then fails on purpose. So no value is ever made, and a type that would
//! refuse a made-up one, such as a date or a UUID, can be asked as well as any.

use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};
use vltava::codec::Shape;

pub(crate) enum Found {
    Plain(Shape),
    Option,
    List,
    Map,
    Struct { name: &'static str, fields: &'static [&'static str] },
    Enum { variants: usize },
    UnitVariant,
}

/// What lies at the end of `path`. A step is the number of a field or a variant, or 0 into an option, a list or a map.
pub(crate) fn probe<V: DeserializeOwned>(path: &[usize]) -> Found {
    let mut found = Found::Plain(Shape::Any);
    let _ = V::deserialize(Probe { path, name: "", found: &mut found });
    found
}

struct Probe<'a> {
    path: &'a [usize],
    /// Of the field or the variant that the last step has led into.
    name: &'static str,
    found: &'a mut Found,
}

impl Probe<'_> {
    fn answer<T>(&mut self, found: Found) -> Result<T, Error> {
        *self.found = found;
        Err(Error::custom("it has been answered"))
    }

    /// Answers with `here` if the path has ended, and otherwise takes a step.
    fn enter(mut self, here: Found, names: &[&'static str]) -> Result<Self, Error> {
        let Some((&step, path)) = self.path.split_first() else { return self.answer(here) };
        Ok(Self { path, name: names.get(step).unwrap_or(&"0"), ..self })
    }

    fn onward(&mut self) -> Probe<'_> {
        Probe { path: self.path, name: self.name, found: self.found }
    }
}

macro_rules! plain {
    ($($($method:ident)* => $shape:expr;)*) => {$($(
        fn $method<V: Visitor<'de>>(mut self, _: V) -> Result<V::Value, Error> {
            self.answer(Found::Plain($shape))
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    plain! {
        deserialize_any => Shape::Any;
        deserialize_unit => Shape::Null;
        deserialize_bool => Shape::Boolean;
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_u8 deserialize_u16 => Shape::Int;
        deserialize_i64 deserialize_u32 => Shape::Long;
        deserialize_u64 => Shape::UnsignedLong;
        deserialize_i128 deserialize_u128 => Shape::Decimal { precision: 38, scale: 0 };
        deserialize_f32 => Shape::Float;
        deserialize_f64 => Shape::Double;
        deserialize_char deserialize_str deserialize_string => Shape::Text;
        deserialize_bytes deserialize_byte_buf => Shape::Bytes;
    }

    serde::forward_to_deserialize_any! { unit_struct tuple tuple_struct identifier ignored_any }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.enter(Found::Option, &[])?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter(Found::List, &[])?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.enter(Found::Map, &[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.enter(Found::Struct { name, fields }, fields)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.enter(Found::Enum { variants: variants.len() }, variants)?)
    }
}

impl<'de> de::SeqAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        seed.deserialize(self.onward()).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        seed.deserialize(StrDeserializer::new(self.name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.onward())
    }
}

impl<'de> de::EnumAccess<'de> for Probe<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<(), Error> {
        self.answer(Found::UnitVariant)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, _: S) -> Result<S::Value, Error> {
        self.answer(Found::Plain(Shape::Any))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }
}
