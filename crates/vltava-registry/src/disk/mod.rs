//! The registry's directory: its lock, its format version and its journal.

mod journal;
#[cfg(test)]
mod memory;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

pub(crate) use journal::Journal;
#[cfg(test)]
pub(crate) use memory::MemoryDisk;
use vltava_host::{Disk, File};

use crate::error::{At, Error};

/// Rises with any change to the files that an earlier release would misread.
const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "vltava-registry ";
const FORMAT_BYTES: u64 = 64;

/// Keeps other registries out of the directory until it is dropped.
type DirectoryLock = Box<dyn Send + Sync>;

/// Locks `dir`. If it is new, gives it `journal` with the contents `empty`, and then a format version.
fn claim(disk: &dyn Disk, dir: &Path, journal: &Path, empty: &str) -> Result<DirectoryLock, Error> {
    // Not even a lock file is added to the directory of a later release.
    is_formatted(disk, dir)?;
    disk.create_dir(dir).at(dir)?;
    let lock = match disk.lock(&dir.join("lock")) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(Error::Locked { path: dir.into() }),
        outcome => outcome.at(dir)?,
    };
    if !is_formatted(disk, dir)? {
        if open(disk, journal)?.is_none() {
            put(disk, journal, empty)?;
        }
        sync_names(disk, dir)?;
        put(disk, &dir.join("format"), &format!("{FORMAT_PREFIX}{FORMAT}\n"))?;
        disk.sync_dir(dir).at(dir)?;
    }
    Ok(lock)
}

fn is_formatted(disk: &dyn Disk, dir: &Path) -> Result<bool, Error> {
    let path = dir.join("format");
    let Some(mut file) = open(disk, &path)? else { return Ok(false) };
    let text = read_start(&mut *file, FORMAT_BYTES).at(&path)?;
    match String::from_utf8_lossy(&text).strip_prefix(FORMAT_PREFIX).and_then(|rest| rest.trim().parse().ok()) {
        Some(FORMAT) => Ok(true),
        Some(found @ FORMAT..) => Err(Error::NewerFormat { path: dir.into(), found, supported: FORMAT }),
        _ => Err(Error::damaged_file(&path, "it names no format of this registry")),
    }
}

/// Makes the names in `dir`, and those that lead to it, outlast a loss of power.
fn sync_names(disk: &dyn Disk, dir: &Path) -> Result<(), Error> {
    disk.sync_dir(dir).at(dir)?;
    for above in dir.ancestors().skip(1) {
        // One that cannot be synced, for want of permission or on a read-only mount, was not made or changed here.
        let _ = disk.sync_dir(&Path::new(".").join(above));
    }
    Ok(())
}

/// Opens a file, unless it is missing.
fn open(disk: &dyn Disk, path: &Path) -> Result<Option<Box<dyn File>>, Error> {
    match disk.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).at(path),
    }
}

/// The first `limit` bytes of a file, or all if it is shorter.
fn read_start(file: &mut dyn File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.size()?.min(limit) as usize];
    file.read_at(0, &mut bytes)?;
    Ok(bytes)
}

/// Creates a file that is whole or absent after a crash.
fn put(disk: &dyn Disk, path: &Path, text: &str) -> Result<(), Error> {
    let draft = path.with_added_extension("tmp");
    disk.create(&draft).and_then(|mut file| write_through(&mut *file, 0, text)).at(&draft)?;
    disk.rename(&draft, path).at(path)
}

fn write_through(file: &mut dyn File, position: u64, text: &str) -> io::Result<()> {
    file.write_at(position, text.as_bytes())?;
    file.sync()
}
