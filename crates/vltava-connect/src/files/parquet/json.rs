//! Rows as JSON, in the same forms as the plain JSON of Avro and Protobuf where Arrow's own would differ or lose something.

use std::sync::{Arc, mpsc};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

/// `take` also gets why the text is not the whole row, if it is not.
pub(super) fn each_row(
    batch: &RecordBatch,
    has_bytes_as_lists: bool,
    is_wanted: impl Fn(usize) -> bool,
    mut take: impl FnMut(usize, &[u8], Option<String>),
) -> Result<(), ArrowError> {
    let rows = StructArray::from(batch.clone());
    let field = Arc::new(Field::new("", rows.data_type().clone(), false));
    let (faults, found_faults) = mpsc::channel();
    let options = EncoderOptions::default()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(Forms { has_bytes_as_lists, faults }));
    let (mut encoder, mut text) = (make_encoder(&field, &rows, &options)?, Vec::new());
    for row in (0..rows.len()).filter(|&row| is_wanted(row)) {
        text.clear();
        encoder.encode(row, &mut text);
        take(row, &text, found_faults.try_iter().last());
    }
    Ok(())
}

#[derive(Debug)]
struct Forms {
    has_bytes_as_lists: bool,
    faults: mpsc::Sender<String>,
}

impl EncoderFactory for Forms {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let has_lists = self.has_bytes_as_lists;
        let bytes = move |bytes: &[u8], out: &mut Vec<u8>| match has_lists {
            true => put(bytes, out),
            false => put(BASE64_STANDARD.encode(bytes), out),
        };
        let shown = |array| ArrayFormatter::try_new(array, &FormatOptions::new());
        let encoder = match array.data_type() {
            DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
                by(|row, out| put(uuid::Uuid::from_slice(array.as_fixed_size_binary().value(row)).ok(), out))
            }
            DataType::FixedSizeBinary(_) => by(move |row, out| bytes(array.as_fixed_size_binary().value(row), out)),
            DataType::Binary => by(move |row, out| bytes(array.as_binary::<i32>().value(row), out)),
            DataType::Float32 => by(|row, out| real(array.as_primitive::<Float32Type>().value(row), out)),
            DataType::Float64 => by(|row, out| real(array.as_primitive::<Float64Type>().value(row), out)),
            DataType::Decimal128(..) | DataType::Decimal256(..) => {
                let digits = shown(array)?;
                by(move |row, out| put(digits.value(row).to_string(), out))
            }
            DataType::Interval(_) => {
                let why =
                    format!("its column {:?} is an INTERVAL, whose months cannot be read; leave it out", field.name());
                return Err(ArrowError::SchemaError(why));
            }
            // Arrow would write its error in the place of a time that is out of range, as DuckDB's `infinity` is.
            kind if kind.is_temporal() => {
                let (times, faults, mut text) = (shown(array)?, self.faults.clone(), String::new());
                by(move |row, out| {
                    text.clear();
                    let outcome = times.value(row).write(&mut text);
                    put(outcome.is_ok().then_some(&text), out);
                    if let Err(why) = outcome {
                        let _ =
                            faults.send(format!("column `{}` has a time that is out of range: {why}", field.name()));
                    }
                })
            }
            DataType::Map(entries, _) if *array.as_map().key_type() != DataType::Utf8 => {
                let (map, DataType::Struct(parts)) = (array.as_map(), entries.data_type()) else { return Ok(None) };
                let (keys, mut values) = (shown(map.keys())?, make_encoder(&parts[1], map.values(), options)?);
                by(move |row, out| {
                    let (start, end) = (map.value_offsets()[row] as usize, map.value_offsets()[row + 1] as usize);
                    out.push(b'{');
                    for entry in start..end {
                        out.extend((entry > start).then_some(b','));
                        put(keys.value(entry).to_string(), out);
                        out.push(b':');
                        if values.is_null(entry) { put((), out) } else { values.encode(entry, out) }
                    }
                    out.push(b'}');
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

fn by<'a>(encode: impl FnMut(usize, &mut Vec<u8>) + 'a) -> Box<dyn Encoder + 'a> {
    struct By<F>(F);

    impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for By<F> {
        fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
            (self.0)(row, out);
        }
    }

    Box::new(By(encode))
}

fn real(number: impl Into<f64> + Serialize + Copy, out: &mut Vec<u8>) {
    match number.into() {
        f64::INFINITY => put("Infinity", out),
        f64::NEG_INFINITY => put("-Infinity", out),
        wide if wide.is_nan() => put("NaN", out),
        _ => put(number, out),
    }
}

fn put(value: impl Serialize, out: &mut Vec<u8>) {
    // Neither these values nor a vector can fail.
    let _ = serde_json::to_writer(out, &value);
}
