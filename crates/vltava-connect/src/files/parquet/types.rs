//! The types that a file's columns are read as.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::errors::Result;

/// Spark's INT96 times are read in microseconds, since in nanoseconds those beyond the year 2262 would wrap around.
pub(super) fn load(file: &File) -> Result<ArrowReaderMetadata> {
    // Parquet's own types are enough, and are far fewer than Arrow's.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let found = ArrowReaderMetadata::load(file, options.clone())?;
    let mut leaves = found.parquet_schema().columns().iter().map(|column| column.physical_type());
    let fields = Fields::from_iter(found.schema().fields().iter().map(|field| widen(field, &mut leaves)));
    if fields == *found.schema().fields() {
        return Ok(found);
    }
    ArrowReaderMetadata::try_new(found.metadata().clone(), options.with_schema(Arc::new(Schema::new(fields))))
}

fn widen(field: &FieldRef, leaves: &mut impl Iterator<Item = Type>) -> FieldRef {
    let wider = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| widen(field, leaves)).collect()),
        DataType::List(item) => DataType::List(widen(item, leaves)),
        DataType::Map(entries, is_sorted) => DataType::Map(widen(entries, leaves), *is_sorted),
        _ if leaves.next() == Some(Type::INT96) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(wider))
}
