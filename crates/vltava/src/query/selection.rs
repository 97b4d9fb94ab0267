//! Which of a store's rows to read, and the reading of them.

use std::ops::Bound::{self, Included};
use std::ops::{RangeBounds, RangeInclusive};

use vltava_state::{Span, prefix_span};

use super::atlas::Whereabouts;
use super::desk::fingerprint;
use super::excerpt::PAGE_BYTES;
use super::handle::patiently;
use super::messages::{Criteria, NONE, Request};
use super::paging::{Sourced, merge};
use super::routing::Errand;
use super::{Cursor, LARGEST_PAGE, Page, Query, Row, StoreKind, refusal};
use crate::coder::{Coder, RecordCoder};
use crate::time::inclusive;
use crate::{NoticeKind, Result};

const USUAL_PAGE: usize = 100;

/// Some of a store's rows, to be read a [page](Selection::page) at a time.
///
/// They come in the order of their keys' bytes, and each key's oldest first. Only windows of several keys come otherwise:
/// by stretches of time, and within each as above. Each partition's part of a page is as of one commit.
#[must_use = "a selection reads nothing until it is asked for a page"]
pub struct Selection<K, V> {
    query: Query<K, V>,
    keys: Keys<K>,
    times: Option<RangeInclusive<i64>>,
    is_as_of: bool,
    is_backwards: bool,
    limit: usize,
    after: Option<Cursor>,
}

pub(super) enum Keys<K> {
    One(K),
    Within(Bound<K>, Bound<K>),
    Beginning(Vec<u8>),
}

impl<K: 'static> Keys<K> {
    fn encode(&self, coder: &mut Coder<K>) -> Result<Span> {
        match self {
            Self::One(key) => coder.encode_range(&(Included(key), Included(key))),
            Self::Within(lower, upper) => coder.encode_range(&(lower.as_ref(), upper.as_ref())),
            Self::Beginning(prefix) => Ok(prefix_span(prefix)),
        }
    }
}

impl<K: 'static, V: 'static> Selection<K, V> {
    /// Keeps the windows that start within `times`, the sessions that overlap them, the versions that held during
    /// them, or the rows of a table that have these timestamps. Without it, a versioned store gives its latest versions.
    pub fn during(self, times: impl RangeBounds<i64>) -> Self {
        Self { times: Some(inclusive(&times)), is_as_of: false, ..self }
    }

    /// For a versioned store: keeps the versions that held at `time`. Before the history there are none, unless the
    /// latest is that old.
    pub fn as_of(self, time: i64) -> Self {
        Self { is_as_of: true, ..self.during(time..=time) }
    }

    /// Reverses the order.
    pub fn rev(self) -> Self {
        Self { is_backwards: !self.is_backwards, ..self }
    }

    /// The most rows in a page: 100 by default, and [`LARGEST_PAGE`] at most.
    pub fn limit(self, rows: usize) -> Self {
        Self { limit: rows, ..self }
    }

    /// Goes on from where a page of the same selection ended.
    pub fn resume(self, cursor: Cursor) -> Self {
        Self { after: Some(cursor), ..self }
    }

    /// Reads a page.
    pub async fn page(&self) -> Result<Page<K, V>> {
        self.query.count(self.read(false).await)
    }

    /// Reads the first row, however many pages that takes.
    pub async fn first(mut self) -> Result<Option<Row<K, V>>> {
        self.limit = 1;
        loop {
            match self.read(true).await {
                Ok(Page { rows, next: Some(next) }) if rows.is_empty() => self.after = Some(next),
                page => return self.query.count(page.map(|page| page.rows.into_iter().next())),
            }
        }
    }

    pub(super) fn new(query: &Query<K, V>, keys: Keys<K>) -> Self {
        let (times, is_as_of, is_backwards, after) = Default::default();
        Self { query: query.clone(), keys, times, is_as_of, is_backwards, limit: USUAL_PAGE, after }
    }

