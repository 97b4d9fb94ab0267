//! Which columns and rows of a Parquet file are read.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Datum, RecordBatch, Scalar, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use crate::files::fields;
use crate::files::format::Trouble;

/// What to read of a Parquet file. By default it is every row, and the columns that a struct has fields for.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    columns: Vec<String>,
    limits: Vec<Limit<String, String>>,
}

/// One end of a range: a column, how its values must compare, and with what.
#[derive(Clone, Debug)]
struct Limit<C, V> {
    column: C,
    holds: fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>,
    is_lower: bool,
    value: V,
}

impl Selection {
    /// Reads only these columns.
    #[must_use]
    pub fn columns(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads only the rows in which a column lies in a range, such as `100..` or `"2026-01-01".."2026-02-01"`. A row group
    /// whose statistics rule that out is not touched.
    #[must_use]
    pub fn rows_where<T: ToString>(mut self, column: &str, range: impl RangeBounds<T>) -> Self {
        let mut add = |holds, is_lower, value: &T| {
            self.limits.push(Limit { column: column.into(), holds, is_lower, value: value.to_string() });
        };
        match range.start_bound() {
            Bound::Included(low) => add(cmp::gt_eq, true, low),
            Bound::Excluded(low) => add(cmp::gt, true, low),
            Bound::Unbounded => {}
        }
        match range.end_bound() {
            Bound::Included(high) => add(cmp::lt_eq, false, high),
            Bound::Excluded(high) => add(cmp::lt, false, high),
            Bound::Unbounded => {}
        }
        self
    }

    pub(super) fn apply(&self, file: &ArrowReaderMetadata, fields: &[&'static str]) -> Result<Choice, Trouble> {
        let (schema, groups) = (file.schema(), file.metadata().row_groups());
        let find = |name: &str| {
            schema.index_of(name).map_err(|_| Trouble::unreadable(format_args!("it has no column {name:?}")))
        };
        let named = self.columns.iter().map(|name| find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut wanted = Vec::new();
        for (at, column) in schema.fields().iter().enumerate().filter(|(at, _)| named.is_empty() || named.contains(at))
        {
            let name = if fields.is_empty() { Some(&**column.name()) } else { fields::matching(fields, column.name()) };
            wanted.extend(name.map(|name| (at, Field::clone(column).with_name(name))));
        }
        if wanted.is_empty() {
            return Err(Trouble::unreadable(format_args!("it has none of the columns {fields:?}")));
        }
        let (mut limits, mut wanted_groups) = (Vec::new(), vec![true; groups.len()]);
        for Limit { column: name, holds, is_lower, value } in &self.limits {
            let (column, strictly) = (find(name)?, CastOptions { safe: false, ..CastOptions::default() });
            let value =
                cast_with_options(&StringArray::from(vec![&**value]), schema.field(column).data_type(), &strictly)
                    .map_err(|why| {
                        Trouble::unreadable(format_args!("its column {name:?} cannot hold {value:?}: {why}"))
                    })?;
            let (value, statistics) =
                (Scalar::new(value), StatisticsConverter::try_new(name, schema, file.parquet_schema())?);
            let extremes =
                if *is_lower { statistics.row_group_maxes(groups)? } else { statistics.row_group_mins(groups)? };
            for (is_wanted, may_hold) in wanted_groups.iter_mut().zip(&holds(&extremes, &value)?) {
                *is_wanted &= may_hold != Some(false);
            }
            limits.push(Limit { column, holds: *holds, is_lower: *is_lower, value });
        }
        let mut read = Vec::from_iter(wanted.iter().map(|(at, _)| *at).chain(limits.iter().map(|limit| limit.column)));
        read.sort_unstable();
        read.dedup();
        let projection = ProjectionMask::roots(file.parquet_schema(), read.iter().copied());
        Ok(Choice { projection, read, wanted, wanted_groups, limits })
    }
}

/// A selection from one file. Columns go by their numbers there.
pub(super) struct Choice {
    projection: ProjectionMask,
    read: Vec<usize>,
    /// Each under the name that it is to have.
    wanted: Vec<(usize, Field)>,
    wanted_groups: Vec<bool>,
    limits: Vec<Limit<usize, Scalar<ArrayRef>>>,
}

impl Choice {
    pub(super) fn projection(&self) -> ProjectionMask {
        self.projection.clone()
    }

    pub(super) fn wants_group(&self, group: usize) -> bool {
        self.wanted_groups[group]
    }

    /// The wanted columns of what has been read, and whether a row is wanted.
    pub(super) fn narrow(&self, batch: &RecordBatch) -> Result<(RecordBatch, impl Fn(usize) -> bool), ArrowError> {
        let column = |number: usize| batch.column(self.read.partition_point(|&other| other < number));
        let verdicts = self.limits.iter().map(|limit| (limit.holds)(column(limit.column), &limit.value));
        let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;
        let (fields, columns): (Vec<_>, _) =
            self.wanted.iter().map(|(number, field)| (field.clone(), column(*number).clone())).unzip();
        let narrowed = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        Ok((narrowed, move |row| verdicts.iter().all(|verdict| verdict.is_valid(row) && verdict.value(row))))
    }
}
