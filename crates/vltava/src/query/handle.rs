//! The typed handle to a store, and the rows that it gives.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use vltava_host::Host;

use super::atlas::Whereabouts;
use super::messages::NONE;
use super::routing::RETRY_PAUSE;
use super::selection::Keys;
use super::{Atlas, Selection, StoreKind, refusal};
use crate::client::{Offsets, TopicPartition};
use crate::coder::{Codecs, RecordCoder};
use crate::error::catching;
use crate::metrics::{Counter, catalog};
use crate::monitor::Board;
use crate::store::{Layout, StoreDef, misshapen};
use crate::window::window_of;
use crate::{Error, ErrorKind, Origin, Result, Window};

const USUAL_PATIENCE: Duration = Duration::from_secs(1);

/// A record is committed once for each repartition on its way.
const PATIENCE_FOR_A_RECORD: Duration = Duration::from_secs(10);

const LONGEST_PATIENCE: Duration = Duration::from_secs(3600);

/// Reads one store, wherever its partitions are; from [`App::query`](crate::App::query). Clones are cheap.
///
/// Await its calls on any executor, or [wait](crate::client::Wait) for them. [`Error::is_retriable`] says whether one
/// that has failed is worth repeating.
///
/// ```
/// use vltava::client::Wait;
/// use vltava::prelude::*;
///
/// fn total_of_ada(app: App) -> vltava::Result<Option<i64>> {
///     let totals = app.query::<Text, i64>("totals")?;
///     let running = app.start()?;
///     running.wait_ready(MINUTE)?;
///     Ok(totals.get("ada").wait()?.map(|row| row.value))
/// }
/// ```
pub struct Query<K, V> {
    pub(super) board: Arc<Board>,
    pub(super) store: Arc<StoreDef>,
    pub(super) is_global: bool,
    codecs: Codecs<K, V>,
    /// The queries that were answered, and those that failed.
    outcomes: [Counter; 2],
    pub(super) terms: Terms,
}

#[derive(Clone)]
pub(super) struct Terms {
    pub(super) max_lag: i64,
    pub(super) offsets: Offsets,
    partition: Option<i32>,
    patience: Option<Duration>,
}

/// One row of a store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row<K, V> {
    /// Its key.
    pub key: K,
    /// Its value.
    pub value: V,
    /// Its timestamp. A global table keeps none, and gives -1.
    pub timestamp: i64,
    /// Its window or session, in a store of those.
    pub window: Option<Window>,
    /// The time at which the next version replaced it, in a versioned store.
    pub until: Option<i64>,
    /// The partition that has it. That of a global table is 0.
    pub partition: i32,
    /// If a standby gave it: how many offsets that was behind its changelog.
    pub standby_lag: Option<u64>,
}

impl<K: 'static, V: 'static> Query<K, V> {
    /// The store's name.
    pub fn name(&self) -> &str {
        self.store.title()
    }

    /// How the store keeps its rows.
    pub fn kind(&self) -> StoreKind {
        StoreKind::of(&self.store)
    }

    /// The row of a key: of several, its latest window or version.
    pub async fn get(&self, key: impl Into<K>) -> Result<Option<Row<K, V>>> {
        self.key(key).rev().first().await
    }

    /// Selects one key's rows.
    pub fn key(&self, key: impl Into<K>) -> Selection<K, V> {
        Selection::new(self, Keys::One(key.into()))
    }

    /// Selects the rows whose keys are within `keys`. Keys are ordered by their bytes.
    pub fn range(&self, keys: impl RangeBounds<K>) -> Selection<K, V>
    where
        K: Clone,
    {
        Selection::new(self, Keys::Within(keys.start_bound().cloned(), keys.end_bound().cloned()))
    }

    /// Selects the rows whose keys' bytes begin with `prefix`.
    pub fn prefix(&self, prefix: impl AsRef<[u8]>) -> Selection<K, V> {
        Selection::new(self, Keys::Beginning(prefix.as_ref().into()))
    }

    /// Selects every row.
    pub fn all(&self) -> Selection<K, V> {
        self.prefix([])
    }

    /// If the owner cannot answer, takes the answer of a copy that is at most so many offsets behind its changelog.
    #[must_use]
    pub fn max_lag(&self, offsets: u64) -> Self {
        self.with(|terms| terms.max_lag = offsets.try_into().unwrap_or(i64::MAX))
    }

    /// Answers only once the store reflects this input record, through any repartitions. No standby can tell, so none
    /// answers. What an operator holds back on purpose, such as `suppress` or an async step, is not waited for.
    #[must_use]
    pub fn after(&self, record: &Origin) -> Self {
        let at = TopicPartition::new(record.topic(), record.partition());
        self.with(|terms| {
            let offset = terms.offsets.entry(at).or_default();
            *offset = record.offset().saturating_add(1).max(*offset);
        })
    }

