//! JSON, one level at a time. Unlike a tree of values, it keeps the order of members and every digit of a number.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use vltava::Text;
use vltava::codec::Shape;

pub(in crate::folder) type Members<'a> = Vec<(Text, &'a RawValue)>;

pub(in crate::folder) enum Node<'a> {
    Null,
    Boolean,
    Number(&'a str),
    Text(Cow<'a, str>),
    List(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Node<'a> {
    pub(in crate::folder) fn of(json: &'a RawValue) -> Result<Self, Misfit> {
        let text = json.get();
        Ok(match text.as_bytes() {
            [b'n', ..] => Self::Null,
            [b't' | b'f', ..] => Self::Boolean,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Self::Text(text[1..=inner.len()].into()),
            [b'"', ..] => Self::Text(serde_json::from_str(text)?),
            [b'[', ..] => Self::List(serde_json::from_str(text)?),
            [b'{', ..] => Self::Object(serde_json::Deserializer::from_str(text).deserialize_map(InOrder)?),
            _ => Self::Number(text),
        })
    }
}

impl Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null or missing"),
            Self::Boolean => f.write_str("a boolean"),
            Self::Number(digits) => write!(f, "the number {digits:.50}"),
            Self::Text(text) => write!(f, "the text {:?}", &text[..text.floor_char_boundary(50)]),
            Self::List(_) => f.write_str("a list"),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}

struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Members<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<'de>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// The place of a field, which is most likely `expected`.
pub(super) fn position(fields: &[(String, Shape)], name: &str, expected: usize) -> Option<usize> {
    let is_it = |&at: &usize| fields[at].0 == name;
    (expected..fields.len()).chain(0..expected.min(fields.len())).find(is_it)
}

/// A value for each field, in their order. An absent one is null.
pub(in crate::folder) fn arrange<'a>(
    fields: &[(String, Shape)],
    members: Members<'a>,
) -> Result<Vec<&'a RawValue>, Misfit> {
    let (mut values, mut expected) = (vec![None; fields.len()], 0);
    for (name, value) in members {
        let at =
            position(fields, &name, expected).ok_or_else(|| Misfit::new("there is no such column").within(&name))?;
        if values[at].replace(value).is_some() {
            return Err(Misfit::new("it is there twice").within(&name));
        }
        expected = at + 1;
    }
    Ok(values.into_iter().map(|value| value.unwrap_or(RawValue::NULL)).collect())
}

/// Why a value does not fit, and which field of it.
pub(in crate::folder) struct Misfit {
    path: String,
    why: String,
}

impl Misfit {
    pub(super) fn new(why: impl Display) -> Self {
        Self { path: String::new(), why: why.to_string() }
    }

    pub(in crate::folder) fn within(self, field: &str) -> Self {
        Self { path: format!(".{}{}", field[..field.floor_char_boundary(100)].escape_debug(), self.path), ..self }
    }

    pub(super) fn within_item(self, index: usize) -> Self {
        Self { path: format!("[{index}]{}", self.path), ..self }
    }
}

impl From<serde_json::Error> for Misfit {
    fn from(why: serde_json::Error) -> Self {
        Self::new(why)
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix('.') {
            Some(path) => write!(f, "field `{path}`: {}", self.why),
            None => f.write_str(&self.why),
        }
    }
}
