//! From JSON to the wire format. Fields go in the order of their numbers and maps in that of their keys, so equal
//! values have equal bytes.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost::encoding::WireType;
use prost_reflect::Kind;
use prost_reflect::prost_types::Any;
use serde_json::{Map, Value};

use super::known::Text;
use super::{Field, Known, Label, Layout, Plan};
use crate::fault::{Fault, Result, quoted};
use crate::protobuf::wire::{self, DEPTH, Raw, zigzag};

pub(super) fn message(plan: &Plan, layout: &Layout, value: &Value, depth: usize) -> Result<Vec<u8>> {
    if depth > DEPTH {
        refuse!("it is nested more than {DEPTH} deep");
    }
    let only = match (layout.known, value) {
        (Some(Known::Wrapper), _) => layout.fields.first(),
        (Some(Known::Value), Value::Null) => layout.fields.first(),
        (Some(Known::Value), Value::Number(_)) => layout.fields.get(1),
        (Some(Known::Value), Value::String(_)) => layout.fields.get(2),
        (Some(Known::Value), Value::Bool(_)) => layout.fields.get(3),
        (Some(Known::Value), Value::Object(_)) => layout.fields.get(4),
        (Some(Known::Value), Value::Array(_)) => layout.fields.get(5),
        (Some(Known::Text(kind)), Value::String(text)) => return kind.parse(text),
        (Some(Known::Text(Text::Decimal)), Value::Number(number)) => return Text::Decimal.parse(&number.to_string()),
        (Some(Known::Text(_)), Value::Number(_) | Value::Bool(_) | Value::Array(_)) => {
            return Err(expected("a string", value));
        }
        (Some(Known::Any), Value::Object(object)) if !object.is_empty() => return any(plan, object, depth),
        (_, Value::Object(object)) => return members(plan, layout, object.iter(), depth),
        _ => None,
    };
    let mut out = Vec::new();
    field(plan, only.ok_or_else(|| expected("an object", value))?, value, depth, &mut out)?;
    Ok(out)
}

fn members<'a>(
    plan: &Plan,
    layout: &Layout,
    object: impl Iterator<Item = (&'a String, &'a Value)>,
    depth: usize,
) -> Result<Vec<u8>> {
    let (mut set, mut oneofs) = (BTreeMap::new(), BTreeMap::new());
    for (name, value) in object {
        let Some(field) = layout.by_name.get(name).map(|&index| &layout.fields[index]) else {
            return Err(Fault::new("the message has no such field").in_field(name));
        };
        if value.is_null() && !(field.holds_null() && matches!(field.label, Label::Implicit | Label::Optional)) {
            continue;
        }
        if set.insert(field.number, (field, value)).is_some() {
            return Err(Fault::new("it is given under both of its names").in_field(&field.name));
        }
        if let Some(rival) = field.oneof.and_then(|oneof| oneofs.insert(oneof, &field.name)) {
            return Err(
                Fault::new(format_args!("it shares a oneof with `{rival}`, which is set too")).in_field(&field.name)
            );
        }
    }
    if let Some(missing) =
        layout.fields.iter().find(|field| field.label == Label::Required && !set.contains_key(&field.number))
    {
        return Err(Fault::new("it is required").in_field(&missing.name));
    }
    let mut out = Vec::new();
    for (member, value) in set.into_values() {
        field(plan, member, value, depth, &mut out).map_err(|fault| fault.in_field(&member.name))?;
    }
    Ok(out)
}

fn any(plan: &Plan, object: &Map<String, Value>, depth: usize) -> Result<Vec<u8>> {
    let Some(Value::String(url)) = object.get("@type") else { refuse!("an `Any` needs a string under \"@type\"") };
    let value = match (plan.layout_for_url(url), object.get("value").filter(|_| object.len() == 2)) {
        (Some(layout), _) if layout.known.is_none() => {
            members(plan, layout, object.iter().filter(|(name, _)| *name != "@type"), depth + 1)?
        }
        (Some(layout), Some(value)) => {
            message(plan, layout, value, depth + 1).map_err(|fault| fault.in_field("value"))?
        }
        (None, Some(value)) => bytes(value).map_err(|fault| fault.in_field("value"))?,
        (Some(_), None) => refuse!("an `Any` of {} has just \"@type\" and \"value\"", quoted(url)),
        (None, None) => refuse!("the schema has no message for {}", quoted(url)),
    };
    Ok(Any { type_url: url.clone(), value }.encode_to_vec())
}

