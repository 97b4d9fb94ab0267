//! What can go wrong with a registry, by cause.

use std::io;
use std::path::{Path, PathBuf};

/// Why a registry could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Someone else holds the directory.
    #[error(
        "registry directory {path} is in use by another process or registry; stop that one, connect to its address, \
         or choose another directory"
    )]
    #[non_exhaustive]
    Locked {
        /// The registry's directory.
        path: PathBuf,
    },

    /// A file is missing or not as it was written. It has been left untouched.
    #[error("{path} is damaged: {reason}")]
    #[non_exhaustive]
    DamagedFile {
        /// The file.
        path: PathBuf,
        /// What gave the damage away, and where.
        reason: String,
    },

    /// A later release wrote the directory, which has been left untouched.
    #[error("registry directory {path} has format {found}, but this release reads only up to format {supported}")]
    #[non_exhaustive]
    NewerFormat {
        /// The registry's directory.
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

    /// The address to listen at is taken or malformed, or there is no thread or socket to be had.
    #[error("the registry cannot serve at {address}: {source}")]
    #[non_exhaustive]
    Address {
        /// The address as it was given.
        address: String,
        /// The operating system's error.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn damaged_file(path: &Path, reason: impl ToString) -> Self {
        Self::DamagedFile { path: path.into(), reason: reason.to_string() }
    }
}

/// Adds the path that an error from the disk lacks.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.into(), source })
    }
}
