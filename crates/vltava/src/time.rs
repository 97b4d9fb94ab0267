//! Lengths and ranges of time. Timestamps are milliseconds since the Unix epoch.

use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::time::Duration;

/// For writing lengths of time: `250 * MILLISECOND`.
pub const MILLISECOND: Duration = Duration::from_millis(1);
/// For writing lengths of time: `10 * SECOND`.
pub const SECOND: Duration = Duration::from_secs(1);
/// For writing lengths of time: `5 * MINUTE`.
pub const MINUTE: Duration = Duration::from_secs(60);
/// For writing lengths of time: `2 * HOUR`.
pub const HOUR: Duration = Duration::from_secs(3600);
/// For writing lengths of time: `7 * DAY`.
pub const DAY: Duration = Duration::from_secs(86_400);

/// Whole milliseconds. Whatever is too long to count is for ever.
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn inclusive(times: &impl RangeBounds<i64>) -> RangeInclusive<i64> {
    let first = match times.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(&i64::MAX) => return RangeInclusive::new(i64::MAX, -1),
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    };
    let last = match times.end_bound() {
        Bound::Included(&last) => last,
        Bound::Excluded(&after) => after.saturating_sub(1),
        Bound::Unbounded => i64::MAX,
    };
    first..=last
}
