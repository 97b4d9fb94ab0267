//! What kind of files are read or written.

use std::collections::BTreeMap;
use std::path::Path;

use vltava_connect::files::Files;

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

    /// That of a file or a pattern, or the one that all the files in and below a directory agree on.
    pub(super) fn found_at(path: &Path) -> Result<Self, String> {
        let paths =
            if path.is_dir() { Files::at(path).paths().map_err(|cause| cause.to_string())? } else { vec![path.into()] };
        let formats = BTreeMap::from_iter(paths.iter().map(|path| (Self::by_extension(path), path.display())));
        match Vec::from_iter(formats).as_slice() {
            [(Some(format), _)] => Ok(*format),
            [(_, one), (_, other), ..] => {
                Err(format!("{one} and {other} are of different kinds; give a pattern, or --format"))
            }
            _ => Err("no extension says what the files are; give --format".into()),
        }
    }
}

fn delimiter(argument: &str) -> Result<u8, &'static str> {
    match argument.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("it must be one character of ASCII, and no quote or line break"),
    }
}
