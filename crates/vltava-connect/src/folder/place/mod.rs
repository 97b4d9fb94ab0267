//! Where files are kept.

mod local;
#[cfg(feature = "s3")]
pub(super) mod s3;
#[cfg(feature = "s3")]
mod transport;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub(super) use self::local::Local;
use crate::{Failure, Result};

#[derive(Clone, Debug)]
pub(super) enum Address {
    Local(PathBuf),
    #[cfg(feature = "s3")]
    S3(s3::S3),
}

/// Paths are relative, with slashes. What a method has done is durable when it returns.
pub(super) trait Place: Display {
    /// A file to write what will be kept at `path`.
    fn draft(&self, path: &str) -> io::Result<File>;

    /// Gives up a draft that will not be kept.
    fn discard(&self, path: &str) -> io::Result<()>;

    async fn keep(&self, path: &str, draft: File) -> Result<()>;

    /// Moves a file so that it appears whole, unless it has been moved already.
    async fn publish(&self, draft: &str, path: &str) -> Result<()>;

    /// Makes a whole file in one step, and says whether it has: it does not if there is one.
    async fn create(&self, path: &str, bytes: Vec<u8>) -> Result<bool>;

    async fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;

    /// The names of the files in a folder.
    async fn list(&self, dir: &str) -> Result<Vec<String>>;

    async fn remove(&self, path: &str) -> Result<()>;

    /// A full disk or a lost mount may pass.
    fn trouble(&self, cause: io::Error) -> Failure {
        use ErrorKind::{
            AlreadyExists, InvalidFilename, InvalidInput, NotADirectory, PermissionDenied, ReadOnlyFilesystem,
        };
        let problem = format!("cannot write to {self}: {cause}");
        match cause.kind() {
            AlreadyExists | InvalidFilename | InvalidInput | NotADirectory | PermissionDenied | ReadOnlyFilesystem => {
                Failure::fatal(problem)
            }
            _ => Failure::retriable(problem),
        }
    }
}

/// Whether a path stays within the folder, and has no part that readers pass over.
pub(super) fn is_visible(path: &str) -> bool {
    let is_plain = |c: char| !c.is_control() && c != '\\' && (c != ':' || cfg!(unix));
    path.chars().all(is_plain) && path.split('/').all(|part| !part.is_empty() && !part.starts_with(['.', '_']))
}
