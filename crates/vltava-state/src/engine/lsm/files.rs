//! A tree's files while it is closed: checking them, condemning them and removing them.
//!
//! `lsm-tree` verifies each block as it reads it, but trusts its manifest, and the length of each table's list of
//! sections. Damage to the first can serve stale data, and to the second abort the process on a vast allocation. Both
//! are checked here beforehand, which takes some knowledge of the pinned version's format.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bytes::Buf;
use lsm_tree::checksum::ChecksummedWriter;
use lsm_tree::file::{CURRENT_VERSION_FILE, TABLES_FOLDER, fsync_directory};

use crate::{Error, Result};

/// An empty file whose presence condemns the store.
const DAMAGED_FILE: &str = "damaged";
/// Far more sections than any table has.
const MAX_SECTIONS: u32 = 1024;

/// Succeeds if the tree in `dir` is safe to open.
pub(super) fn verify(dir: &Path) -> Result<()> {
    match find_damage(dir) {
        Ok(None) => Ok(()),
        Ok(Some(reason)) => Err(Error::corrupt(dir, reason)),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::corrupt(dir, "some of its files are missing")),
        Err(error) => Err(Error::io(dir)(error)),
    }
}

/// Makes [`verify`] fail from now on. If the mark cannot be written, the damage has to be found again.
pub(super) fn mark_damaged(dir: &Path) {
    if let Err(error) = File::create(dir.join(DAMAGED_FILE)) {
        tracing::warn!("cannot mark the store at {} as damaged: {error}", dir.display());
    }
}

/// Turns the tree into debris in one atomic step, by removing the file from which all the others are found.
pub(super) fn invalidate(dir: &Path) -> Result<()> {
    unless_absent(fs::remove_file(dir.join(CURRENT_VERSION_FILE))).map_err(Error::io(dir))
}

/// Removes what is left of an invalidated tree, once the invalidation is durable.
pub(super) fn remove(dir: &Path) -> Result<()> {
    unless_absent(fsync_directory(dir).and_then(|()| fs::remove_dir_all(dir))).map_err(Error::io(dir))
}

fn unless_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn find_damage(dir: &Path) -> io::Result<Option<&'static str>> {
    if dir.join(DAMAGED_FILE).try_exists()? {
        return Ok(Some("an earlier read found damage"));
    }
    if !manifest_is_intact(dir)? {
        return Ok(Some("its manifest does not match its checksum"));
    }
    for entry in fs::read_dir(dir.join(TABLES_FOLDER))? {
        let table = entry?.path();
        if table.is_dir() || section_count(&table)?.is_some_and(|count| count > MAX_SECTIONS) {
            return Ok(Some("one of its tables is malformed"));
        }
    }
    Ok(None)
}

/// The file `current` holds the manifest's number and checksum.
fn manifest_is_intact(dir: &Path) -> io::Result<bool> {
    let current = fs::read(dir.join(CURRENT_VERSION_FILE))?;
    let mut fields = current.as_slice();
    let (Ok(number), Ok(checksum)) = (fields.try_get_u64_le(), fields.try_get_u128_le()) else { return Ok(false) };
    let mut hasher = ChecksummedWriter::new(io::sink());
    hasher.write_all(&fs::read(dir.join(format!("v{number}")))?)?;
    Ok(hasher.checksum().into_u128() == checksum)
}

/// A table ends with the offset and size of its list of sections, which opens with `TOC!` and a count.
///
/// A file without such a list is for the tree to judge: it may be the harmless remnant of an interrupted write.
fn section_count(table: &Path) -> io::Result<Option<u32>> {
    let mut file = File::open(table)?;
    let Some(trailer) = file.metadata()?.len().checked_sub(16) else { return Ok(None) };
    let list = u64::from_le_bytes(read_at(&mut file, trailer)?);
    if list > trailer {
        return Ok(None);
    }
    Ok(match read_at::<8>(&mut file, list)? {
        [b'T', b'O', b'C', b'!', count @ ..] => Some(u32::from_le_bytes(count)),
        _ => None,
    })
}

fn read_at<const N: usize>(file: &mut File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
