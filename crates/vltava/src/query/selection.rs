//! Which of a store's rows to read, and the reading of them.

use std::ops::Bound::{self, Included};
use std::ops::{RangeBounds, RangeInclusive};

use vltava_state::{Span, prefix_span};

use super::atlas::Whereabouts;
use super::desk::fingerprint;
use super::handle::patiently;
use super::messages::{Criteria, NONE, Part, Request};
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
                Ok(Page { rows, next: Some(next), .. }) if rows.is_empty() => self.after = Some(next),
                page => return self.query.count(page.map(|page| page.rows.into_iter().next())),
            }
        }
    }

    pub(super) fn new(query: &Query<K, V>, keys: Keys<K>) -> Self {
        let (times, is_as_of, is_backwards, after) = Default::default();
        Self { query: query.clone(), keys, times, is_as_of, is_backwards, limit: USUAL_PAGE, after }
    }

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
        let parts = self.gather(&errand, &mut request, any_will_do).await?;
        let standby_lag = parts.iter().filter_map(|part| u64::try_from(part.lag).ok()).max();
        let (rows, next) = merge(parts, self.limit, self.is_backwards);
        let rows = patiently(host, || rows.iter().map(|row| self.decode(&coder, row)).collect()).await?;
        Ok(Page { rows, next, standby_lag })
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

    /// Reads the partition that a key's hash names, and the others too if the key may be there. With `any_will_do`, a
    /// row in the first spares the rest.
    async fn gather(&self, errand: &Errand<'_>, request: &mut Request, any_will_do: bool) -> Result<Vec<Part>> {
        let Whereabouts { partitions, locator, .. } = errand.whereabouts;
        if let Some(chosen) = self.query.chosen_partition(errand.whereabouts)? {
            return errand.gather(request, &[chosen], |_| true).await;
        }
        let Some((locator, key)) = locator.as_ref().zip(request.criteria.only_key()) else {
            return errand.gather(request, partitions, |_| true).await;
        };
        let (hashed, notices) = (locator.partition(key), &self.query.board.findings.notices);
        let is_misplaced = locator.foreign_topics.iter().any(|topic| notices.has(NoticeKind::MisplacedKeys, topic));
        let is_expected = locator.is_sure && !is_misplaced;
        if (is_expected || any_will_do)
            && self.after.as_ref().is_none_or(|cursor| is_expected && cursor.partition == hashed)
        {
            let parts = errand.gather(request, &[hashed], |_| true).await?;
            let has_it = self.after.is_some() || parts.iter().any(|part| !part.rows.is_empty());
            if has_it || is_expected && locator.foreign_topics.is_empty() {
                return Ok(parts);
            }
        }
        // Another client's hash may have placed it, but that is too unlikely to fail for want of the others.
        errand.gather(request, partitions, |partition| !is_expected || partition == hashed).await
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
