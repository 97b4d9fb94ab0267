//! From JSON to Avro's bytes: plain JSON, and the defaults in a schema.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Number, Value};

use crate::avro::limits::{Depth, Effort};
use crate::avro::logical::Logical;
use crate::avro::output::{self, Count, misfit};
use crate::avro::schema::{Field, Kind, Model, Node, Record};
use crate::fault::{Fault, Result, refuse};

pub(in crate::avro) fn write(model: &Model, value: &Value, out: &mut Vec<u8>) -> Result<()> {
    let mut writer = Writer { model, dialect: Dialect::Plain, out, effort: &mut Effort::default() };
    writer.value(model.root(), value, Depth::default())
}

pub(in crate::avro) fn write_default(model: &Model, field: &Field, effort: &mut Effort) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    Writer { model, dialect: Dialect::Default, out: &mut out, effort }.absent(field, Depth::default())?;
    Ok(out)
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Plain,
    /// Bytes are characters up to U+00FF, logical types have no form of their own, and unions are never wrapped.
    Default,
}

struct Writer<'a> {
    model: &'a Model,
    dialect: Dialect,
    out: &'a mut Vec<u8>,
    /// Unions within unions, and defaults made of defaults, can each take exponential time.
    effort: &'a mut Effort,
}

impl Writer<'_> {
    fn value(&mut self, node: &Node, value: &Value, mut depth: Depth) -> Result<()> {
        self.effort.spend_on_bytes(value.as_str().map_or(0, str::len))?;
        let model = self.model;
        if let Kind::Record(..) | Kind::Array(_) | Kind::Map(_) = node.kind {
            depth.enter()?;
        }
        match (&node.kind, value) {
            (Kind::Union(_), _) => self.union(node, value, depth)?,
            (Kind::Null, Value::Null) => {}
            (Kind::Boolean, Value::Bool(value)) => self.out.push((*value).into()),
            (Kind::Record(_, record), Value::Object(members)) => self.record(record, members, depth)?,
            (Kind::Array(item), Value::Array(items)) => {
                let mut count = Count::open(items.len(), self.out);
                for value in items {
                    self.value(&model[*item], value, depth).map_err(|fault| fault.in_item(count.actual))?;
                    count.actual += 1;
                }
                count.close(self.out);
            }
            (Kind::Map(entry), Value::Object(members)) => {
                let mut count = Count::open(members.len(), self.out);
                for (key, value) in members {
                    self.effort.spend_on_bytes(key.len())?;
                    output::with_length(key.as_bytes(), self.out);
                    self.value(&model[*entry], value, depth).map_err(|fault| fault.in_entry(key))?;
                    count.actual += 1;
                }
                count.close(self.out);
            }
            (Kind::Bytes | Kind::Fixed(..), Value::Number(_)) if self.dialect == Dialect::Default => {
                return Err(misfit(shape(value), node));
            }
            (_, Value::Number(number)) => self.number(node, number)?,
            (_, Value::String(text)) => self.text(node, text)?,
            _ => return Err(misfit(shape(value), node)),
        }
        Ok(())
    }

    fn number(&mut self, node: &Node, number: &Number) -> Result<()> {
        if let Some(integer) = number.as_i128() {
            return output::integer(node, integer, self.out);
        }
        let real = number.as_f64().unwrap_or(f64::NAN);
        if let Some(Logical::Decimal(_)) = node.logical
            && format!("{real:.14e}").parse() != Ok(real)
        {
            refuse!("a JSON number is exact to 15 digits; give {number} as a string");
        }
        output::real(node, real, self.out)
    }

    fn text(&mut self, node: &Node, text: &str) -> Result<()> {
        let plain = self.dialect == Dialect::Plain;
        match (&node.kind, node.logical) {
            (Kind::Float | Kind::Double, _) => match text {
                "NaN" => output::real(node, f64::NAN, self.out),
                "Infinity" => output::real(node, f64::INFINITY, self.out),
                "-Infinity" => output::real(node, f64::NEG_INFINITY, self.out),
                _ => Err(misfit("a string", node)),
            },
            (Kind::Int | Kind::Long, _) if !plain => Err(misfit("a string", node)),
            (Kind::Int | Kind::Long, _) if let Ok(number) = text.parse() => output::integer(node, number, self.out),
            (Kind::String, _) if !plain => {
                output::with_length(text.as_bytes(), self.out);
                Ok(())
            }
            (Kind::Bytes | Kind::Fixed(..), _) if !plain => match text.chars().map(u8::try_from).collect() {
                Ok::<Vec<u8>, _>(bytes) => output::bytes(node, &bytes, self.out),
                Err(_) => refuse!("a character past U+00FF is not a byte"),
            },
            (Kind::Bytes | Kind::Fixed(..), None | Some(Logical::Duration)) => match BASE64_STANDARD.decode(text) {
                Ok(bytes) => output::bytes(node, &bytes, self.out),
                Err(error) => refuse!("bytes must be in Base64: {error}"),
            },
            _ => output::text(node, text, self.out),
        }
    }

    fn record(&mut self, record: &Record, members: &Map<String, Value>, depth: Depth) -> Result<()> {
        if self.dialect == Dialect::Plain {
            self.effort.spend(members.len())?;
            if let Some(unknown) = members.keys().find(|key| !record.positions.contains_key(*key)) {
                return Err(Fault::new("the schema has no such field").in_field(unknown));
            }
        }
        record.fields.iter().try_for_each(|field| {
            let written = match members.get(&field.name) {
                Some(value) => self.value(&self.model[field.node], value, depth),
                None => self.absent(field, depth),
            };
            written.map_err(|fault| fault.in_field(&field.name))
        })
    }

    fn absent(&mut self, field: &Field, depth: Depth) -> Result<()> {
        match (&field.default, &field.declared) {
            (Some(bytes), _) => {
                self.effort.spend_on_bytes(bytes.len())?;
                self.out.extend_from_slice(bytes);
                Ok(())
            }
            (None, Some(value)) if self.dialect == Dialect::Default => {
                self.value(&self.model[field.node], value, depth)
            }
            _ => refuse!("it is missing, and has no default"),
        }
    }

    /// Tries the branches that suit the value, and then the one that the value names, if it is wrapped.
    fn union(&mut self, union: &Node, value: &Value, depth: Depth) -> Result<()> {
        let branches = self.model.branches(union).enumerate();
        self.effort.spend(branches.size_hint().0)?;
        let mut attempts: Vec<_> =
            branches.clone().filter(|(_, branch)| suitability(branch, value).is_some()).map(|at| (at, value)).collect();
        if self.dialect == Dialect::Plain {
            attempts.sort_by_key(|((_, branch), _)| suitability(branch, value));
            if let Some((name, inner)) =
                value.as_object().filter(|only| only.len() == 1).and_then(|only| only.iter().next())
            {
                let named =
                    |branch: &Node| branch.label() == name || branch.name().is_some_and(|own| own.short() == name);
                attempts.extend(branches.filter(|(_, branch)| named(branch)).map(|at| (at, inner)));
            }
        }
        let (start, mut failure) = (self.out.len(), None);
        for ((position, branch), value) in attempts {
            output::size(position, self.out);
            let Err(fault) = self.value(branch, value, depth) else { return Ok(()) };
            // A failure costs far more than a step.
            self.effort.spend(16)?;
            self.out.truncate(start);
            failure = Some(fault.or_deeper(failure));
        }
        Err(failure.unwrap_or_else(|| {
            Fault::new(format_args!("{} cannot be written as {}", shape(value), self.model.describe(union)))
        }))
    }
}

/// Lower is better, and `None` cannot fit.
fn suitability(branch: &Node, value: &Value) -> Option<u8> {
    match (value, &branch.kind) {
        (Value::Null, Kind::Null)
        | (Value::Bool(_), Kind::Boolean)
        | (Value::Number(_), Kind::Int | Kind::Long)
        | (Value::String(_), Kind::Enum(..))
        | (Value::Array(_), Kind::Array(_))
        | (Value::Object(_), Kind::Record(..)) => Some(0),
        (Value::Number(_), Kind::Double) | (Value::String(_), Kind::String) | (Value::Object(_), Kind::Map(_)) => {
            Some(1)
        }
        (Value::Number(_), Kind::Float) | (Value::String(_), Kind::Int | Kind::Long | Kind::Float | Kind::Double) => {
            Some(2)
        }
        (Value::Number(_) | Value::String(_), Kind::Bytes | Kind::Fixed(..)) => {
            Some(if branch.logical.is_some() { 3 } else { 4 })
        }
        _ => None,
    }
}

fn shape(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}
