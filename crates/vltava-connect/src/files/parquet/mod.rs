//! Parquet files, a batch of rows at a time.

mod json;
mod selection;
mod types;

use std::io::Seek;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::ArrowError;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::selection::Choice;
pub use self::selection::Selection;
use super::fields;
use super::format::{Findings, Format, Input, Place, Step, Trouble};
use super::progress::{Progress, read_at};

const MAGIC: &[u8] = b"PAR1";

/// A dictionary hides how large rows are, so a file's first batch is small, and shows it.
const FIRST_BATCH_ROWS: usize = 16;
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 512 << 10;

pub(super) struct RowGroups<V> {
    selection: Selection,
    /// The names that `V` reads, if it is a struct.
    fields: &'static [&'static str],
    value: PhantomData<fn() -> V>,
}

/// Such a file never grows, so the offset is its length from the first step on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Layout {
    is_read: bool,
}

pub(super) struct Reader {
    metadata: ArrowReaderMetadata,
    choice: Choice,
    /// The number of the row after each group.
    ends: Vec<u64>,
    /// What is left of the group that the next row is in.
    batches: Option<ParquetRecordBatchReader>,
    batch_rows: Option<usize>,
}

impl<V: DeserializeOwned + 'static> Format for RowGroups<V> {
    type Value = V;
    type Layout = Layout;
    type Reader = Option<Reader>;

    fn step(
        &self,
        reader: &mut Option<Reader>,
        input: &mut Input,
        progress: &mut Progress<Layout>,
        findings: &mut impl Findings<V>,
    ) -> Result<Step, Trouble> {
        if progress.layout.is_read || input.length == 0 {
            return Ok(Step::Finished);
        }
        let step = || {
            let reader = match reader {
                Some(reader) => reader,
                None if !has_footer(input)? => return Ok(Step::Incomplete),
                none => none.insert(self.open(input)?),
            };
            progress.offset = input.length;
            self.advance(reader, input, progress, findings).map(|()| Step::Took)
        };
        // The library trusts some of the numbers in a file.
        catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err(Trouble::unreadable("it is damaged")))
    }
}

impl<V: DeserializeOwned> RowGroups<V> {
    pub(super) fn new(selection: Selection) -> Self {
        Self { selection, fields: fields::of::<V>(), value: PhantomData }
    }

    fn open(&self, input: &mut Input) -> Result<Reader, Trouble> {
        let metadata = types::load(&input.file)?;
        let ends = metadata.metadata().row_groups().iter().scan(0_u64, |end, group| {
            *end = end.saturating_add(group.num_rows().try_into().unwrap_or(0));
            Some(*end)
        });
        Ok(Reader {
            ends: ends.collect(),
            choice: self.selection.apply(&metadata, self.fields)?,
            metadata,
            batches: None,
            batch_rows: None,
        })
    }

    fn advance(
        &self,
        reader: &mut Reader,
        input: &mut Input,
        progress: &mut Progress<Layout>,
        findings: &mut impl Findings<V>,
    ) -> Result<(), Trouble> {
        let group = reader.ends.partition_point(|&end| end <= progress.passed);
        let Some(&end) = reader.ends.get(group) else {
            progress.layout.is_read = true;
            return Ok(());
        };
        if !reader.choice.wants_group(group) {
            progress.passed = end;
            return Ok(());
        }
        let batches = match &mut reader.batches {
            Some(batches) => batches,
            none => {
                let rows = reader.metadata.metadata().row_group(group).num_rows().unsigned_abs();
                input.file.rewind()?;
                let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                    input.file.try_clone()?,
                    reader.metadata.clone(),
                )
                .with_projection(reader.choice.projection())
                .with_row_groups(vec![group])
                .with_offset((rows - (end - progress.passed)) as usize)
                .with_batch_size(reader.batch_rows.unwrap_or(FIRST_BATCH_ROWS));
                none.insert(builder.build()?)
            }
        };
        let batch = batches.next().transpose()?.filter(|batch| batch.num_rows() as u64 <= end - progress.passed);
        let batch = batch.ok_or_else(|| Trouble::unreadable("it is damaged: a row group is not as long as it says"))?;
        let (columns, is_wanted) = reader.choice.narrow(&batch)?;
        // A struct can say that a field is bytes; anything else would take them for a list.
        json::each_row(&columns, !self.fields.is_empty(), is_wanted, |row, text, fault| {
            match fault.map_or_else(|| serde_json::from_slice(text).map_err(|why| why.to_string()), Err) {
                Ok(value) => findings.record(value),
                Err(why) => findings.bad(Place::Record(progress.passed + row as u64 + 1), text, why),
            }
        })?;
        progress.passed += batch.num_rows() as u64;
        // To resize is to skip through the group again, so after the first time batches only shrink, and by much.
        let fitting = (BATCH_BYTES * batch.num_rows() / batch.get_array_memory_size().max(1)).clamp(1, BATCH_ROWS);
        let is_full = reader.batch_rows == Some(batch.num_rows());
        if reader.batch_rows.is_none_or(|rows| is_full && fitting < rows / 4) {
            (reader.batch_rows, reader.batches) = (Some(fitting), None);
        }
        reader.batches.take_if(|_| progress.passed == end);
        Ok(())
    }
}

fn has_footer(input: &mut Input) -> Result<bool, Trouble> {
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    read_at(&mut input.file, 0, 4, &mut head)?;
    read_at(&mut input.file, input.length.saturating_sub(4).max(4), 4, &mut tail)?;
    if MAGIC.starts_with(&head) { Ok(tail == MAGIC) } else { Err(Trouble::unreadable("it is not a Parquet file")) }
}

impl From<ParquetError> for Trouble {
    fn from(cause: ParquetError) -> Self {
        Self::unreadable(cause)
    }
}

impl From<ArrowError> for Trouble {
    fn from(cause: ArrowError) -> Self {
        Self::unreadable(cause)
    }
}
