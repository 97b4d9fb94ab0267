//! What a process holds, from `/proc`, and what a directory holds.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

pub(super) fn resident_kib(process: u32) -> Result<u64> {
    status(process, "VmRSS:")
}

pub(super) fn threads(process: u32) -> Result<u64> {
    status(process, "Threads:")
}

/// Sockets count too.
pub(super) fn open_files(process: u32) -> Result<u64> {
    Ok(fs::read_dir(format!("/proc/{process}/fd"))?.count() as u64)
}

pub(super) fn disk_kib(dir: &Path) -> Result<u64> {
    Ok(bytes(dir).with_context(|| format!("cannot measure {}", dir.display()))? / 1024)
}

fn status(process: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    value.with_context(|| format!("process {process} has no `{field}`"))
}

/// Directories have a size of their own, so empty ones add up too. What is deleted meanwhile counts for nothing.
fn bytes(path: &Path) -> io::Result<u64> {
    let measure = || {
        let metadata = fs::symlink_metadata(path)?;
        let mut total = metadata.len();
        if metadata.is_dir() {
            for entry in fs::read_dir(path)? {
                total += bytes(&entry?.path())?;
            }
        }
        Ok(total)
    };
    measure().or_else(|error: io::Error| if error.kind() == ErrorKind::NotFound { Ok(0) } else { Err(error) })
}
