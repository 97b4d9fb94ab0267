//! Files as an end.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use vltava::{Builder, Topic};
use vltava_connect::Connect;
use vltava_connect::files::{Csv, Files};

use super::entry::{self, Entry, Recipe};
use super::location::Location;
use super::row::Row;
use crate::failure::{Exit, Result};
use crate::schema_file::unreadable;

const CONNECTOR: &str = "files";

#[derive(clap::Args)]
#[group(id = "files")]
#[command(next_help_heading = "Files")]
pub(super) struct Options {
    /// What the files are [default: by their extension]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,

    /// What stands between the cells of CSV: one character, or `tab` [default: found from the first rows]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,

    /// Which row of CSV is the header, counting from 1 those that are not empty [default: found from the first rows]
    #[arg(long, value_name = "N")]
    header_row: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Format {
    #[value(alias = "lines")]
    Text,
    #[value(aliases = ["json", "ndjson", "json-lines"])]
    Jsonl,
    Csv,
}

impl Options {
    pub(super) fn read(&self, builder: &Builder, from: &Location, topic: &str, recipe: Recipe, exits: bool) -> Result {
        if exits && !from.is_pattern() {
            fs::metadata(from.spelled()).map_err(|error| unreadable(from.spelled(), &error))?;
        }
        let unknown = || Exit::Usage.because("no one extension says what the files are; give --format").at(from);
        let format = self.format.or_else(|| Format::at(from.spelled())).ok_or_else(unknown)?;
        if format == Format::Text && (recipe.key.is_some() || recipe.schema.is_some()) {
            return Err(Exit::Usage.because("lines of text have no fields for a key or a schema; give --format"));
        }
        recipe.adopt();
        let files = Files::at(from.to_read());
        match format {
            Format::Text => builder.read_from(CONNECTOR, files.lines()).to(&Topic::new(topic)),
            Format::Jsonl => entry::send(builder.read_from(CONNECTOR, files.json_lines::<Entry>()), topic),
            Format::Csv => entry::send(builder.read_from(CONNECTOR, files.csv::<Entry<Row>>(self.csv())), topic),
        }
        Ok(())
    }

    fn csv(&self) -> Csv {
        let csv = self.delimiter.into_iter().fold(Csv::default(), Csv::delimiter);
        self.header_row.into_iter().map(NonZeroUsize::get).fold(csv, Csv::header_row)
    }
}

impl Format {
    /// That of a file or a pattern, or the one that a directory's files agree on.
    fn at(path: &Path) -> Option<Self> {
        let Ok(files) = fs::read_dir(path) else { return Self::of(path) };
        let formats = BTreeSet::from_iter(files.filter_map(|file| Self::of(&file.ok()?.path())));
        formats.first().copied().filter(|_| formats.len() == 1)
    }

    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "txt" | "log" => Some(Self::Text),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "csv" | "tsv" => Some(Self::Csv),
            _ => None,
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
