//! How far compaction has come, and when the tombstones that it kept may go.

use serde::{Deserialize, Serialize};

/// Deadlines are rounded up to this fraction of `delete.retention.ms`. Each one that passes costs a rewrite of the
/// log, so they must be few.
const DEADLINES_PER_RETENTION: i64 = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::log) struct Progress {
    /// No two records below this offset have the same key.
    pub(in crate::log) clean_offset: i64,
    horizons: Vec<Horizon>,
}

/// From `deadline` on, the tombstones below `offset` may go.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Horizon {
    offset: i64,
    deadline: i64,
}

impl Progress {
    /// The offset below which tombstones may go.
    pub(super) fn expired_below(&self, now: i64) -> i64 {
        self.horizons.iter().take_while(|horizon| horizon.deadline <= now).last().map_or(0, |horizon| horizon.offset)
    }

    /// Records a finished round, which dropped the expired tombstones and may have met new ones.
    pub(super) fn advance(&mut self, clean_offset: i64, keep_tombstones_ms: Option<i64>, now: i64) {
        let expired_below = self.expired_below(now);
        self.horizons.retain(|horizon| horizon.offset > expired_below);
        self.clean_offset = clean_offset;
        if let Some(retention) = keep_tombstones_ms {
            let step = (retention / DEADLINES_PER_RETENTION).max(1);
            let deadline = (now.saturating_add(retention) / step * step).saturating_add(step);
            self.horizons.retain(|horizon| horizon.deadline < deadline);
            self.horizons.push(Horizon { offset: clean_offset, deadline });
        }
    }
}
