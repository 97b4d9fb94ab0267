//! The settings that a log acts on.

/// When a log starts a segment and what it may forget. Fields are named after Kafka's topic settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LogConfig {
    pub(crate) delete: bool,
    pub(crate) compact: bool,
    pub(crate) segment_bytes: u64,
    pub(crate) segment_ms: i64,
    pub(crate) retention_bytes: Option<u64>,
    pub(crate) retention_ms: Option<i64>,
    pub(crate) delete_retention_ms: i64,
    pub(crate) min_compaction_lag_ms: i64,
    pub(crate) max_compaction_lag_ms: i64,
    pub(crate) min_cleanable_dirty_ratio: f64,
}

impl LogConfig {
    /// Compaction as soon as it pays, of short segments and by no clock.
    pub(crate) const COMPACT: Self = Self {
        delete: false,
        compact: true,
        segment_bytes: 256 << 10,
        segment_ms: i64::MAX,
        retention_bytes: None,
        retention_ms: None,
        delete_retention_ms: 0,
        min_compaction_lag_ms: 0,
        max_compaction_lag_ms: i64::MAX,
        min_cleanable_dirty_ratio: 0.5,
    };
}