    /// Reads only this partition.
    #[must_use]
    pub fn partition(&self, partition: i32) -> Self {
        self.with(|terms| terms.partition = Some(partition))
    }

    /// How long to keep trying a store that is in motion or behind: by default a second, or ten with [`Query::after`].
    #[must_use]
    pub fn patience(&self, limit: Duration) -> Self {
        self.with(|terms| terms.patience = Some(limit.min(LONGEST_PATIENCE)))
    }

    pub(super) fn new(board: Arc<Board>, store: Arc<StoreDef>, codecs: Codecs<K, V>, is_global: bool) -> Self {
        let counter = |outcome| {
            board.findings.metrics.counter(catalog::QUERIES, &[("store", store.title()), ("outcome", outcome)])
        };
        let terms = Terms { max_lag: NONE, offsets: Offsets::new(), partition: None, patience: None };
        Self { outcomes: ["answered", "failed"].map(counter), board, store, is_global, codecs, terms }
    }

    fn with(&self, change: impl FnOnce(&mut Terms)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.terms);
        changed
    }

    pub(super) fn count<T>(&self, outcome: Result<T>) -> Result<T> {
        self.outcomes[usize::from(outcome.is_err())].add(1);
        outcome
    }

    /// Waits for the application to have found its topics, and gives the deadline.
    pub(super) async fn begin(&self) -> Result<(Arc<Atlas>, Instant)> {
        let usual = if self.terms.offsets.is_empty() { USUAL_PATIENCE } else { PATIENCE_FOR_A_RECORD };
        let deadline = Instant::now() + self.terms.patience.unwrap_or(usual);
        loop {
            if let Some(atlas) = self.board.desk.atlas() {
                return Ok((atlas, deadline));
            } else if self.board.state.borrow().is_final() {
                return Err(stopped());
            }
            let host = self.board.desk.timer().filter(|_| Instant::now() < deadline);
            let host = host.ok_or_else(|| Error::new(ErrorKind::InMotion, "this instance has not started yet"))?;
            host.sleep(RETRY_PAUSE).await;
        }
    }

    pub(super) fn whereabouts<'a>(&self, atlas: &'a Atlas) -> Result<&'a Whereabouts> {
        atlas.stores.get(&self.store.name).ok_or_else(|| Error::internal("a queried store is unknown"))
    }

    pub(super) fn chosen_partition(&self, whereabouts: &Whereabouts) -> Result<Option<i32>> {
        let find = |asked: i32| {
            let found = usize::try_from(asked).ok().and_then(|index| whereabouts.partitions.get(index).copied());
            found.ok_or_else(|| refusal(format!("store `{}` has no partition {asked}", self.name())))
        };
        self.terms.partition.map(find).transpose()
    }

    pub(super) fn coder(&self, atlas: &Atlas) -> RecordCoder<K, V> {
        self.store.coders(&self.codecs, &self.board.settings, &atlas.schemas)
    }

    /// The key and the window that a row's key stands for.
    pub(super) fn decode_key(&self, coder: &RecordCoder<K, V>, row: &Bytes) -> Result<(K, Option<Window>)> {
        let (key, window) = match self.store.layout {
            Layout::Segmented(layout) => {
                window_of(row, layout.size_ms).map(|(key, it)| (key, Some(it))).ok_or_else(misshapen)?
            }
            _ => (&row[..], None),
        };
        Ok((coder.key.decode_stored(key, row)?, window))
    }
}

pub(super) fn stopped() -> Error {
    Error::new(ErrorKind::Stopped, "this instance has stopped")
}

/// Runs codecs, and again once the schema registry has given what they lacked.
pub(super) async fn patiently<T>(host: &Host, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        let (pending, error) = match catching(&mut work) {
            Ok(done) => return Ok(done),
            Err(error) => (error.pending(), error),
        };
        let Some(pending) = pending else { return Err(error) };
        host.within(PATIENCE_FOR_A_RECORD, pending.wait()).await.ok_or(error)?;
    }
}

impl<K, V> Clone for Query<K, V> {
    fn clone(&self) -> Self {
        let (board, store, codecs) = (self.board.clone(), self.store.clone(), self.codecs.clone());
        Self { board, store, codecs, outcomes: self.outcomes.clone(), terms: self.terms.clone(), ..*self }
    }
}

impl<K, V> fmt::Debug for Query<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Query").field(self.store.title()).finish()
    }
}
