//! Finds a file's delimiter and its header, below any title.
//!
//! Under each delimiter, the header is the row that names most of the struct's fields. With no struct to go by, it is the
//! first that is as wide as most rows and has more than a title in it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Csv;
use super::split::{Row, Splitter};
use crate::files::fields;
use crate::files::text::LONGEST_RECORD;
use crate::files::text::parser::{Chunk, Unreadable};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How many rows are looked at, and how many there must be while a file is still being written.
const SAMPLE_ROWS: usize = 100;
const LEAST_ROWS: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::files) struct Header {
    pub(super) delimiter: u8,
    pub(super) names: Vec<String>,
    /// Whether a space follows each delimiter, as it does in what people type.
    pub(super) is_spaced: bool,
}

struct Candidate {
    delimiter: u8,
    header: Row,
    has_title: bool,
    /// The fields that it names, whether it has several columns, and the rows that are as wide. More is better.
    merit: (usize, bool, usize),
}

impl Header {
    /// Also gives where it ends. There is none until enough of the file is there.
    pub(super) fn find(
        chunk: &Chunk<'_>,
        options: Csv,
        fields: &[&'static str],
    ) -> Result<Option<(Self, usize)>, Unreadable> {
        // Excel reads such a first line, so some programs write one.
        let declared = if let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = chunk.bytes {
            Some(*delimiter)
        } else {
            None
        };
        let delimiters = options.delimiter.or(declared).map_or(DELIMITERS.to_vec(), |only| vec![only]);
        let samples = Vec::from_iter(delimiters.into_iter().map(|it| (it, sample(chunk, it, declared.is_some()))));
        let is_enough = chunk.is_final
            || chunk.bytes.len() as u64 >= LONGEST_RECORD
            || samples.iter().any(|it| it.1.len() >= LEAST_ROWS);
        let candidates =
            samples.into_iter().filter_map(|(delimiter, rows)| Candidate::among(rows, delimiter, options, fields));
        let mut candidates = Vec::from_iter(candidates);
        candidates.sort_by_key(|candidate| Reverse(candidate.merit));
        match &candidates[..] {
            _ if !is_enough => Ok(None),
            [] if chunk.bytes.trim_ascii().is_empty() => Ok(None),
            [] => Err(Unreadable(0, "it has no header".into())),
            [best, ..] if best.merit.0 == 0 && !fields.is_empty() => {
                Err(Unreadable(0, format!("none of its first rows is a header with any of the columns {fields:?}")))
            }
            [best, other, ..] if best.merit == other.merit && best.merit.1 => {
                let [one, other] = [best.delimiter, other.delimiter].map(char::from);
                Err(Unreadable(
                    best.header.at.start,
                    format!("both {one:?} and {other:?} could be its delimiter; name one"),
                ))
            }
            [best, ..] => Ok(Some((best.read(options, fields)?, best.header.at.end))),
        }
    }
}

fn sample(chunk: &Chunk<'_>, delimiter: u8, skips_first: bool) -> Vec<Row> {
    let mut rows = Splitter::new(chunk, delimiter);
    // A quote that is open under this delimiter may not be under another.
    std::iter::from_fn(|| rows.next().ok().flatten()).skip(skips_first.into()).take(SAMPLE_ROWS).collect()
}

fn as_wide(rows: &[Row], width: usize) -> usize {
    rows.iter().filter(|row| row.cells.len() == width).count()
}

/// The header's place, where there are no names to go by.
fn by_width(rows: &[Row]) -> Option<usize> {
    let is_filled = |cell: &&[u8]| !cell.trim_ascii().is_empty();
    let width = rows.iter().map(|row| row.cells.len()).max_by_key(|&width| (as_wide(rows, width), width))?;
    let first = rows
        .iter()
        .position(|row| row.cells.len() >= width && row.cells.iter().filter(is_filled).count() >= width.min(2))?;
    // Some programs end each row with a delimiter, but not the header.
    let heads_the_rest = |&above: &usize| {
        rows[first..].iter().all(|row| !row.cells.iter().skip(rows[above].cells.len()).any(|cell| is_filled(&cell)))
            && rows[above].cells.iter().all(|cell| is_filled(&cell))
    };
    Some(first.checked_sub(1).filter(heads_the_rest).unwrap_or(first))
}

impl Candidate {
    fn among(mut rows: Vec<Row>, delimiter: u8, options: Csv, fields: &[&'static str]) -> Option<Self> {
        let named = |row: &Row| {
            let names = row.cells.iter().filter_map(|cell| fields::matching(fields, str::from_utf8(cell).ok()?));
            BTreeSet::from_iter(names).len()
        };
        let index = match options.header_row {
            Some(row) => row.checked_sub(1).filter(|&index| index < rows.len())?,
            None if !fields.is_empty() => (0..rows.len()).rev().max_by_key(|&index| named(&rows[index]))?,
            None => by_width(&rows)?,
        };
        let width = rows[index].cells.len();
        let merit = (named(&rows[index]), width > 1, as_wide(&rows[index..], width));
        Some(Self { delimiter, header: rows.swap_remove(index), has_title: index > 0, merit })
    }

    fn read(&self, options: Csv, fields: &[&'static str]) -> Result<Header, Unreadable> {
        let unreadable = |why: String| Unreadable(self.header.at.start, why);
        let names = self.header.cells.iter().map(|cell| Ok(str::from_utf8(cell)?.trim().to_owned()));
        let names: Result<Vec<_>, std::str::Utf8Error> = names.collect();
        let mut names = names.map_err(|_| unreadable("its header is not UTF-8; save the file as UTF-8".into()))?;
        // A spreadsheet pads rows to its widest.
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let is_number = |name: &String| name.parse::<f64>().is_ok_and(f64::is_finite);
        let doubt = match () {
            () if !fields.is_empty() || options.header_row.is_some() => None,
            // The first may be an index, which has none.
            () if names.iter().skip(1).any(String::is_empty) => Some("a column has no name"),
            () if self.has_title && names.iter().any(is_number) => {
                Some("it has a number, and more cells than the row above")
            }
            () => None,
        };
        if let Some(doubt) = doubt {
            return Err(unreadable(format!("{doubt}, so this may not be its header; say which row is")));
        }
        if self.has_title && fields.is_empty() && options.header_row.is_none() {
            tracing::warn!("the row {names:?} is taken for the header of a CSV file, and what is above it for a title");
        }
        let mut later = self.header.cells.iter().take(names.len()).skip(1);
        let (is_spaced, mut seen) = (names.len() > 1 && later.all(|cell| cell.starts_with(b" ")), BTreeSet::new());
        let is_read = |name: &&String| fields.is_empty() || fields::matching(fields, name).is_some();
        match names.iter().filter(is_read).find(|&name| !seen.insert(fields::matching(fields, name).unwrap_or(name))) {
            Some(name) => Err(unreadable(format!("its header has the column {name:?} twice"))),
            None => Ok(Header { delimiter: self.delimiter, names, is_spaced }),
        }
    }
}
