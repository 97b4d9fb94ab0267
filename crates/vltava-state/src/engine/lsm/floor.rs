//! Has compaction drop the keys that a store has forgotten, which costs no tombstones.

use std::sync::{Mutex, PoisonError};

use lsm_tree::compaction::filter::{CompactionFilter, Context, Factory, ItemAccessor, Verdict};

/// The lowest key that is still wanted.
#[derive(Default)]
pub(super) struct Floor(Mutex<Vec<u8>>);

impl Floor {
    pub(super) fn raise(&self, key: &[u8]) {
        key.clone_into(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

impl Factory for Floor {
    fn name(&self) -> &str {
        "floor"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        Box::new(DropBelow(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

struct DropBelow(Vec<u8>);

impl CompactionFilter for DropBelow {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> lsm_tree::Result<Verdict> {
        Ok(if item.key()[..] < self.0[..] { Verdict::Destroy } else { Verdict::Keep })
    }
}
