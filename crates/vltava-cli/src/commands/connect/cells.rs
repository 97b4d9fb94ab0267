//! From the text of CSV's cells to the types of a schema's fields.

use std::collections::BTreeMap;

use serde_json::{Map, Number, Value};
use vltava::codec::{Dynamic, DynamicType, SchemaKind, Shape};

use crate::failure::{Exit, Result};
use crate::records::json;

pub(super) struct Fields {
    schema: DynamicType,
    names: Vec<&'static str>,
    shapes: BTreeMap<&'static str, Shape>,
    /// That of a column which the schema does not name.
    other: Shape,
    /// JSON Schema tells a field that may be absent from one that may be null. These may be absent.
    dispensable: Vec<&'static str>,
}

impl Fields {
    /// The names are never freed, as serde wants those of a struct.
    pub(super) fn of(schema: &DynamicType) -> Self {
        let (fields, other) = match schema.shape() {
            Shape::Record(fields) => (fields, Shape::Text),
            Shape::Map(values) => (Vec::new(), *values),
            _ => (Vec::new(), Shape::Text),
        };
        let shapes = BTreeMap::from_iter(fields.into_iter().map(|(name, shape)| (&*name.leak(), shape)));
        let (names, mut dispensable) = (Vec::from_iter(shapes.keys().copied()), Vec::new());
        if schema.schema().kind() == SchemaKind::Json {
            let document = json::parse::<Value>(schema.schema().text()).unwrap_or_default();
            let required = document["required"].as_array().map_or(&[][..], Vec::as_slice);
            dispensable.extend(names.iter().filter(|&name| required.iter().all(|it| it != name)));
        }
        Self { schema: schema.clone(), names, shapes, other, dispensable }
    }

    pub(super) fn names(&self) -> &[&'static str] {
        &self.names
    }

    pub(super) fn value(&self, cells: &[(&str, &str)]) -> Result<Dynamic> {
        let mut members = Map::new();
        for &(name, cell) in cells {
            let member = typed(cell, self.shapes.get(name).unwrap_or(&self.other));
            if members.insert(name.into(), member.map_err(|it| it.at(format_args!("column `{name}`")))?).is_some() {
                return Err(Exit::BadData.because(format_args!("its header has the column {name:?} twice")));
            }
        }
        let mut object = Value::Object(members);
        Ok(self.schema.value(&object).or_else(|_| {
            if let Value::Object(members) = &mut object {
                members.retain(|name, member| !member.is_null() || !self.dispensable.contains(&name.as_str()));
            }
            self.schema.value(&object)
        })?)
    }
}

/// Decimals, times and bytes stay text, which the schema reads for itself.
fn typed(cell: &str, shape: &Shape) -> Result<Value> {
    let text = cell.trim();
    let is_not = |what: &str| Exit::BadData.because(format_args!("{cell:?} is not {what}"));
    match shape {
        Shape::Optional(_) | Shape::Null if cell.is_empty() => Ok(Value::Null),
        Shape::Optional(inner) if text.is_empty() && **inner != Shape::Text => Ok(Value::Null),
        Shape::Optional(inner) => typed(cell, inner),
        Shape::Text | Shape::Bytes | Shape::Any => Ok(cell.into()),
        // A default would turn an amount that is missing into a zero.
        _ if text.is_empty() => Err(Exit::BadData.because("it is empty, and the schema allows no null there")),
        Shape::Boolean => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true.into()),
            "false" | "0" => Ok(false.into()),
            _ => Err(is_not("true or false")),
        },
        Shape::Int | Shape::Long | Shape::UnsignedLong => integer(text).ok_or_else(|| is_not("an integer")),
        Shape::Float | Shape::Double => match (integer(text), text.parse::<f64>()) {
            (Some(integer), _) => Ok(integer),
            (_, Err(_)) => Err(is_not("a number such as 1234.5")),
            (_, Ok(double)) if !double.is_finite() => Ok(text.into()),
            (_, Ok(double)) if json::survives(text, double) => Ok(double.into()),
            (_, Ok(double)) => Err(Exit::BadData.because(format_args!("{text} would be rounded to {double:?}"))),
        },
        // It could be 20260301, or a spreadsheet's count of days, as well as one from 1970.
        Shape::Date if integer(text).is_some() => Err(is_not("a date such as 2026-03-01")),
        Shape::List(_) | Shape::Map(_) | Shape::Record(_) => json::parse_exactly(text),
        _ => Ok(text.into()),
    }
}

fn integer(text: &str) -> Option<Value> {
    Number::from_i128(text.parse().ok()?).map(Value::Number)
}
