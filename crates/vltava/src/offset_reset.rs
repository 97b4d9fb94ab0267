//! Where reading begins.

/// Where to read from when the group has no offset, or the partition no longer has that offset.
///
/// Without a policy, reading begins at the earliest record, and an offset that has been trimmed away is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetReset {
    /// From the oldest record that is left.
    Earliest,
    /// From the next record to be written.
    Latest,
    /// Fail in both cases.
    Never,
}