fn field(plan: &Plan, field: &Field, value: &Value, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let mut scratch = Vec::new();
    match (field.label, &field.kind, value) {
        (Label::Map, Kind::Message(entry), Value::Object(object)) => {
            for (key, value) in BTreeMap::from_iter(object) {
                let body =
                    map_entry(plan, plan.layout(entry), key, value, depth).map_err(|fault| fault.in_entry(key))?;
                wire::write(field.number, field.wire_type, Raw::Bytes(&body), out);
            }
        }
        (Label::Map, ..) => return Err(expected("an object", value)),
        (Label::List { packed }, _, Value::Array(items)) => {
            let mut pack = Vec::new();
            for (index, item) in items.iter().enumerate() {
                match single(plan, field, item, depth, &mut scratch).map_err(|fault| fault.in_item(index))? {
                    raw if packed => wire::write_untagged(field.wire_type, raw, &mut pack),
                    raw => wire::write(field.number, field.wire_type, raw, out),
                }
            }
            if !pack.is_empty() {
                wire::write(field.number, WireType::LengthDelimited, Raw::Bytes(&pack), out);
            }
        }
        (Label::List { .. }, ..) => return Err(expected("an array", value)),
        (shape, ..) => match single(plan, field, value, depth, &mut scratch)? {
            Raw::Number(0) | Raw::Bytes([]) if shape == Label::Implicit => {}
            raw => wire::write(field.number, field.wire_type, raw, out),
        },
    }
    Ok(())
}

fn map_entry(plan: &Plan, entry: &Layout, key: &str, value: &Value, depth: usize) -> Result<Vec<u8>> {
    let key = match (&entry.fields[0].kind, key.parse()) {
        (Kind::Bool, Ok(key)) => Value::Bool(key),
        _ => key.into(),
    };
    let mut body = Vec::new();
    for (field, value) in entry.fields.iter().zip([&key, value]) {
        wire::write(field.number, field.wire_type, single(plan, field, value, depth, &mut Vec::new())?, &mut body);
    }
    Ok(body)
}

/// One value of a field. Any bytes that have to be made are kept in `scratch`.
fn single<'a>(plan: &Plan, field: &Field, value: &'a Value, depth: usize, scratch: &'a mut Vec<u8>) -> Result<Raw<'a>> {
    Ok(Raw::Number(match (&field.kind, value) {
        (Kind::Message(inner), _) => {
            *scratch = message(plan, plan.layout(inner), value, depth + 1)?;
            return Ok(Raw::Bytes(scratch));
        }
        (Kind::Bytes, _) => {
            *scratch = bytes(value)?;
            return Ok(Raw::Bytes(scratch));
        }
        (Kind::String, _) => {
            return Ok(Raw::Bytes(value.as_str().ok_or_else(|| expected("a string", value))?.as_bytes()));
        }
        (Kind::Bool, _) => value.as_bool().ok_or_else(|| expected("true or false", value))?.into(),
        (Kind::Enum(_), Value::Null) if field.holds_null() => 0,
        (Kind::Enum(enumeration), Value::String(name)) => match enumeration.get_value_by_name(name) {
            Some(named) => named.number() as u64,
            None => refuse!("`{}` has no value {}", enumeration.full_name(), quoted(name)),
        },
        (Kind::Enum(_) | Kind::Int32 | Kind::Sfixed32, _) => integer::<i32>(field, value)? as u64,
        (Kind::Int64 | Kind::Sfixed64, _) => integer::<i64>(field, value)? as u64,
        (Kind::Uint32 | Kind::Fixed32, _) => integer::<u32>(field, value)?.into(),
        (Kind::Uint64 | Kind::Fixed64, _) => integer(field, value)?,
        (Kind::Sint32, _) => zigzag(integer::<i32>(field, value)?.into()),
        (Kind::Sint64, _) => zigzag(integer(field, value)?),
        (Kind::Double, _) => float(value)?.to_bits(),
        (Kind::Float, _) => match float(value)? {
            wide if wide.is_finite() && (wide as f32).is_infinite() => refuse!("{value} is out of range for `float`"),
            wide => (wide as f32).to_bits().into(),
        },
    }))
}

fn integer<T: TryFrom<i128>>(field: &Field, value: &Value) -> Result<T> {
    /// From here on, a number with a point or an exponent may have been rounded.
    const EXACT: f64 = (1u64 << 53) as f64;
    let number = match value {
        Value::Number(number) => number.as_i128().or_else(|| {
            number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < EXACT).map(|float| float as i128)
        }),
        Value::String(digits) => digits.parse().ok(),
        _ => None,
    };
    let number = number.ok_or_else(|| expected("an integer", value))?;
    T::try_from(number).map_err(|_| Fault::new(format_args!("{number} is out of range for `{:?}`", field.kind)))
}

fn float(value: &Value) -> Result<f64> {
    match value.as_str() {
        Some("NaN") => Ok(f64::NAN),
        Some("Infinity") => Ok(f64::INFINITY),
        Some("-Infinity") => Ok(f64::NEG_INFINITY),
        _ => value.as_f64().ok_or_else(|| expected("a number", value)),
    }
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).ok_or_else(|| expected("Base64", value))
}

fn expected(what: &str, found: &Value) -> Fault {
    let found = match found {
        Value::String(text) => quoted(text),
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        _ => found.to_string(),
    };
    Fault::new(format_args!("expected {what}, but found {found}"))
}
