//! One page out of the parts that the partitions have given.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::{Buf, Bytes};

use super::messages::{Found, Part};
use super::{Row, refusal};
use crate::{Error, Result};

/// Some of the rows that a [`Selection`](super::Selection) has selected.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<K, V> {
    /// The rows. There can be fewer than the limit, or none, even if this is not the last page.
    pub rows: Vec<Row<K, V>>,
    /// Where to [resume](super::Selection::resume), unless this is the last page.
    pub next: Option<Cursor>,
    /// If any standby had a part in it, even with no row: how many offsets the furthest was behind.
    pub standby_lag: Option<u64>,
}

/// The place where a page ended. It displays as text that is safe in a URL, parses from that, and is good on any instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub(super) place: Bytes,
    pub(super) partition: i32,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode([&self.partition.to_be_bytes(), &self.place[..]].concat()))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut place = Bytes::from(BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default());
        let partition = place.try_get_i32().map_err(|_| refusal("the cursor is not one that a page has given"))?;
        Ok(Self { place, partition })
    }
}

/// A row as bytes, its partition, and the lag of the copy that it came from.
pub(super) type Sourced = (Found, i32, i64);

/// Rows beyond the nearest frontier have to wait, since another partition may yet have some before them.
pub(super) fn merge(parts: Vec<Part>, limit: usize, is_backwards: bool) -> (Vec<Sourced>, Option<Cursor>) {
    let order = |a: (&Bytes, i32), b: (&Bytes, i32)| if is_backwards { b.cmp(&a) } else { a.cmp(&b) };
    let frontiers = parts.iter().filter_map(|part| Some((part.frontier.as_ref()?, part.partition)));
    let mut next =
        frontiers.min_by(|&a, &b| order(a, b)).map(|(place, partition)| Cursor { place: place.clone(), partition });
    let rows = parts.into_iter().flat_map(|part| part.rows.into_iter().map(move |row| (row, part.partition, part.lag)));
    let is_reached = |(row, partition, _): &Sourced| {
        next.as_ref().is_none_or(|next| order((&row.place, *partition), (&next.place, next.partition)).is_le())
    };
    let mut rows = Vec::from_iter(rows.filter(is_reached));
    rows.sort_by(|a, b| order((&a.0.place, a.1), (&b.0.place, b.1)));
    if rows.len() > limit {
        rows.truncate(limit);
        next = rows.last().map(|(row, partition, _)| Cursor { place: row.place.clone(), partition: *partition });
    }
    (rows, next)
}