    /// If a key is not surely where its hash says, all partitions are read; or with `any_will_do`, only if it is not there.
    async fn read(&self, any_will_do: bool) -> Result<Page<K, V>> {
        let Query { board, store, terms, .. } = &self.query;
        self.check()?;
        let (atlas, deadline) = self.query.begin().await?;
        let whereabouts = self.query.whereabouts(&atlas)?;
        let (host, mut coder) = (atlas.client.host(), self.query.coder(&atlas));
        let keys = patiently(host, || self.keys.encode(&mut coder.key)).await?;

        let errand = Errand { board, atlas: &atlas, store, whereabouts, deadline };
        let mut request = Request {
            store: store.name.to_string(),
            fingerprint: fingerprint(store),
            max_lag: if terms.offsets.is_empty() { terms.max_lag } else { NONE },
            demands: errand.demands(&terms.offsets).await?,
            criteria: self.criteria(keys),
            ..Request::default()
        };
        let (likely, is_sure) = self.likely_partition(whereabouts, &request.criteria)?;
        let mut found = None;
        if let Some(partition) = likely.filter(|_| is_sure || any_will_do && self.after.is_none()) {
            let page = self.gather(&errand, &mut request, &[partition]).await?;
            found = (is_sure || !page.0.is_empty()).then_some(page);
        }
        let (rows, next) = match found {
            Some(page) => page,
            None => self.gather(&errand, &mut request, &whereabouts.partitions).await?,
        };
        let rows = patiently(host, || rows.iter().map(|row| self.decode(&coder, row)).collect()).await?;
        Ok(Page { rows, next })
    }

    fn check(&self) -> Result<()> {
        if !(1..=LARGEST_PAGE).contains(&self.limit) {
            return Err(refusal(format!("a page has from 1 to {LARGEST_PAGE} rows, not {}", self.limit)));
        }
        if self.is_as_of && self.query.kind() != StoreKind::Versions {
            return Err(refusal(format!(
                "store `{}` is not versioned, so it cannot be read as of a time",
                self.query.name()
            )));
        }
        if self.times.is_some() && self.query.is_global {
            return Err(refusal(format!("global table `{}` keeps no timestamps", self.query.name())));
        }
        Ok(())
    }

    fn criteria(&self, (lowest, highest): Span) -> Criteria {
        let usual = if self.query.kind() == StoreKind::Versions { i64::MAX } else { 0 }..=i64::MAX;
        let (first_time, last_time) = self.times.clone().unwrap_or(usual).into_inner();
        Criteria {
            lowest: lowest.into(),
            highest: highest.into(),
            first_time,
            last_time,
            is_backwards: self.is_backwards,
            after: self.after.as_ref().map(|cursor| cursor.place.clone()),
            after_partition: self.after.as_ref().map_or(0, |cursor| cursor.partition),
            most_rows: self.limit as i32,
            most_bytes: 0,
        }
    }

    /// The one partition to read, if there is one, and whether no other can have any of the rows.
    fn likely_partition(&self, whereabouts: &Whereabouts, criteria: &Criteria) -> Result<(Option<i32>, bool)> {
        if let Some(chosen) = self.query.chosen_partition(whereabouts)? {
            return Ok((Some(chosen), true));
        }
        let Some((locator, key)) = whereabouts.locator.as_ref().zip(criteria.only_key()) else {
            return Ok((None, false));
        };
        let is_misplaced = |topic| self.query.board.findings.notices.has(NoticeKind::MisplacedKeys, topic);
        Ok((Some(locator.partition(key)), locator.is_sure && !locator.topics.iter().any(is_misplaced)))
    }

    async fn gather(
        &self,
        errand: &Errand<'_>,
        request: &mut Request,
        partitions: &[i32],
    ) -> Result<(Vec<Sourced>, Option<Cursor>)> {
        request.criteria.most_bytes = (PAGE_BYTES / partitions.len().max(1)) as i32;
        Ok(merge(errand.gather(request, partitions).await?, self.limit, self.is_backwards))
    }

    fn decode(&self, coder: &RecordCoder<K, V>, (found, partition, lag): &Sourced) -> Result<Row<K, V>> {
        let (key, window) = self.query.decode_key(coder, &found.key)?;
        Ok(Row {
            key,
            value: coder.value.decode_stored(&found.value, &found.value)?,
            timestamp: found.timestamp,
            window,
            until: Some(found.until).filter(|&until| until != NONE),
            partition: (*partition).max(0),
            standby_lag: u64::try_from(*lag).ok(),
        })
    }
}
