//! A directory or a prefix in S3 as a destination.

use std::time::Duration;

use jiff::SignedDuration;
use vltava::codec::Schema;
use vltava::{Builder, Topic};
use vltava_connect::Connect;
use vltava_connect::folder::{self, Columns, CsvStyle, Folder, Parquet};

use super::format::Format;
use super::payload::Payload;

pub(super) const HEADING: &str = "Writing files";
pub(super) const CSV: &str = "Writing CSV";
pub(super) const PARQUET: &str = "Writing Parquet";

const CONNECTOR: &str = "folder";

#[derive(clap::Args)]
pub(super) struct FolderOptions {
    /// Put each record in the subfolder that its time gives, in UTC, such as day=%Y-%m-%d/hour=%H
    #[arg(long, value_name = "PATTERN", help_heading = HEADING)]
    by_time: Option<String>,

    /// Publish a file once it is about this large [default: 128MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = HEADING)]
    roll_size: Option<u64>,

    /// Publish a file at the latest this long after it was begun [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = age, help_heading = HEADING)]
    roll_age: Option<Duration>,

    /// Write it so that Excel reads it as UTF-8, and no cell runs as a formula
    #[arg(long, help_heading = CSV)]
    for_spreadsheets: bool,

    /// What the pages are compressed with [default: snappy]
    #[arg(long, value_name = "CODEC", ignore_case = true, help_heading = PARQUET)]
    compression: Option<Compression>,

    /// How large a row group may grow in memory [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = PARQUET)]
    row_group_size: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compression {
    None,
    Snappy,
    Gzip,
    Lz4,
    Zstd,
}

/// What the files are like.
pub(super) struct Design {
    pub(super) format: Format,
    pub(super) delimiter: Option<u8>,
    /// Gives the columns, in place of each value's own schema or its JSON.
    pub(super) schema: Option<Schema>,
}

impl FolderOptions {
    pub(super) fn write<K: Send + 'static>(
        &self,
        builder: &Builder,
        topic: &Topic<K, Payload>,
        to: Folder,
        like: Design,
    ) {
        let folder = self.by_time.as_deref().into_iter().fold(to, Folder::by_time);
        let folder = self.roll_size.into_iter().fold(folder, Folder::roll_at);
        let folder = self.roll_age.into_iter().fold(folder, Folder::roll_after);
        let columns = like.schema.map_or_else(|| Columns::of_each(Payload::typed), Columns::of_schema);
        match like.format {
            Format::Text => builder.export(CONNECTOR, topic, folder.lines()),
            Format::Jsonl => builder.export(CONNECTOR, topic, folder.json_lines()),
            Format::Csv => builder.export(CONNECTOR, topic, folder.csv(self.csv(like.delimiter), columns)),
            Format::Avro => builder.export(CONNECTOR, topic, folder.avro_from_json(columns)),
            Format::Parquet => builder.export(CONNECTOR, topic, folder.parquet(self.parquet(), columns)),
        }
    }

    fn csv(&self, delimiter: Option<u8>) -> CsvStyle {
        let style = delimiter.into_iter().fold(CsvStyle::default(), CsvStyle::delimiter);
        if self.for_spreadsheets { style.for_spreadsheets() } else { style }
    }

    fn parquet(&self) -> Parquet {
        let compression = self.compression.map(|chosen| match chosen {
            Compression::None => folder::Compression::None,
            Compression::Snappy => folder::Compression::Snappy,
            Compression::Gzip => folder::Compression::Gzip,
            Compression::Lz4 => folder::Compression::Lz4,
            Compression::Zstd => folder::Compression::Zstd,
        });
        let parquet = compression.into_iter().fold(Parquet::default(), Parquet::compression);
        let row_group_bytes = self.row_group_size.map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
        row_group_bytes.into_iter().fold(parquet, Parquet::row_group_bytes)
    }
}

fn size(argument: &str) -> Result<u64, &'static str> {
    const UNITS: [(&str, u64); 7] = [
        ("", 1),
        ("kb", 1_000),
        ("mb", 1_000_000),
        ("gb", 1_000_000_000),
        ("kib", 1 << 10),
        ("mib", 1 << 20),
        ("gib", 1 << 30),
    ];
    let (number, unit) = argument.split_at(argument.find(|it: char| !it.is_ascii_digit()).unwrap_or(argument.len()));
    let factor = UNITS.iter().find(|(name, _)| unit.trim().eq_ignore_ascii_case(name)).map(|(_, factor)| *factor);
    let bytes = factor.and_then(|factor| number.parse::<u64>().ok()?.checked_mul(factor));
    bytes.filter(|&bytes| bytes > 0).ok_or("it is not like 500000, 64MB or 128MiB")
}

fn age(argument: &str) -> Result<Duration, &'static str> {
    let age = argument.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    age.map(SignedDuration::unsigned_abs).ok_or("it is not like 30s, 10m or 1h")
}
