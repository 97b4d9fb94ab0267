//! What kind of files are read or written.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub(super) const HEADING: &str = "Files and S3";
pub(super) const CSV: &str = "CSV";

#[derive(clap::Args)]
pub(super) struct FormatOptions {
    /// What the files are [default: by the extension, or else jsonl for those that are written]
    #[arg(short, long, ignore_case = true, help_heading = HEADING)]
    pub(super) format: Option<Format>,

    /// What stands between cells: one character, or `tab` [default: found when reading, and a comma when writing]
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = CSV)]
    pub(super) delimiter: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Format {
    #[value(alias = "lines")]
    Text,
    #[value(aliases = ["json", "ndjson", "json-lines"])]
    Jsonl,
    Csv,
    Avro,
    Parquet,
}

impl Format {
    pub(super) fn by_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "txt" | "log" => Some(Self::Text),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "csv" | "tsv" => Some(Self::Csv),
            "avro" => Some(Self::Avro),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    /// That of a file or a pattern, or the one that the files in and below a directory agree on.
    pub(super) fn found_at(path: &Path) -> Option<Self> {
        let formats = if path.is_dir() { Self::below(path) } else { Self::by_extension(path).into_iter().collect() };
        formats.first().copied().filter(|_| formats.len() == 1)
    }

    fn below(directory: &Path) -> BTreeSet<Self> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_']));
        let formats = visible.flat_map(|entry| match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => Self::below(&entry.path()),
            false => Self::by_extension(&entry.path()).into_iter().collect(),
        });
        formats.collect()
    }
}

fn delimiter(argument: &str) -> Result<u8, &'static str> {
    match argument.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("it must be one character of ASCII, and no quote or line break"),
    }
}
