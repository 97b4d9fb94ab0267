//! Logical types: what a number or some bytes stand for.

mod decimal;
mod time;

use std::fmt;

pub(super) use decimal::Decimal;
use serde_json::{Map, Value};
pub(super) use time::Time;

use super::schema::Kind;
use crate::fault::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Logical {
    Decimal(Decimal),
    Uuid,
    Time(Time),
    Duration,
    /// No schema declares this. It marks the key of a map, which is a string that may stand for a number.
    Key,
}

impl Logical {
    /// As the specification asks, a logical type that is unknown, or is on the wrong type, counts for nothing.
    pub(super) fn declared(kind: &Kind, attributes: &Map<String, Value>) -> Result<Option<Self>> {
        let Some(Value::String(name)) = attributes.get("logicalType") else { return Ok(None) };
        Ok(match (name.as_str(), kind) {
            ("decimal", Kind::Bytes) => Some(Self::Decimal(Decimal::declared(attributes, None)?)),
            ("decimal", Kind::Fixed(_, size)) => Some(Self::Decimal(Decimal::declared(attributes, Some(*size))?)),
            ("uuid", Kind::String | Kind::Fixed(_, 16)) => Some(Self::Uuid),
            ("duration", Kind::Fixed(_, 12)) => Some(Self::Duration),
            _ => Time::named(name, kind).map(Self::Time),
        })
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(decimal) => decimal.fmt(f),
            Self::Uuid => f.write_str("uuid"),
            Self::Time(time) => f.write_str(time.name()),
            Self::Duration => f.write_str("duration"),
            Self::Key => f.write_str("a map's key"),
        }
    }
}
