//! Reads one page's worth of one partition, in the order in which its layout keeps the rows.
//!
//! A commit waits for this, so it stops after a bounded number of entries, even if none was wanted. The *frontier* is
//! then the place up to which it has looked.

use std::iter;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeInclusive;

use bytes::Bytes;
use vltava_state::{Committed, Span, borrow};

use super::messages::{Criteria, Found, NONE, Part};
use super::{Copies, LARGEST_PAGE};
use crate::Result;
use crate::store::{Layout, Replica, Segments, Stored, misshapen, versions};
use crate::window::window_of;

/// For all the partitions of a page together, though each may have one row however large.
pub(super) const PAGE_BYTES: usize = 4 << 20;

const MOST_ENTRIES: usize = 10_000;

pub(super) struct Excerpt<'a> {
    pub(super) entries: &'a Committed,
    pub(super) layout: Layout,
    pub(super) partition: i32,
    pub(super) horizon: i64,
    pub(super) criteria: &'a Criteria,
}

impl Excerpt<'_> {
    pub(super) fn read(&self) -> Result<Part> {
        let Criteria { is_backwards, most_rows, most_bytes, .. } = *self.criteria;
        let (most_rows, most_bytes) =
            ((most_rows as usize).clamp(1, LARGEST_PAGE), (most_bytes as usize).clamp(1, PAGE_BYTES));
        let mut part = Part { partition: self.partition, ..Part::default() };
        let (mut spans, mut last, mut looked_at, mut bytes) = (self.spans()?, None, 0, 0);
        if is_backwards {
            spans.reverse();
        }
        for span in spans.into_iter().map(|span| self.rest_of(span)) {
            for entry in self.walk(&span) {
                if part.rows.len() == most_rows || bytes >= most_bytes || looked_at == MOST_ENTRIES {
                    return Ok(Part { frontier: last, ..part });
                }
                let (place, value) = entry?;
                (last, looked_at) = (Some(place.clone()), looked_at + 1);
                if let Some(row) = value.map(|value| self.row(place, value)).transpose()?.flatten() {
                    bytes += 2 * row.key.len() + row.value.len();
                    part.rows.push(row);
                }
            }
        }
        Ok(part)
    }

    /// A look-up spares most of a scan's reads.
    fn walk(&self, span: &Span) -> Box<dyn Iterator<Item = vltava_state::Result<(Bytes, Option<Bytes>)>> + '_> {
        match span {
            (Included(key), Included(same)) if key == same => {
                Box::new(iter::once(self.entries.get(key).map(|value| (Bytes::copy_from_slice(key), value))))
            }
            _ => {
                let mut scan = self.entries.range(borrow(span));
                Box::new(iter::from_fn(move || scan.step(self.criteria.is_backwards)))
            }
        }
    }

    fn times(&self) -> RangeInclusive<i64> {
        self.criteria.first_time.max(0)..=self.criteria.last_time
    }

    /// Where the rows that it wants may lie, in order.
    fn spans(&self) -> Result<Vec<Span>> {
        let (keys, (first, last)) = (self.criteria.keys(), self.times().into_inner());
        Ok(match (self.layout, self.criteria.only_key()) {
            _ if first > last => Vec::new(),
            _ if self.partition == Copies::GLOBAL => vec![Replica::span(keys)],
            (Layout::Plain, _) => vec![keys],
            (Layout::Versioned { .. }, None) => vec![versions::keys_span(&keys)],
            (Layout::Versioned { .. }, Some(key)) => {
                let earlier =
                    self.entries.range(borrow(&versions::key_span(key, 0..=first))).next_back().transpose()?;
                let from =
                    earlier.map(|(place, _)| versions::split(&place)).transpose()?.map_or(first, |(_, time)| time);
                vec![versions::key_span(key, from..=last)]
            }
            (Layout::Segmented(layout), key) => {
                // Sessions lie by their ends, and any that ends later may overlap.
                let times = first.max(self.horizon)..=if layout.size_ms.is_some() { last } else { i64::MAX };
                let span = |segment| {
                    key.map_or_else(
                        || Segments::keys_span(segment, &keys),
                        |key| Segments::key_span(segment, key, &times),
                    )
                };
                self.segments(layout.segment(*times.start())..=layout.segment(*times.end()))?
                    .into_iter()
                    .map(span)
                    .collect()
            }
        })
    }

    /// Those among `wanted` that hold anything.
    fn segments(&self, wanted: RangeInclusive<i64>) -> Result<Vec<i64>> {
        let (mut found, mut next) = (Vec::new(), *wanted.start());
        while let Some((place, _)) =
            self.entries.range((Included(&next.to_be_bytes()), Unbounded)).next().transpose()?
        {
            let segment = i64::from_be_bytes(*place.first_chunk().ok_or_else(misshapen)?);
            if !wanted.contains(&segment) {
                break;
            }
            found.push(segment);
            next = segment + 1;
        }
        Ok(found)
    }

    /// What earlier pages have left of a span. Rows in the same place go by their partitions.
    fn rest_of(&self, (mut lower, mut upper): Span) -> Span {
        let Criteria { after: Some(after), after_partition, is_backwards, .. } = self.criteria else {
            return (lower, upper);
        };
        let (near, onwards) = match is_backwards {
            true => (&mut upper, std::cmp::Ordering::Less),
            false => (&mut lower, std::cmp::Ordering::Greater),
        };
        let is_still_to_come = self.partition.cmp(after_partition) == onwards;
        let is_passed = |edge: &Bound<Vec<u8>>| match edge {
            Included(key) => key[..].cmp(after) != onwards,
            Excluded(key) => after[..].cmp(key) == onwards,
            Unbounded => true,
        };
        if is_passed(near) {
            *near = if is_still_to_come { Included(after.to_vec()) } else { Excluded(after.to_vec()) };
        }
        (lower, upper)
    }

    /// An entry as a row, if it is one that is wanted. The key of a window's row ends in its window.
    fn row(&self, place: Bytes, value: Bytes) -> Result<Option<Found>> {
        if self.partition == Copies::GLOBAL {
            return Ok(Some(Found { key: Replica::key_at(&place), place, value, timestamp: NONE, until: NONE }));
        }
        if value.is_empty() {
            return Ok(None);
        }
        let (Stored { value, timestamp }, (first, last), mut until) =
            (Stored::parse(value)?, self.times().into_inner(), None);
        let (key, is_wanted) = match self.layout {
            Layout::Plain => (place.clone(), timestamp >= self.horizon && self.times().contains(&timestamp.max(0))),
            Layout::Segmented(layout) => {
                let row = Segments::row_at(&place)?;
                let (window, time) = (window_of(&row, layout.size_ms).ok_or_else(misshapen)?.1, layout.split(&row)?.1);
                (row.into(), time >= first.max(self.horizon) && window.start <= last)
            }
            Layout::Versioned { .. } => {
                let (key, from) = versions::split(&place)?;
                let later = (Excluded(place.to_vec()), versions::key_span(&key, from..=i64::MAX).1);
                let next = self.entries.range(borrow(&later)).next().transpose()?;
                until = next.map(|(place, _)| versions::split(&place)).transpose()?.map(|(_, time)| time);
                // Before the history, only the latest version can be vouched for.
                let has_held = until.is_none_or(|until| last >= self.horizon && until > first.max(self.horizon));
                (key.into(), from <= last && has_held)
            }
        };
        Ok(is_wanted.then(|| Found { place, key, value, timestamp, until: until.unwrap_or(NONE) }))
    }
}
