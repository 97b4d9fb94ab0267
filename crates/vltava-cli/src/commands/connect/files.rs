//! Files as a source.

use std::num::NonZeroUsize;

use vltava::{Builder, Topic};
use vltava_connect::Connect;
use vltava_connect::files::{Csv, Files, Selection};

use super::entry::{self, Entry};
use super::format::Format;
use super::location::Location;
use super::row::Row;

pub(super) const CSV: &str = "Reading CSV";
pub(super) const PARQUET: &str = "Reading Parquet";

const CONNECTOR: &str = "files";

#[derive(clap::Args)]
pub(super) struct FileOptions {
    /// Which row is the header, counting from 1 those that are not empty [default: found from the first rows]
    #[arg(long, value_name = "N", help_heading = CSV)]
    header_row: Option<NonZeroUsize>,

    /// Read only these columns, with commas between
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = PARQUET)]
    columns: Vec<String>,
}

impl FileOptions {
    pub(super) fn read(&self, builder: &Builder, from: &Location, format: Format, delimiter: Option<u8>, topic: &str) {
        let files = Files::at(from.to_read());
        let csv = delimiter.into_iter().fold(Csv::default(), Csv::delimiter);
        let csv = self.header_row.into_iter().map(NonZeroUsize::get).fold(csv, Csv::header_row);
        let columns = Selection::default().columns(&self.columns);
        match format {
            Format::Text => builder.read_from(CONNECTOR, files.lines()).to(&Topic::new(topic)),
            Format::Jsonl => entry::send(builder.read_from(CONNECTOR, files.json_lines::<Entry>()), topic),
            Format::Csv => entry::send(builder.read_from(CONNECTOR, files.csv::<Entry<Row>>(csv)), topic),
            Format::Avro => entry::send(builder.read_from(CONNECTOR, files.avro_as_json::<Entry>()), topic),
            Format::Parquet => entry::send(builder.read_from(CONNECTOR, files.parquet::<Entry>(columns)), topic),
        }
    }
}
