//! What can go wrong with a broker, by cause.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a broker could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Someone else holds the directory.
    #[error(
        "broker directory {path} is in use by another process or broker; stop that one, connect to its address, or \
         choose another directory"
    )]
    #[non_exhaustive]
    Locked {
        /// The broker's directory.
        path: PathBuf,
    },

    /// A log is not as it was written, and not merely torn at its end.
    #[error("{path} is damaged at byte {position} (topic `{topic}` partition {partition} offset {offset}): {reason}")]
    #[non_exhaustive]
    DamagedLog {
        /// The segment's file.
        path: PathBuf,
        /// How many bytes come before the damaged batch.
        position: u64,
        /// The topic's name.
        topic: String,
        /// The partition's number.
        partition: i32,
        /// The first offset that cannot be read.
        offset: i64,
        /// What gave the damage away.
        reason: String,
    },

    /// One of the small files that describe the broker, a topic or a log is missing or not as it was written.
    #[error("{path} is damaged: {reason}")]
    #[non_exhaustive]
    DamagedFile {
        /// The file.
        path: PathBuf,
        /// What gave the damage away.
        reason: String,
    },

    /// A later release wrote the directory, which has been left untouched.
    #[error("broker directory {path} has format {found}, but this release reads only up to format {supported}")]
    #[non_exhaustive]
    NewerFormat {
        /// The broker's directory.
        path: PathBuf,
        /// The directory's format version.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },

    /// The operating system refused: the disk is full, say, or permission is denied.
    #[error("cannot read or write {path}: {source}")]
    #[non_exhaustive]
    Io {
        /// The file or directory in use.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },

    /// The address to listen at or to advertise is taken or malformed.
    #[error("the broker cannot serve at {address}: {source}")]
    #[non_exhaustive]
    Address {
        /// The address as it was given.
        address: String,
        /// What is wrong with it.
        source: io::Error,
    },

    /// [`Options::transaction_version`](crate::Options::transaction_version) was given a version that does not exist.
    #[error("the broker's transaction version must be 1 or 2, not {version}")]
    #[non_exhaustive]
    TransactionVersion {
        /// The version as it was given.
        version: i16,
    },
}

impl Error {
    pub(crate) fn damaged_file(path: &Path, reason: impl ToString) -> Self {
        Self::DamagedFile { path: path.into(), reason: reason.to_string() }
    }
}

/// Adds the path that an error from the disk lacks.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}
