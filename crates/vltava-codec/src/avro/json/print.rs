//! From Avro's bytes to plain JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use uuid::Uuid;

use crate::avro::cursor::Cursor;
use crate::avro::limits::GROWTH_BYTES;
use crate::avro::logical::Logical;
use crate::avro::schema::{Kind, Model, Node, Record};
use crate::fault::{Fault, Result, refuse};

pub(in crate::avro) fn print(model: &Model, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    // Escaping makes a byte into six at most.
    let limit = out.len() + 6 * bytes.len() + GROWTH_BYTES;
    Cursor::read(model, bytes, |cursor| Printer { out, limit }.value(model.root(), cursor))
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    limit: usize,
}

impl Printer<'_> {
    fn value<'c>(&mut self, node: &'c Node, cursor: &mut Cursor<'c>) -> Result<()> {
        if self.out.len() > self.limit {
            refuse!("as JSON, the value would grow by more than the limit of {GROWTH_BYTES} bytes");
        }
        let node = cursor.branch(node)?;
        match (&node.kind, node.logical) {
            (Kind::Null | Kind::Union(_), _) => self.put(()),
            (Kind::Boolean, _) => self.put(cursor.boolean()?),
            (Kind::Int | Kind::Long, _) => self.put(cursor.integer(node)?),
            (Kind::Float, _) => self.real(cursor.float()?),
            (Kind::Double, _) => self.real(cursor.double()?),
            (Kind::String, _) => self.put(cursor.text()?),
            (_, Some(Logical::Decimal(decimal))) => self.put(decimal.text(cursor.bytes(node)?)?),
            (_, Some(Logical::Uuid)) => self.put(Uuid::from_bytes(cursor.array()?).to_string()),
            (Kind::Bytes | Kind::Fixed(..), _) => self.put(BASE64_STANDARD.encode(cursor.bytes(node)?)),
            (Kind::Enum(_, symbols), _) => self.put(cursor.choice(&symbols.list, "symbol")?),
            (Kind::Record(_, record), _) => self.enclosed(*b"{}", |this| this.fields(record, cursor)),
            (Kind::Array(item), _) => self.enclosed(*b"[]", |this| {
                cursor.items(|cursor, index| {
                    this.out.extend((index > 0).then_some(b','));
                    this.value(&cursor.model[*item], cursor).map_err(|fault| fault.in_item(index))
                })
            }),
            (Kind::Map(value), _) => self.enclosed(*b"{}", |this| {
                cursor.items(|cursor, index| {
                    let key = cursor.text()?;
                    this.key(index, key)?;
                    this.value(&cursor.model[*value], cursor).map_err(|fault| fault.in_entry(key))
                })
            }),
        }
    }

    fn fields(&mut self, record: &Record, cursor: &mut Cursor<'_>) -> Result<()> {
        cursor.nested(record.fields.len(), |cursor| {
            record.fields.iter().enumerate().try_for_each(|(index, field)| {
                self.key(index, &field.name)?;
                self.value(&cursor.model[field.node], cursor).map_err(|fault| fault.in_field(&field.name))
            })
        })
    }

    fn enclosed(&mut self, [open, close]: [u8; 2], contents: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.push(open);
        contents(self)?;
        self.out.push(close);
        Ok(())
    }

    fn key(&mut self, index: usize, key: &str) -> Result<()> {
        self.out.extend((index > 0).then_some(b','));
        self.put(key)?;
        self.out.push(b':');
        Ok(())
    }

    fn real(&mut self, number: impl Into<f64> + Serialize + Copy) -> Result<()> {
        match number.into() {
            f64::INFINITY => self.put("Infinity"),
            f64::NEG_INFINITY => self.put("-Infinity"),
            wide if wide.is_nan() => self.put("NaN"),
            _ => self.put(number),
        }
    }

    fn put(&mut self, value: impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut *self.out, &value).map_err(Fault::new)
    }
}
