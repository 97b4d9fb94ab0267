//! Where a stream's records go when a join finds no match for them.

use crate::task::{Assembly, Scope};
use crate::{Context, DropReason, MissReason, Record, Result};

pub(super) const OUTLET: &str = "unmatched";

/// The way into the second stream of [`join_with_unmatched`](crate::Stream::join_with_unmatched), if there is one.
pub(super) struct Misses<K, V>(Option<Box<Context<K, (V, MissReason)>>>);

impl<K: 'static, V: 'static> Misses<K, V> {
    pub(super) const UNWANTED: Self = Self(None);

    pub(super) fn open(assembly: &mut Assembly<'_>) -> Result<Self> {
        Ok(Self(assembly.outlet(OUTLET)?.map(Box::new)))
    }

    pub(super) fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// Takes a record that has given no result. One with a null that nobody wants counts as dropped.
    #[inline]
    pub(super) fn take(&mut self, record: Record<K, V>, reason: MissReason, scope: &Scope) -> Result<()> {
        match (&mut self.0, reason) {
            (Some(stream), _) => stream.forward(record.map_value(|value| (value, reason))),
            (None, MissReason::NullKey) => scope.dropped(DropReason::NullKey),
            (None, MissReason::NullValue) => scope.dropped(DropReason::NullValue),
            (None, _) => Ok(()),
        }
    }
}
