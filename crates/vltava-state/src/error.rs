//! What can go wrong with a store, by cause.

use std::io;
use std::path::{Path, PathBuf};

/// The result of an operation on a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a store or its directory failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Someone else holds the state directory.
    #[error("state directory {path} is locked by another process or application; give each its own directory")]
    Locked {
        /// The state directory.
        path: PathBuf,
    },

    /// The store was opened again before its first handle was dropped.
    #[error("store {path} is already open")]
    AlreadyOpen {
        /// The store's directory.
        path: PathBuf,
    },

    /// The operating system refused: the disk is full, say, or permission is denied.
    #[error("cannot read or write state at {path}: {source}")]
    Io {
        /// The file or directory in use.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },

    /// The files are not as they were written. A store in this state is wiped when it is next opened.
    #[error("state at {path} is corrupt: {reason}")]
    Corrupt {
        /// The damaged store or file.
        path: PathBuf,
        /// What gave the damage away.
        reason: String,
    },

    /// A later release wrote the state directory.
    #[error("state directory {path} has format {found}, but this release reads only up to format {supported}")]
    NewerFormat {
        /// The state directory.
        path: PathBuf,
        /// The directory's format version.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },

    /// The store's name cannot be a directory's.
    #[error("{name:?} cannot name a store: use 1 to 249 ASCII letters, digits, '.', '_' and '-'")]
    InvalidName {
        /// The name given.
        name: String,
    },

    /// A key exceeds [`Store::MAX_KEY_BYTES`](crate::Store::MAX_KEY_BYTES).
    #[error("a key of {length} bytes is too long for a store, which takes at most {limit}")]
    KeyTooLong {
        /// The key's length in bytes.
        length: usize,
        /// The greatest length allowed.
        limit: usize,
    },

    /// A value exceeds [`Store::MAX_VALUE_BYTES`](crate::Store::MAX_VALUE_BYTES).
    #[error("a value of {length} bytes is too long for a store, which takes at most {limit}")]
    ValueTooLong {
        /// The value's length in bytes.
        length: usize,
        /// The greatest length allowed.
        limit: usize,
    },

    /// Too much of one partition is in memory, which only a store without an engine is likely to reach.
    #[error("a partition of a store cannot hold more than {limit} bytes in memory")]
    TooLarge {
        /// The greatest size allowed.
        limit: usize,
    },

    /// A custom [`Engine`](crate::Engine) failed for a reason of its own.
    #[error("the storage engine failed: {0}")]
    Engine(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// For `map_err`: attaches `path` to an I/O error.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn corrupt(path: &Path, reason: impl Into<String>) -> Self {
        Self::Corrupt { path: path.to_owned(), reason: reason.into() }
    }
}
