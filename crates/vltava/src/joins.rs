//! What each join has matched and missed.
//!
//! A join counts in a [`Tally`] of its own, and adds that to the application's [`JoinReport`] when it is flushed. So a
//! record costs it one addition, and only the first few misses between two flushes are copied.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::task::Scope;
use crate::{Origin, Result};

/// For each reason, how many misses a report keeps, and a task copies between two flushes.
const SAMPLES: usize = 8;

/// Why a join found no match for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissReason {
    /// The other side has nothing for its key.
    NoRow,
    /// Its key, or the key to be looked up for it, is `None`.
    NullKey,
    /// Its value is `None`.
    NullValue,
    /// The other stream has its key, but too early or too late; see [`JoinWindow::explain_misses`].
    ///
    /// [`JoinWindow::explain_misses`]: crate::JoinWindow::explain_misses
    OutsideWindow,
    /// Its window had closed when it came, or it is older than a versioned table's history.
    Late,
}

const REASONS: [(MissReason, &str, &str); 5] = [
    (MissReason::NoRow, "no row", "no_row"),
    (MissReason::NullKey, "null key", "null_key"),
    (MissReason::NullValue, "null value", "null_value"),
    (MissReason::OutsideWindow, "outside the window", "outside_window"),
    (MissReason::Late, "late", "late"),
];

impl MissReason {
    /// As the metrics have it.
    pub fn label(self) -> &'static str {
        REASONS[self as usize].2
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        REASONS.into_iter().map(|(reason, ..)| reason)
    }
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REASONS[*self as usize].1)
    }
}

/// One record for which a join found no match.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Miss {
    /// Why.
    pub reason: MissReason,
    /// The bytes of the key that was looked for, unless it is `None`.
    pub key: Option<Bytes>,
    /// The record's timestamp.
    pub timestamp: i64,
    /// The input record that it came from. That is no longer known of one that has waited for its window to close.
    pub origin: Option<Origin>,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.reason)?;
        self.key.iter().try_for_each(|key| write!(f, "key \"{}\" ", key.escape_ascii()))?;
        write!(f, "at {}", self.timestamp)?;
        self.origin.iter().try_for_each(|origin| write!(f, ", from {origin}"))
    }
}

/// What one join has done in this instance since it started. It displays as a line of counts, and one for each miss.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JoinReport {
    name: Arc<str>,
    matched: u64,
    missed: [u64; REASONS.len()],
    recent: Vec<Miss>,
}

impl JoinReport {
    /// The join's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many pairs it has found.
    pub fn matched(&self) -> u64 {
        self.matched
    }

    /// How many records have found no match for this reason.
    pub fn missed(&self, reason: MissReason) -> u64 {
        self.missed[reason as usize]
    }

    /// A sample of the latest misses, oldest first: up to eight for each reason.
    pub fn recent_misses(&self) -> &[Miss] {
        &self.recent
    }

    fn add(&mut self, more: Self) {
        self.matched += more.matched;
        self.missed.iter_mut().zip(more.missed).for_each(|(count, more)| *count += more);
        for miss in more.recent {
            let mut alike = self.recent.iter().enumerate().rev().filter(|(_, it)| it.reason == miss.reason);
            if let Some((oldest, _)) = alike.nth(SAMPLES - 1) {
                self.recent.remove(oldest);
            }
            self.recent.push(miss);
        }
    }
}

impl fmt::Display for JoinReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "join `{}`: {} matched", self.name, self.matched)?;
        let mut missed = REASONS.iter().zip(self.missed).filter(|&(_, count)| count > 0);
        missed.try_for_each(|((_, reason, _), count)| write!(f, ", {count} missed ({reason})"))?;
        self.recent.iter().try_for_each(|miss| write!(f, "\n  {miss}"))
    }
}

/// An application's reports, by name.
#[derive(Debug, Default)]
pub(crate) struct Joins(Mutex<BTreeMap<Arc<str>, JoinReport>>);

impl Joins {
    pub(crate) fn all(&self) -> Vec<JoinReport> {
        self.lock().values().cloned().collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<JoinReport> {
        self.lock().get(name).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, JoinReport>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one task's part of a join has done since its last flush.
pub(crate) struct Tally {
    news: JoinReport,
    scope: Rc<Scope>,
}

impl Tally {
    pub(crate) fn new(name: &Arc<str>, scope: &Rc<Scope>) -> Self {
        let news = JoinReport { name: name.clone(), ..JoinReport::default() };
        scope.shared.findings.joins.lock().entry(name.clone()).or_insert_with(|| news.clone());
        Self { news, scope: scope.clone() }
    }

    #[inline]
    pub(crate) fn matched(&mut self) {
        self.news.matched += 1;
    }

    /// Counts a miss of the record being processed. `key` is asked only for a sample.
    #[inline]
    pub(crate) fn missed(
        &mut self,
        reason: MissReason,
        timestamp: i64,
        key: impl FnOnce() -> Result<Option<Bytes>>,
    ) -> Result<()> {
        self.count(reason, |scope| Ok(Miss { reason, key: key().ok().flatten(), timestamp, origin: scope.origin() }))
    }

    /// Counts a miss of a record that came earlier.
    pub(crate) fn missed_earlier(&mut self, reason: MissReason, timestamp: i64, key: &[u8]) -> Result<()> {
        self.count(reason, |_| Ok(Miss { reason, key: Some(Bytes::copy_from_slice(key)), timestamp, origin: None }))
    }

    pub(crate) fn publish(&mut self) -> Result<()> {
        if self.news.matched > 0 || !self.news.recent.is_empty() {
            let nothing = JoinReport { name: self.news.name.clone(), ..JoinReport::default() };
            let news = std::mem::replace(&mut self.news, nothing);
            self.scope.shared.findings.joins.lock().entry(news.name.clone()).or_default().add(news);
        }
        Ok(())
    }

    #[inline]
    fn count(&mut self, reason: MissReason, miss: impl FnOnce(&Scope) -> Result<Miss>) -> Result<()> {
        let count = &mut self.news.missed[reason as usize];
        *count += 1;
        if *count <= SAMPLES as u64 { self.sample(miss) } else { Ok(()) }
    }

    #[cold]
    fn sample(&mut self, miss: impl FnOnce(&Scope) -> Result<Miss>) -> Result<()> {
        miss(&self.scope).map(|miss| self.news.recent.push(miss))
    }
}
