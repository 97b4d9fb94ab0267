//! Parquet files, by way of Arrow's columns.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_json::ReaderBuilder;
use arrow_json::reader::Decoder;
use arrow_schema::extension::Json;
use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use vltava::codec::Shape;

use crate::folder::encoding::{Fit, Push, Writer, unusable};
use crate::folder::table::{Conformer, Design, Row, Table};

/// Rows become columns so many at a time.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 256 << 10;

/// How to write Parquet.
#[derive(Clone, Copy, Debug)]
pub struct Parquet {
    compression: Compression,
    statistics: Statistics,
    row_group_bytes: usize,
    page_bytes: usize,
}

/// What Parquet's pages are compressed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Nothing.
    None,
    /// Snappy, which every reader has. It is the default.
    Snappy,
    /// Gzip.
    Gzip,
    /// LZ4, in the form that Parquet calls `LZ4_RAW`.
    Lz4,
    /// Zstandard.
    Zstd,
}

/// Of what a file tells the least and the greatest value in each column, so that readers can pass it over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Statistics {
    /// Nothing.
    None,
    /// Each row group.
    RowGroups,
    /// Each row group and each page. It is the default.
    Pages,
}

impl Default for Parquet {
    fn default() -> Self {
        Self {
            compression: Compression::Snappy,
            statistics: Statistics::Pages,
            row_group_bytes: 16 << 20,
            page_bytes: 1 << 20,
        }
    }
}

impl Parquet {
    /// Sets the compression.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Sets which statistics are written.
    #[must_use]
    pub fn statistics(self, statistics: Statistics) -> Self {
        Self { statistics, ..self }
    }

    /// Ends a row group once it has about so many bytes, or a million rows: 16 MiB by default. It is held in memory.
    #[must_use]
    pub fn row_group_bytes(self, bytes: usize) -> Self {
        Self { row_group_bytes: bytes, ..self }
    }

    /// Ends a page once it has about so many bytes before compression, or 20,000 rows: 1 MiB by default.
    #[must_use]
    pub fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: bytes, ..self }
    }

    fn properties(&self) -> WriterProperties {
        let compression = match self.compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Gzip => basic::Compression::GZIP(basic::GzipLevel::default()),
            Compression::Lz4 => basic::Compression::LZ4_RAW,
            Compression::Zstd => basic::Compression::ZSTD(basic::ZstdLevel::default()),
        };
        let statistics = match self.statistics {
            Statistics::None => EnabledStatistics::None,
            Statistics::RowGroups => EnabledStatistics::Chunk,
            Statistics::Pages => EnabledStatistics::Page,
        };
        let builder = WriterProperties::builder().set_compression(compression).set_statistics_enabled(statistics);
        builder.set_data_page_size_limit(self.page_bytes.max(1)).build()
    }
}

pub(in crate::folder) struct ParquetWriter {
    conformer: Conformer,
    /// The rows that are not yet in columns, and how many they are.
    text: Vec<u8>,
    rows: usize,
    decoder: Decoder,
    row_group_bytes: usize,
    file: ArrowWriter<File>,
}

impl Table for Parquet {
    const EXTENSION: &str = "parquet";
    const IS_TYPED: bool = true;
    type Writer = ParquetWriter;

    fn budget(&self) -> usize {
        self.row_group_bytes.saturating_mul(2)
    }

    fn begin(&self, design: &Design, file: File) -> io::Result<ParquetWriter> {
        let schema = Arc::new(Schema::new(fields(&design.fields)));
        let options = ArrowWriterOptions::new().with_properties(self.properties()).with_skip_arrow_metadata(true);
        Ok(ParquetWriter {
            conformer: Conformer::new(design, |bytes| hex::encode(bytes)),
            text: Vec::new(),
            rows: 0,
            decoder: ReaderBuilder::new(schema.clone())
                .with_batch_size(BATCH_ROWS)
                .build_decoder()
                .map_err(unusable)?,
            row_group_bytes: self.row_group_bytes,
            file: ArrowWriter::try_new_with_options(file, schema, options).map_err(trouble)?,
        })
    }
}

impl ParquetWriter {
    fn make_columns(&mut self) -> io::Result<()> {
        self.decoder.decode(&self.text).map_err(unusable)?;
        self.text.clear();
        self.rows = 0;
        self.decoder.flush().map_err(unusable)?.map_or(Ok(()), |batch| self.file.write(&batch).map_err(trouble))
    }
}

impl Push<Row<'_>> for ParquetWriter {
    fn push(&mut self, row: &Row<'_>) -> io::Result<Fit> {
        if let Err(misfit) = self.conformer.write(row, &mut self.text) {
            return Fit::refused(misfit);
        }
        self.rows += 1;
        if self.rows == BATCH_ROWS || self.text.len() >= BATCH_BYTES {
            self.make_columns()?;
            if self.file.in_progress_size() >= self.row_group_bytes {
                self.release()?;
            }
        }
        Ok(Fit::Taken)
    }
}

impl Writer for ParquetWriter {
    fn size(&self) -> u64 {
        (self.file.bytes_written() + self.file.in_progress_size()) as u64
    }

    fn held(&self) -> usize {
        self.file.memory_size()
    }

    fn release(&mut self) -> io::Result<()> {
        self.file.flush().map_err(trouble)
    }

    fn finish(mut self) -> io::Result<File> {
        self.make_columns()?;
        self.file.into_inner().map_err(trouble)
    }
}

fn trouble(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(unusable, |cause| *cause),
        error => unusable(error),
    }
}

fn fields(fields: &[(String, Shape)]) -> Fields {
    fields.iter().map(|(name, shape)| field(name, shape)).collect()
}

fn field(name: &str, shape: &Shape) -> Field {
    let unit = |digits| match digits {
        3 => TimeUnit::Millisecond,
        6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    };
    let data_type = match *shape {
        Shape::Null => DataType::Null,
        Shape::Boolean => DataType::Boolean,
        Shape::Int => DataType::Int32,
        Shape::Long => DataType::Int64,
        Shape::UnsignedLong => DataType::UInt64,
        Shape::Float => DataType::Float32,
        Shape::Double => DataType::Float64,
        Shape::Decimal { precision, scale } => DataType::Decimal128(precision as u8, scale as i8),
        Shape::Text => DataType::Utf8,
        Shape::Bytes => DataType::Binary,
        Shape::Date => DataType::Date32,
        Shape::Time(3) => DataType::Time32(unit(3)),
        Shape::Time(digits) => DataType::Time64(unit(digits)),
        Shape::Timestamp(digits) => DataType::Timestamp(unit(digits), Some("UTC".into())),
        Shape::LocalTimestamp(digits) => DataType::Timestamp(unit(digits), None),
        Shape::List(ref item) => DataType::List(field("element", item).into()),
        Shape::Record(ref members) => DataType::Struct(fields(members)),
        Shape::Map(ref value) => {
            return Field::new_map(name, "key_value", field("key", &Shape::Text), field("value", value), false, false);
        }
        Shape::Optional(ref inner) => return field(name, inner).with_nullable(true),
        _ => return Field::new(name, DataType::Utf8, true).with_extension_type(Json::default()),
    };
    Field::new(name, data_type, shape.is_optional())
}
