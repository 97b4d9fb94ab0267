//! Avro's container files.

use std::fs::File;
use std::io;
use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use vltava::codec::{AvroBlocks, CodecError, HasSchema, Schema, SchemaKind, Shape};

use super::Output;
use crate::container::Header;
use crate::folder::encoding::{Encoding, Fit, Push, Writer, unusable};
use crate::folder::table::{Conformer, Design, Row, Table};

const BLOCK_BYTES: usize = 64 << 10;
const BLOCK_RECORDS: u64 = 1 << 16;

pub(in crate::folder) struct Container;

/// `How` says what is done to a value on its way in.
pub(in crate::folder) struct ContainerWriter<How> {
    how: How,
    schema: AvroBlocks,
    header: Header,
    block: Vec<u8>,
    records: u64,
    output: Output,
}

impl<V: HasSchema + Serialize + 'static> Encoding<V> for Container {
    type Shared = ();
    type Writer<'a> = ContainerWriter<PhantomData<V>>;

    fn extension(&self) -> &'static str {
        Self::EXTENSION
    }

    fn prepare(&self, _: u64) -> io::Result<()> {
        AvroBlocks::header_text(&V::schema()).map(drop).map_err(unusable)
    }

    fn begin(&self, (): &(), file: File) -> io::Result<Self::Writer<'_>> {
        ContainerWriter::new(PhantomData, &V::schema(), file)
    }
}

impl<V: Serialize> Push<V> for ContainerWriter<PhantomData<V>> {
    fn push(&mut self, value: &V) -> io::Result<Fit> {
        let written = self.schema.write(value, &mut self.block);
        self.count(written)
    }
}

impl Table for Container {
    const EXTENSION: &str = "avro";
    const IS_TYPED: bool = true;
    /// It has no conformer if the rows have an Avro schema of their own.
    type Writer = ContainerWriter<Option<Conformer>>;

    fn allows_name(name: &str) -> bool {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    fn begin(&self, design: &Design, file: File) -> io::Result<Self::Writer> {
        match design.schema.as_ref().filter(|schema| schema.kind() == SchemaKind::Avro) {
            Some(own) => ContainerWriter::new(None, own, file),
            None => {
                let schema = Schema::avro(&record(&design.fields, &mut 0)?.to_string());
                ContainerWriter::new(Some(Conformer::new(design, |bytes| BASE64_STANDARD.encode(bytes))), &schema, file)
            }
        }
    }
}

impl Push<Row<'_>> for ContainerWriter<Option<Conformer>> {
    fn push(&mut self, row: &Row<'_>) -> io::Result<Fit> {
        let mut text = Vec::new();
        let written = match (&self.how, row.dynamic) {
            (None, Some(value)) => {
                self.schema.write_dynamic(value, &mut self.block);
                Ok(())
            }
            (None, None) => self.schema.write_json(row.json.get().as_bytes(), &mut self.block),
            (Some(conformer), _) => match conformer.write(row, &mut text) {
                Ok(()) => self.schema.write_json(&text, &mut self.block),
                Err(misfit) => return Fit::refused(misfit),
            },
        };
        self.count(written)
    }
}

impl<How> ContainerWriter<How> {
    fn new(how: How, schema: &Schema, file: File) -> io::Result<Self> {
        let mut output = Output::new(file);
        let header = Header::write(AvroBlocks::header_text(schema).map_err(unusable)?, &mut output)?;
        Ok(Self {
            how,
            schema: AvroBlocks::new(schema).map_err(unusable)?,
            header,
            block: Vec::new(),
            records: 0,
            output,
        })
    }

    fn count(&mut self, written: Result<(), CodecError>) -> io::Result<Fit> {
        if let Err(why) = written {
            return Fit::refused(why);
        }
        self.records += 1;
        if self.block.len() >= BLOCK_BYTES || self.records == BLOCK_RECORDS {
            self.release()?;
        }
        Ok(Fit::Taken)
    }
}

impl<How> Writer for ContainerWriter<How> {
    fn size(&self) -> u64 {
        self.output.length
    }

    fn release(&mut self) -> io::Result<()> {
        if self.records > 0 {
            self.header.write_block(std::mem::take(&mut self.records), &self.block, &mut self.output)?;
            self.block.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<File> {
        self.release().and_then(|()| self.output.finish())
    }
}

/// Each record needs a name of its own, so they are counted.
fn record(fields: &[(String, Shape)], count: &mut usize) -> io::Result<Value> {
    let name = if *count == 0 { "Row".into() } else { format!("Row{count}") };
    *count += 1;
    let fields = fields.iter().map(|(name, shape)| match shape.is_optional() {
        _ if !Container::allows_name(name) => Err(unusable(format_args!("a field of Avro cannot be called {name:?}"))),
        true => Ok(json!({"name": name, "type": schema(shape, count)?, "default": null})),
        false => Ok(json!({"name": name, "type": schema(shape, count)?})),
    });
    Ok(json!({"type": "record", "name": name, "fields": fields.collect::<io::Result<Vec<_>>>()?}))
}

fn schema(shape: &Shape, count: &mut usize) -> io::Result<Value> {
    let decimal =
        |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    let time = |underlying, meaning, digits| {
        let unit = match digits {
            3 => "millis",
            6 => "micros",
            _ => "nanos",
        };
        json!({"type": underlying, "logicalType": format!("{meaning}-{unit}")})
    };
    Ok(match *shape {
        Shape::Null => "null".into(),
        Shape::Boolean => "boolean".into(),
        Shape::Int => "int".into(),
        Shape::Long => "long".into(),
        Shape::UnsignedLong => decimal(20, 0),
        Shape::Float => "float".into(),
        Shape::Double => "double".into(),
        Shape::Decimal { precision, scale } => decimal(precision, scale),
        Shape::Text => "string".into(),
        Shape::Bytes => "bytes".into(),
        Shape::Date => json!({"type": "int", "logicalType": "date"}),
        Shape::Time(digits) => time(if digits == 3 { "int" } else { "long" }, "time", digits),
        Shape::Timestamp(digits) => time("long", "timestamp", digits),
        Shape::LocalTimestamp(digits) => time("long", "local-timestamp", digits),
        Shape::List(ref item) => json!({"type": "array", "items": schema(item, count)?}),
        Shape::Map(ref value) => json!({"type": "map", "values": schema(value, count)?}),
        Shape::Record(ref fields) => record(fields, count)?,
        Shape::Optional(ref inner) => json!(["null", schema(inner, count)?]),
        _ => json!(["null", "string"]),
    })
}
