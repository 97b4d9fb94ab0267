//! From the wire format to JSON text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost::encoding::{WireType, decode_key};
use prost_reflect::Kind;
use prost_reflect::prost_types::Any;
use serde::Serialize;

use super::{Field, Known, Label, Layout, Plan};
use crate::fault::{Fault, Result};
use crate::protobuf::wire::{self, DEPTH, Raw, unzigzag};

/// How much longer than its record a text may be, beside a fixed factor. Defaults take no bytes, but are printed.
const GROWTH_BYTES: usize = 16 << 20;

pub(super) fn write(plan: &Plan, body: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let (start, allowed) = (out.len(), GROWTH_BYTES.saturating_add(body.len().saturating_mul(32)));
    let written = Writer { plan, out, start, allowed }.message(plan.layout(&plan.root), body, 0);
    written.inspect_err(|_| out.truncate(start))
}

/// The values of a message's fields, by their places in its layout.
type Values<'a> = BTreeMap<usize, Vec<Raw<'a>>>;

fn values<'a>(layout: &Layout, mut body: &'a [u8]) -> Result<Values<'a>> {
    let (mut values, mut chosen) = (Values::new(), BTreeMap::new());
    while !body.is_empty() {
        let (number, wire_type) = decode_key(&mut body).map_err(Fault::new)?;
        let value = wire::read(number, wire_type, &mut body).map_err(Fault::from);
        let Some(&index) = layout.by_number.get(&number) else {
            value.map_err(|fault| fault.in_field(&number.to_string()))?;
            continue;
        };
        let field = &layout.fields[index];
        // Of a oneof's fields, the last one wins.
        if let Some(rival) = field.oneof.and_then(|oneof| chosen.insert(oneof, index)).filter(|&rival| rival != index) {
            values.remove(&rival);
        }
        let added = value.and_then(|value| add(field, wire_type, value, values.entry(index).or_default()));
        added.map_err(|fault| fault.in_field(&field.name))?;
    }
    Ok(values)
}

fn add<'a>(field: &Field, wire_type: WireType, value: Raw<'a>, values: &mut Vec<Raw<'a>>) -> Result<()> {
    match (value, field.label) {
        _ if wire_type == field.wire_type => values.push(value),
        (Raw::Bytes(mut packed), Label::List { .. }) if wire_type == WireType::LengthDelimited && field.is_number() => {
            while !packed.is_empty() {
                values.push(wire::read(field.number, field.wire_type, &mut packed)?);
            }
        }
        _ => refuse!("the wire type {wire_type:?} does not fit `{:?}`", field.kind),
    }
    Ok(())
}

/// The body of a message that came in any number of parts, which are merged.
fn merged<'a>(parts: &[Raw<'a>]) -> Cow<'a, [u8]> {
    let bytes = |part: &Raw<'a>| if let Raw::Bytes(bytes) = *part { bytes } else { &[] };
    match parts {
        [only] => bytes(only).into(),
        _ => parts.iter().flat_map(bytes).copied().collect(),
    }
}

struct Writer<'a> {
    plan: &'a Plan,
    out: &'a mut Vec<u8>,
    start: usize,
    allowed: usize,
}

