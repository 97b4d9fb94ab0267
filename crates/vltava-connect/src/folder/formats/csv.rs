//! Rows of text under a header.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};

use csv::{QuoteStyle, Terminator, WriterBuilder};
use vltava::codec::Shape;

use super::Output;
use crate::folder::encoding::{Fit, Push, Writer};
use crate::folder::table::{Design, Misfit, Node, Row, Table, arrange};

/// How to write CSV. By default it is RFC 4180's: commas, CRLF, and quotes where they are needed.
#[derive(Clone, Copy, Debug)]
pub struct CsvStyle {
    delimiter: u8,
    is_for_spreadsheets: bool,
}

impl Default for CsvStyle {
    fn default() -> Self {
        Self { delimiter: b',', is_for_spreadsheets: false }
    }
}

impl CsvStyle {
    /// Says what stands between cells.
    #[must_use]
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter, ..self }
    }

    /// Puts `'` before any text that a spreadsheet would run as a formula, quotes all text, and begins the file with the
    /// byte-order mark that Excel needs.
    #[must_use]
    pub fn for_spreadsheets(self) -> Self {
        Self { is_for_spreadsheets: true, ..self }
    }

    fn cell<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        let is_negative_number =
            text.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
                && text.parse::<f64>().is_ok();
        let is_formula = text.starts_with(['\t', '\r', '\n'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_negative_number;
        if self.is_for_spreadsheets && is_formula { format!("'{text}").into() } else { text }
    }
}

pub(in crate::folder) struct CsvWriter {
    style: CsvStyle,
    fields: Vec<(String, Shape)>,
    rows: csv::Writer<Output>,
}

impl Table for CsvStyle {
    const EXTENSION: &str = "csv";
    const IS_TYPED: bool = false;
    type Writer = CsvWriter;

    fn begin(&self, design: &Design, file: File) -> io::Result<CsvWriter> {
        let mut output = Output::new(file);
        if self.is_for_spreadsheets {
            output.write_all("\u{feff}".as_bytes())?;
        }
        let mut rows = WriterBuilder::new()
            .delimiter(self.delimiter)
            .terminator(Terminator::CRLF)
            .quote_style(if self.is_for_spreadsheets { QuoteStyle::NonNumeric } else { QuoteStyle::Necessary })
            .buffer_capacity(1 << 10)
            .from_writer(output);
        rows.write_record(design.fields.iter().map(|(name, _)| self.cell(name.into()).into_owned()))?;
        Ok(CsvWriter { style: *self, fields: design.fields.clone(), rows })
    }
}

impl CsvWriter {
    fn cells<'a>(&self, row: &'a Row<'_>) -> Result<Vec<Cow<'a, str>>, Misfit> {
        let values = arrange(&self.fields, row.members()?)?.into_iter().zip(&self.fields);
        let cells = values.map(|(value, (name, _))| match Node::of(value).map_err(|misfit| misfit.within(name))? {
            Node::Null => Ok("".into()),
            Node::Text(text) => Ok(self.style.cell(text)),
            _ => Ok(value.get().into()),
        });
        cells.collect()
    }
}

impl Push<Row<'_>> for CsvWriter {
    fn push(&mut self, row: &Row<'_>) -> io::Result<Fit> {
        match self.cells(row) {
            Ok(cells) => Ok(self.rows.write_record(cells.iter().map(|cell| cell.as_bytes())).map(|()| Fit::Taken)?),
            Err(misfit) => Fit::refused(misfit),
        }
    }
}

impl Writer for CsvWriter {
    fn size(&self) -> u64 {
        self.rows.get_ref().length
    }

    fn finish(self) -> io::Result<File> {
        self.rows.into_inner().map_err(|failed| failed.into_error())?.finish()
    }
}
