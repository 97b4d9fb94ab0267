//! Formats whose files have columns, which must be settled before the first row is written.

mod columns;
mod conform;
mod inference;
mod node;
mod numbers;
mod planner;

use std::fs::File;
use std::io;
use std::rc::Rc;

use serde::Serialize;
use serde_json::value::RawValue;

pub use self::columns::Columns;
#[cfg(any(feature = "avro", feature = "parquet"))]
pub(super) use self::conform::Conformer;
pub(super) use self::node::{Misfit, Node, arrange};
use self::planner::Planner;
pub(super) use self::planner::{Design, Row};
use super::encoding::{Encoding, Fit, Push, Writer, unusable};

/// How much JSON is looked at before a file's columns are inferred from it.
const SAMPLE_BYTES: usize = 8 << 20;

pub(super) trait Table: Send + Sync + 'static {
    const EXTENSION: &str;
    /// Whether a column holds only one type.
    const IS_TYPED: bool;
    type Writer: Writer + for<'a> Push<Row<'a>>;

    fn allows_name(_name: &str) -> bool {
        true
    }

    /// The memory that its writers need, all told.
    fn budget(&self) -> usize {
        0
    }

    fn begin(&self, design: &Design, file: File) -> io::Result<Self::Writer>;
}

pub(super) struct Tabular<T, V> {
    pub(super) format: T,
    pub(super) columns: Columns<V>,
}

impl<T: Table, V: Serialize + 'static> Encoding<V> for Tabular<T, V> {
    /// It also has how large a sample may be.
    type Shared = (Planner<T>, usize);
    type Writer<'a> = TableWriter<'a, T, V>;

    fn extension(&self) -> &'static str {
        T::EXTENSION
    }

    fn budget(&self) -> usize {
        self.format.budget().saturating_add(2 * SAMPLE_BYTES)
    }

    fn prepare(&self, file_bytes: u64) -> io::Result<Self::Shared> {
        Ok((Planner::new(&self.columns).map_err(unusable)?, file_bytes.min(SAMPLE_BYTES as u64) as usize))
    }

    fn begin<'a>(&'a self, (planner, sample_bytes): &'a Self::Shared, file: File) -> io::Result<Self::Writer<'a>> {
        Ok(TableWriter { table: self, planner, file, sample: Vec::new(), room: *sample_bytes, held: 0, begun: None })
    }
}

pub(super) struct TableWriter<'a, T: Table, V> {
    table: &'a Tabular<T, V>,
    planner: &'a Planner<T>,
    file: File,
    /// The rows that wait for the columns to be inferred, how many bytes they may have, and how many they do.
    sample: Vec<Box<RawValue>>,
    room: usize,
    held: usize,
    begun: Option<(Rc<Design>, T::Writer)>,
}

impl<T: Table, V: Serialize> Push<V> for TableWriter<'_, T, V> {
    fn push(&mut self, value: &V) -> io::Result<Fit> {
        let (row, declared) = match self.planner.row(value, self.table.columns.dynamic(value)) {
            Ok(planned) => planned,
            Err(misfit) => return Fit::refused(misfit),
        };
        match (declared, &mut self.begun) {
            (Some(design), Some((own, writer))) if Rc::ptr_eq(&design, own) => writer.push(&row),
            (Some(design), None) if self.sample.is_empty() => self.begin(design)?.push(&row),
            (None, Some((own, writer))) if own.is_inferred => match writer.push(&row)? {
                Fit::Refused(why) => match self.planner.admit(&row) {
                    Ok(()) if Rc::ptr_eq(own, &self.planner.inferred()) => Fit::refused(why),
                    Ok(()) => Ok(Fit::Elsewhere),
                    Err(misfit) => Fit::refused(misfit),
                },
                fit => Ok(fit),
            },
            (None, None) => self.planner.admit(&row).map_or_else(Fit::refused, |()| self.add_to_sample(row.json)),
            _ => Ok(Fit::Elsewhere),
        }
    }
}

impl<T: Table, V> TableWriter<'_, T, V> {
    fn add_to_sample(&mut self, json: Box<RawValue>) -> io::Result<Fit> {
        self.held += json.get().len() + 2 * size_of_val(&json);
        self.sample.push(json);
        if self.held >= self.room {
            self.begin(self.planner.inferred())?;
        }
        Ok(Fit::Taken)
    }

    fn begin(&mut self, design: Rc<Design>) -> io::Result<&mut T::Writer> {
        let mut writer = self.table.format.begin(&design, self.file.try_clone()?)?;
        for json in std::mem::take(&mut self.sample) {
            // Inferred columns only ever widen, so they take all that they have taken.
            if let Fit::Refused(why) = writer.push(&Row { json, dynamic: None })? {
                return Err(unusable(why));
            }
        }
        Ok(&mut self.begun.insert((design, writer)).1)
    }
}

impl<T: Table, V> Writer for TableWriter<'_, T, V> {
    fn size(&self) -> u64 {
        self.begun.as_ref().map_or(0, |(_, writer)| writer.size())
    }

    fn held(&self) -> usize {
        self.begun.as_ref().map_or(self.held, |(_, writer)| writer.held())
    }

    fn release(&mut self) -> io::Result<()> {
        match &mut self.begun {
            Some((_, writer)) => writer.release(),
            None if self.sample.is_empty() => Ok(()),
            None => self.begin(self.planner.inferred()).map(drop),
        }
    }

    fn finish(mut self) -> io::Result<File> {
        if self.begun.is_none() {
            self.release()?;
        }
        self.begun.map_or(Ok(self.file), |(_, writer)| writer.finish())
    }
}
