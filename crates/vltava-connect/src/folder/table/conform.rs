//! Holds a row to its columns, and writes it again in the one form that leaves a format nothing to guess or to round.
//!
//! In that form every field is present, times are counts of their units, decimals are strings at their scale, and what may be
//! anything is a string of JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::RawValue;
use vltava::codec::Shape;

use super::node::{Members, Misfit, Node, arrange};
use super::{Design, Row, numbers};

/// Gives bytes as the format wants them in a string.
type Spelling = fn(&[u8]) -> String;

#[cfg(any(feature = "avro", feature = "parquet"))]
pub(in crate::folder) struct Conformer {
    fields: Vec<(String, Shape)>,
    spell: Spelling,
}

#[cfg(any(feature = "avro", feature = "parquet"))]
impl Conformer {
    pub(in crate::folder) fn new(design: &Design, spell: Spelling) -> Self {
        Self { fields: design.fields.clone(), spell }
    }

    /// Leaves `out` as it was if the row does not fit.
    pub(in crate::folder) fn write(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let start = out.len();
        let written = Rewriter { out, spell: self.spell }.record(&self.fields, row.members()?);
        written.inspect_err(|_| out.truncate(start))
    }
}

pub(super) fn check(design: &Design, row: &Row<'_>) -> Result<(), Misfit> {
    Rewriter { out: &mut Vec::new(), spell: |_| String::new() }.record(&design.fields, row.members()?)
}

struct Rewriter<'a> {
    out: &'a mut Vec<u8>,
    spell: Spelling,
}

impl Rewriter<'_> {
    fn value(&mut self, declared: &Shape, json: &RawValue) -> Result<(), Misfit> {
        let shape = if let Shape::Optional(inner) = declared { inner } else { declared };
        match (shape, Node::of(json)?) {
            (_, Node::Null) if declared.is_optional() => self.copy(json),
            (Shape::Boolean, Node::Boolean) | (Shape::Text, Node::Text(_)) => self.copy(json),
            (Shape::Float | Shape::Double, Node::Number(digits))
                if numbers::is_real(digits, *shape == Shape::Double) =>
            {
                self.copy(json)
            }
            (Shape::Float | Shape::Double, Node::Text(text)) if ["NaN", "Infinity", "-Infinity"].contains(&&*text) => {
                self.copy(json)
            }
            (_, node) if let Some(integer) = integer(shape, &node) => self.put(integer),
            (_, node) if let Some(digits) = decimal(shape, &node) => self.put(digits),
            (Shape::Bytes, Node::Text(text)) if let Ok(bytes) = BASE64_STANDARD.decode(&*text) => {
                self.put((self.spell)(&bytes))
            }
            (Shape::Bytes, Node::List(_)) => self.put((self.spell)(&serde_json::from_str::<Vec<u8>>(json.get())?)),
            (Shape::Record(fields), Node::Object(members)) => self.record(fields, members),
            (Shape::List(item), Node::List(items)) => {
                self.each(*b"[]", items.into_iter().enumerate(), |this, (index, json)| {
                    this.value(item, json).map_err(|misfit| misfit.within_item(index))
                })
            }
            (Shape::Map(value), Node::Object(members)) => {
                self.each(*b"{}", members, |this, (key, json)| this.member(&key, value, json))
            }
            (Shape::Any, _) => self.put(json.get()),
            (_, node) => Err(Misfit::new(format_args!("it is {node}, but its column holds {}", plural(shape)))),
        }
    }

    fn record(&mut self, fields: &[(String, Shape)], members: Members<'_>) -> Result<(), Misfit> {
        let members = fields.iter().zip(arrange(fields, members)?);
        self.each(*b"{}", members, |this, ((name, shape), json)| this.member(name, shape, json))
    }

    fn member(&mut self, name: &str, shape: &Shape, json: &RawValue) -> Result<(), Misfit> {
        self.put(name)?;
        self.out.push(b':');
        self.value(shape, json).map_err(|misfit| misfit.within(name))
    }

    fn each<T>(
        &mut self,
        [open, close]: [u8; 2],
        all: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), Misfit>,
    ) -> Result<(), Misfit> {
        self.out.push(open);
        for (index, one) in all.into_iter().enumerate() {
            self.out.extend((index > 0).then_some(b','));
            write(self, one)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn copy(&mut self, json: &RawValue) -> Result<(), Misfit> {
        self.out.extend_from_slice(json.get().as_bytes());
        Ok(())
    }

    fn put(&mut self, value: impl Serialize) -> Result<(), Misfit> {
        Ok(serde_json::to_writer(&mut *self.out, &value)?)
    }
}

fn integer(shape: &Shape, node: &Node<'_>) -> Option<i128> {
    let (least, most): (i128, i128) = match *shape {
        Shape::Int | Shape::Date => (i32::MIN.into(), i32::MAX.into()),
        Shape::Long | Shape::Timestamp(_) | Shape::LocalTimestamp(_) => (i64::MIN.into(), i64::MAX.into()),
        Shape::UnsignedLong => (0, u64::MAX.into()),
        Shape::Time(digits) => (0, 86_400 * 10_i128.pow(digits) - 1),
        _ => return None,
    };
    match node {
        Node::Number(digits) => numbers::scaled(digits, 0),
        Node::Text(text) => numbers::ticks(text, shape),
        _ => None,
    }
    .filter(|integer| (least..=most).contains(integer))
}

fn decimal(shape: &Shape, node: &Node<'_>) -> Option<String> {
    match (shape, node) {
        (&Shape::Decimal { precision, scale }, Node::Number(digits)) => numbers::decimal(digits, precision, scale),
        (&Shape::Decimal { precision, scale }, Node::Text(digits)) => numbers::decimal(digits, precision, scale),
        _ => None,
    }
}

/// What a column holds, in words.
pub(super) fn plural(shape: &Shape) -> String {
    match shape {
        Shape::Optional(inner) => return plural(inner),
        Shape::Decimal { precision, scale } => {
            return format!("decimals of {precision} digits, {scale} of them after the point");
        }
        Shape::Time(digits) => return format!("times of day, to {digits} digits of a second"),
        Shape::Timestamp(digits) => return format!("instants with an offset, to {digits} digits of a second"),
        Shape::LocalTimestamp(digits) => return format!("dates with times, to {digits} digits of a second"),
        Shape::Null => "only nulls",
        Shape::Boolean => "booleans",
        Shape::Int => "integers of 32 bits",
        Shape::Long => "integers of 64 bits",
        Shape::UnsignedLong => "integers of 64 bits with no sign",
        Shape::Float => "floating-point numbers of 32 bits",
        Shape::Double => "floating-point numbers of 64 bits",
        Shape::Text => "text",
        Shape::Bytes => "bytes, in Base64",
        Shape::Date => "dates",
        Shape::List(_) => "lists",
        _ => "objects",
    }
    .into()
}
