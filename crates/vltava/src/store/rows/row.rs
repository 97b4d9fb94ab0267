//! A row that is held decoded, with all that its flush will need. It is small, since a cache is as quick as it is compact.

use crate::store::Logged;
use crate::store::layout::Stored;
use crate::task::Trigger;
use crate::{Headers, Result};

pub(super) struct Row<V> {
    pub(super) value: Option<V>,
    pub(super) timestamp: i64,
    /// The record that changed it last.
    pub(super) trigger: Trigger,
    rare: Option<Box<Rare>>,
    pub(super) weight: u32,
    pub(super) changes: u16,
    pub(super) before: Before,
    pub(super) in_bytes: InBytes,
}

/// What most rows do without.
#[derive(Clone, Default)]
struct Rare {
    /// Of the record that changed it last.
    headers: Headers,
    /// It is kept only if old values are wanted.
    old: Option<Stored>,
}

/// What the store held before a row came into the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Before {
    Unknown,
    Nothing,
    Row,
}

/// What the bytes under the cache have for a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InBytes {
    /// What they had before.
    Untouched,
    /// Its value, which was put there for a scan.
    Current,
    Outdated,
}

impl<V> Row<V> {
    pub(super) fn new() -> Self {
        let (trigger, before, in_bytes) = (Trigger::none(0), Before::Unknown, InBytes::Untouched);
        Self { value: None, timestamp: 0, trigger, rare: None, weight: 0, changes: 0, before, in_bytes }
    }

    pub(super) fn copy(&self, copy: impl FnOnce(&V) -> Result<V>) -> Result<Self> {
        Ok(Self { value: self.value.as_ref().map(copy).transpose()?, rare: self.rare.clone(), ..*self })
    }

    /// Notes what the store held, and gives the memory that this takes.
    #[inline]
    pub(super) fn remember(&mut self, stored: Option<(&[u8], i64)>, wants_old: bool) -> usize {
        self.before = if stored.is_some() { Before::Row } else { Before::Nothing };
        let Some(stored) = stored.filter(|_| wants_old) else { return 0 };
        self.rare.get_or_insert_default().old = Some(Stored::copy(stored));
        size_of::<Rare>() + stored.0.len()
    }

    /// Looks up what the store held, which is possible only until the row is first written down.
    #[inline]
    pub(super) fn learn(&mut self, key: &[u8], logged: &Logged, wants_old: bool) -> Result<()> {
        if self.before == Before::Unknown {
            logged.read(key, |stored| Ok(self.remember(stored, wants_old)))?;
        }
        Ok(())
    }

    pub(super) fn old(&self) -> Option<&Stored> {
        self.rare.as_ref()?.old.as_ref()
    }

    #[inline]
    pub(super) fn set_headers(&mut self, headers: &Headers) {
        if self.rare.is_some() || !headers.is_empty() {
            self.rare.get_or_insert_default().headers = headers.clone();
        }
    }

    #[inline]
    pub(super) fn take_headers(&mut self) -> Headers {
        self.rare.as_mut().map(|rare| std::mem::take(&mut rare.headers)).unwrap_or_default()
    }
}
