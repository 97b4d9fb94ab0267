//! Bounds on what clients can ask for. The manual lists them too.

/// One request's body, which leaves room for a schema's escapes.
pub(crate) const BODY_BYTES: usize = 4 << 20;
/// A subject's name.
pub(crate) const SUBJECT_BYTES: usize = 1024;
/// One schema's text.
pub(crate) const SCHEMA_BYTES: usize = 1 << 20;

/// The schemas that one refers to, directly or not. Each counts once, however many paths lead to it.
pub(crate) const REFERENCES: usize = 256;
/// Their texts together.
pub(crate) const REFERENCED_BYTES: usize = 8 << 20;
/// The longest chain of references.
pub(crate) const REFERENCE_DEPTH: usize = 32;

/// The versions of all subjects, soft-deleted ones included.
pub(crate) const VERSIONS: usize = 100_000;
/// Every change ever made. It bounds memory too.
pub(crate) const JOURNAL_BYTES: u64 = 256 << 20;

/// One page of `/schemas`, as Confluent's `schema.search.max.limit`.
pub(crate) const PAGE_SCHEMAS: usize = 1000;
/// The texts in such a page.
pub(crate) const PAGE_BYTES: usize = 64 << 20;
/// The reasons that are given for one incompatibility.
pub(crate) const REASONS: usize = 50;

/// The threads that work out answers.
pub(crate) const WORKERS: usize = 16;
/// How many of them may test compatibility at once, beside the one that registers.
pub(crate) const CHECKERS: usize = 2;

const _: () = assert!(CHECKERS + 1 < WORKERS, "slow checks leave workers for readers");
