//! Rows under a header.

mod header;
mod split;

use std::marker::PhantomData;

use csv::StringRecord;
use serde::de::DeserializeOwned;

use self::header::Header;
use self::split::{Row, Splitter};
use super::LONGEST_RECORD;
use super::parser::{Chunk, Parsed, Parser, Unreadable, count_lines};
use crate::files::fields;

/// How to read CSV. By default each file's delimiter and header are found from its first rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Csv {
    delimiter: Option<u8>,
    header_row: Option<usize>,
}

impl Csv {
    /// Says what stands between cells, in place of whichever of `,`, `;`, `|` and a tab fits.
    #[must_use]
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Says which row is the header, counting from 1 those that are not empty.
    #[must_use]
    pub fn header_row(self, row: usize) -> Self {
        Self { header_row: Some(row), ..self }
    }
}

pub(in crate::files) struct Rows<V> {
    options: Csv,
    /// The names that `V` reads, if it is a struct.
    fields: &'static [&'static str],
    value: PhantomData<fn() -> V>,
}

impl<V: DeserializeOwned> Rows<V> {
    pub(in crate::files) fn new(options: Csv) -> Self {
        Self { options, fields: fields::of::<V>(), value: PhantomData }
    }

    fn read(&self, row: &Row, header: &Header, names: &StringRecord) -> Result<V, String> {
        let (width, cells) = (header.names.len(), &row.cells);
        if cells.len() < width || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(format!("it has {} cells, but the header has {width}", cells.len()));
        }
        let unspaced =
            |(at, cell)| <[u8]>::strip_prefix(cell, b" ").filter(|_| at > 0 && header.is_spaced).unwrap_or(cell);
        let cells = StringRecord::from_byte_record(cells.iter().take(width).enumerate().map(unspaced).collect());
        let cells = cells.map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
        cells.deserialize(Some(names)).map_err(|error| match error.kind() {
            csv::ErrorKind::Deserialize { err, .. } => match err.field().map(|column| column as usize) {
                Some(at) => format!("column `{}` cannot be {:?}: {}", &header.names[at], &cells[at], err.kind()),
                None => err.kind().to_string(),
            },
            _ => error.to_string(),
        })
    }
}

impl<V: DeserializeOwned + 'static> Parser for Rows<V> {
    type Value = V;
    type Header = Option<Header>;

    fn parse(
        &self,
        chunk: Chunk<'_>,
        header: &mut Option<Header>,
        parsed: &mut impl Parsed<V>,
    ) -> Result<usize, Unreadable> {
        let Some(header) = header else {
            let Some((found, end)) = Header::find(&chunk, self.options, self.fields)? else { return Ok(0) };
            *header = Some(found);
            return Ok(end);
        };
        let names = StringRecord::from_iter(
            header.names.iter().map(|name| fields::matching(self.fields, name).unwrap_or(name)),
        );
        let mut rows = Splitter::new(&chunk, header.delimiter);
        while let Some(row) = rows.next()? {
            match self.read(&row, header, &names) {
                Ok(value) => parsed.record(value),
                Err(why) => parsed.bad(row.at, why),
            }
        }
        // Within quotes there is no telling where the next row begins.
        if rows.taken() == 0 && chunk.bytes.len() as u64 >= LONGEST_RECORD && count_lines(chunk.bytes) > 0 {
            return Err(Unreadable(0, format!("a quote is not closed within {LONGEST_RECORD} bytes")));
        }
        Ok(rows.taken())
    }
}