impl Writer<'_> {
    fn message(&mut self, layout: &Layout, body: &[u8], depth: usize) -> Result<()> {
        if depth > DEPTH {
            refuse!("it is nested more than {DEPTH} deep");
        }
        let values = values(layout, body)?;
        match layout.known {
            Some(Known::Wrapper) => self.field(&layout.fields[0], values.get(&0).map_or(&[], Vec::as_slice), depth),
            Some(Known::Value) => match values.first_key_value() {
                Some((&index, values)) => self.field(&layout.fields[index], values, depth),
                None => self.put(&()),
            },
            Some(Known::Any) => match Any::decode(body).map_err(Fault::new)? {
                any if any == Any::default() => self.put(&BTreeMap::<u8, u8>::new()),
                any => self.any(&any, depth),
            },
            Some(Known::Text(kind)) if let Some(text) = kind.show(body) => self.put(&text),
            _ => {
                self.out.push(b'{');
                self.members(layout, &values, depth)
            }
        }
    }

    /// The rest of an object.
    fn members(&mut self, layout: &Layout, values: &Values<'_>, depth: usize) -> Result<()> {
        for (index, field) in layout.fields.iter().enumerate() {
            let values = values.get(&index).map_or(&[][..], Vec::as_slice);
            if !values.is_empty() || !matches!(field.label, Label::Optional | Label::Required) {
                self.key(&field.name)?;
                self.field(field, values, depth).map_err(|fault| fault.in_field(&field.name))?;
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    /// If its type is not in the schema, its bytes are shown.
    fn any(&mut self, any: &Any, depth: usize) -> Result<()> {
        self.out.push(b'{');
        self.key("@type")?;
        self.put(&any.type_url)?;
        match self.plan.layout_for_url(&any.type_url) {
            Some(_) if depth >= DEPTH => refuse!("it is nested more than {DEPTH} deep"),
            Some(layout) if layout.known.is_none() => {
                return self.members(layout, &values(layout, &any.value)?, depth + 1);
            }
            Some(layout) => self.key("value").and_then(|()| self.message(layout, &any.value, depth + 1))?,
            None => self.key("value").and_then(|()| self.put(&BASE64_STANDARD.encode(&any.value)))?,
        }
        self.out.push(b'}');
        Ok(())
    }

    fn field(&mut self, field: &Field, values: &[Raw<'_>], depth: usize) -> Result<()> {
        match (field.label, &field.kind) {
            (Label::Map, Kind::Message(entry)) => self.map(self.plan.layout(entry), values, depth),
            (Label::List { .. }, _) => {
                self.out.push(b'[');
                for (index, value) in values.chunks(1).enumerate() {
                    self.out.extend((index > 0).then_some(b','));
                    self.single(field, value, depth).map_err(|fault| fault.in_item(index))?;
                }
                self.out.push(b']');
                Ok(())
            }
            _ => self.single(field, values, depth),
        }
    }

    fn map(&mut self, entry: &Layout, entries: &[Raw<'_>], depth: usize) -> Result<()> {
        let mut map = BTreeMap::new();
        for (index, raw) in entries.iter().enumerate() {
            let Raw::Bytes(body) = *raw else { continue };
            let mut parts = values(entry, body).map_err(|fault| fault.in_item(index))?;
            let key = self.key_text(&entry.fields[0], &parts.remove(&0).unwrap_or_default());
            map.insert(key.map_err(|fault| fault.in_item(index))?, parts.remove(&1).unwrap_or_default());
        }
        self.out.push(b'{');
        for (key, values) in map {
            self.key(&key)?;
            self.single(&entry.fields[1], &values, depth).map_err(|fault| fault.in_entry(&key))?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn key_text(&mut self, field: &Field, values: &[Raw<'_>]) -> Result<String> {
        if let Some(Raw::Bytes(bytes)) = values.last() {
            return Ok(str::from_utf8(bytes).map_err(Fault::new)?.into());
        }
        let start = self.out.len();
        self.single(field, values, 0)?;
        Ok(self.out.drain(start..).filter(|&byte| byte != b'"').map(char::from).collect())
    }

    /// The value that some occurrences of a field amount to. With none, it is the default.
    fn single(&mut self, field: &Field, values: &[Raw<'_>], depth: usize) -> Result<()> {
        if self.out.len() - self.start > self.allowed {
            refuse!("its JSON would have more than {} bytes", self.allowed);
        }
        let (bits, bytes) = match values.last() {
            Some(&Raw::Number(bits)) => (bits, &[][..]),
            Some(&Raw::Bytes(bytes)) => (0, bytes),
            None => (0, &[][..]),
        };
        match &field.kind {
            Kind::Message(message) => self.message(self.plan.layout(message), &merged(values), depth + 1),
            Kind::Enum(_) if field.holds_null() => self.put(&()),
            Kind::Enum(enumeration) => match enumeration.get_value(bits as i32) {
                Some(value) => self.put(value.name()),
                None => self.put(&(bits as i32)),
            },
            Kind::String => self.put(str::from_utf8(bytes).map_err(Fault::new)?),
            Kind::Bytes => self.put(&BASE64_STANDARD.encode(bytes)),
            Kind::Bool => self.put(&(bits != 0)),
            Kind::Int32 | Kind::Sfixed32 => self.put(&(bits as i32)),
            Kind::Int64 | Kind::Sfixed64 => self.put(&(bits as i64)),
            Kind::Uint32 | Kind::Fixed32 => self.put(&(bits as u32)),
            Kind::Uint64 | Kind::Fixed64 => self.put(&bits),
            Kind::Sint32 => self.put(&unzigzag((bits as u32).into())),
            Kind::Sint64 => self.put(&unzigzag(bits)),
            Kind::Float => self.float(f32::from_bits(bits as u32)),
            Kind::Double => self.float(f64::from_bits(bits)),
        }
    }

    fn float(&mut self, number: impl Into<f64> + Serialize + Copy) -> Result<()> {
        match number.into() {
            f64::INFINITY => self.put("Infinity"),
            f64::NEG_INFINITY => self.put("-Infinity"),
            wide if wide.is_nan() => self.put("NaN"),
            _ => self.put(&number),
        }
    }

    fn key(&mut self, name: &str) -> Result<()> {
        if self.out.last() != Some(&b'{') {
            self.out.push(b',');
        }
        self.put(name)?;
        self.out.push(b':');
        Ok(())
    }

    fn put(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        serde_json::to_writer(&mut *self.out, value).map_err(Fault::new)
    }
}
