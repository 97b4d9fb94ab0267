//! Taking possession of the broker's directory: its lock and its format version.

use std::io;
use std::path::Path;

use crate::error::{At, Error, Result};
use crate::files::Files;

/// Rises with any change to the files that an earlier release would misread.
const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "vltava-broker ";

/// Keeps other brokers out of the directory until it is dropped.
pub(crate) type DirectoryLock = Box<dyn Send + Sync>;

/// Locks `dir`, and gives it a format version if it is new.
pub(crate) fn claim(files: &Files, dir: &Path) -> Result<DirectoryLock> {
    // Not even a lock file is added to the directory of a later release.
    is_formatted(files, dir)?;
    files.create_dir(dir)?;
    let lock = match files.host.disk().lock(&dir.join("lock")) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(Error::Locked { path: dir.into() }),
        outcome => outcome.at(dir)?,
    };
    if !is_formatted(files, dir)? {
        files.replace(&dir.join("format"), format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())?;
        files.sync_name(dir)?;
    }
    Ok(lock)
}

fn is_formatted(files: &Files, dir: &Path) -> Result<bool> {
    let path = dir.join("format");
    let Some(text) = files.read(&path)? else { return Ok(false) };
    match String::from_utf8_lossy(&text).strip_prefix(FORMAT_PREFIX).and_then(|rest| rest.trim().parse().ok()) {
        Some(FORMAT) => Ok(true),
        Some(found @ FORMAT..) => Err(Error::NewerFormat { path: dir.into(), found, supported: FORMAT }),
        _ => Err(Error::damaged_file(&path, "it names no format of this broker")),
    }
}
