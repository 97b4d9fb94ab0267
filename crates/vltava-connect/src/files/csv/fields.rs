//! The names of a struct's fields, and which of them a column stands for.

use serde::de::value::Error;
use serde::de::{Deserialize, Deserializer, Error as _, Visitor};

/// None, if `V` is no struct.
pub(super) fn of<V: for<'de> Deserialize<'de>>() -> &'static [&'static str] {
    let mut fields = &[][..];
    // It fails as soon as it has been told.
    let _ = V::deserialize(Inquiry(&mut fields));
    fields
}

/// The field with a column's very name, or else with the same letters and digits: `Order ID` is `order_id`.
pub(super) fn matching(fields: &[&'static str], column: &str) -> Option<&'static str> {
    let plain =
        |name: &str| String::from_iter(name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase));
    let exact = fields.iter().find(|field| **field == column);
    exact.or_else(|| fields.iter().find(|field| plain(field) == plain(column))).copied()
}

struct Inquiry<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Inquiry<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
